"""Install Jounce in clean environments: a lab's whole day from a wheel, and a dry run from a git URL."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def run(*command, **settings):
    return subprocess.run(command, check=True, text=True, **settings).stdout


def build_wheel(clone):
    run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", clone / "dist", clone)
    (wheel,) = clone.glob("dist/jounce-*.whl")
    packed = {name.removeprefix("controller/") for name in zipfile.ZipFile(wheel).namelist()}
    tracked = run("git", "ls-files", "controller", "hil", "configs", "models", cwd=clone, capture_output=True)
    if missing := [name for name in tracked.split() if name.removeprefix("controller/") not in packed]:
        sys.exit(f"The wheel lacks {', '.join(missing)}: see [tool.setuptools] in pyproject.toml")
    return wheel


def install(folder, *requirements):
    """Returns a function that runs the new environment's programs in `folder`, which holds no source."""
    venv.create(folder / "venv", with_pip=True)
    programs = Path(sysconfig.get_path("scripts", "venv", {"base": folder / "venv"}))
    environment = os.environ | {"JOUNCE_HOME": str(folder / "home"), "PYTHONPATH": ""}

    def run_there(program, *arguments):
        run(programs / program, *arguments, cwd=folder, env=environment)

    run_there("python", "-m", "pip", "install", "-q", "--no-compile", *requirements)
    return run_there


def main(scratch):
    clone = scratch / "clone"  # the last commit, so that a stray file cannot hide a missing one
    run("git", "clone", "-q", ROOT, clone)

    from_wheel = install(scratch / "wheel", f"{build_wheel(clone)}[train]", "pytest")
    from_wheel("pytest", "-q", shutil.copy(clone / "tests" / "test_journey.py", scratch / "wheel"))

    from_git = install(scratch / "git", f"git+{ROOT.as_uri()}")  # with no extra
    from_git("jounce", "dry-run", "--out", "run")
    from_git("jounce", "verify", "run")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
