"""Install Jounce from a built wheel and from a git URL, each in a clean environment, and dry-run it."""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def run(*command, **settings):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **settings).stdout


def build_wheel(folder):
    """From the last commit, so that stray files in the checkout cannot hide a missing one."""
    run("git", "clone", "-q", ROOT, folder / "clone")
    run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, folder / "clone")
    (wheel,) = folder.glob("jounce-*.whl")
    packed = {name.removeprefix("controller/") for name in zipfile.ZipFile(wheel).namelist()}
    tracked = run("git", "ls-files", "controller", "hil", "configs", "models", cwd=folder / "clone").split()
    if missing := [name for name in tracked if name.removeprefix("controller/") not in packed]:
        sys.exit(f"The wheel lacks {', '.join(missing)}: see [tool.setuptools] in pyproject.toml")
    return wheel


def dry_run(source, folder):
    venv.create(folder, with_pip=True)
    programs = Path(sysconfig.get_path("scripts", "venv", {"base": folder}))
    run(programs / "python", "-m", "pip", "install", "-q", "--no-compile", source)
    home = os.environ | {"JOUNCE_HOME": str(folder / "home")}
    summary = json.loads(run(programs / "jounce", "dry-run", "--json", "--out", "run", cwd=folder, env=home))
    run(programs / "jounce", "verify", "run", cwd=folder, env=home)
    print(f"{source}: {summary['duration_s']:g} s dry-run, verified")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        dry_run(build_wheel(Path(scratch)), Path(scratch, "from-wheel"))
        dry_run(f"git+{ROOT.as_uri()}", Path(scratch, "from-git"))
