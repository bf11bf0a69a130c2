"""The process that makes the page's reports and downloads. In the page's own, they would hold up Stop."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from controller.errors import InputError
from hil.host import processes
from hil.host.saving import create
from hil.runs.export import export
from hil.runs.run import Run
from hil.views.loading import load_run
from hil.views.reports.report import report_page


def make(kind: str, runs: Sequence[Run], path: Path) -> None:
    """A `report`, or a ZIP file: of data as `csv` or `mat`, or of figures as `png`, `svg` or `pdf`."""
    if kind == "report":
        path.write_bytes(report_page(runs))
        return
    with TemporaryDirectory(dir=path.parent) as scratch:
        folder = Path(scratch)
        if kind in ("csv", "mat"):
            for run in runs:
                export(run, folder / f"{run.folder.name}.{kind}")
        else:
            from hil.views.reports.figures import figure_writers  # matplotlib is slow to import

            create(figure_writers(runs, folder, kind))
        with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for file in sorted(folder.iterdir()):
                archive.write(file, file.name)


if __name__ == "__main__":
    while work := processes.receive():
        kind, folders, path = work
        try:
            make(kind, [load_run(folder) for folder in folders], path)
            processes.reply(path)
        except (InputError, OSError) as error:
            processes.reply(str(error))
    processes.leave()
