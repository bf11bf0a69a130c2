"""Run the README's two commands on Windows CPython under Wine, and a dry run from a read-only install.

    python scripts/check_windows.py FOLDER                       # all three, on this working tree
    python scripts/check_windows.py FOLDER tests/drivers -x      # only pytest, with these arguments

FOLDER keeps the environment for the next time. This needs Linux with `wine` (tried with 8.0), `micromamba`
and binutils. Wine says nothing about timing, console events or real COM ports.
"""

import argparse
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
README_OPTIONS = ("-n", "2", "--dist", "loadfile")
DRY_RUN_S = 900  # long enough to compile every kernel; a hang must fail
# With its addresses at random, a process of Wine's now and then fails to start.
LAUNCHER = ["setarch", "--addr-no-randomize"]
if os.geteuid() == 0:  # root may write anywhere, which would make a read-only folder no test
    LAUNCHER += ["setpriv", "--bounding-set=-dac_override"]


def run(*command, **settings):
    return subprocess.run(command, check=True, **settings).stdout


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def patch(path, old, new):
    text = path.read_text(encoding="utf-8")
    path.unlink()  # it may be a hard link into a cache
    path.write_text(text.replace(old, new), encoding="utf-8")


class Wine:
    def __init__(self, folder):
        self.folder, self.python, self.source = folder, folder / "python", folder / "source"
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PYTHON", "JOUNCE", "NUMBA", "VIRTUAL_ENV")) and name != "CI"
        } | {
            "WINEPREFIX": str(folder / "prefix"),
            "WINEPATH": ";".join(map(windows_path, (self.python, self.python / "Library" / "bin"))),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe=",  # no dialog that waits for a click
            "LC_ALL": "C.UTF-8",
            "PIP_NO_COMPILE": "0",  # pip reads this as "do not compile"
        }

    @contextmanager
    def running(self):
        """Wine's services would hold the first pipe that they saw open for ever, so they start with none."""
        (self.folder / "prefix").mkdir(parents=True, exist_ok=True)
        self._quietly("wineserver", "--persistent")
        try:
            self._quietly("wine", "wineboot")
            yield
        finally:
            self._quietly("wineserver", "--kill")

    def hold_the_desktop(self):
        """So would its desktop, which the first program to ask for one starts. This lasts as long as Wine."""
        program = "import ctypes; ctypes.windll.user32.GetDesktopWindow(); print(flush=True); input()"
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [*LAUNCHER, "wine", self.python / "python.exe", "-c", program]
        self._desktop = subprocess.Popen(command, env=self.environment, **pipes)
        self._desktop.stdout.readline()

    def _quietly(self, *command):
        nothing = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        run(*LAUNCHER, *command, env=self.environment, **nothing)

    def call(self, program, *arguments, cwd=None, timeout_s=0):
        """Python's three streams must be pipes here."""
        print(">", program.name, *arguments, flush=True)
        command = [*LAUNCHER, "timeout", "--foreground", str(timeout_s), "wine", program, *arguments]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, cwd=cwd or self.source, env=self.environment, **pipes) as process:
            process.stdin.close()
            while printed := process.stdout.read1():
                print(printed.decode("cp1252", "replace"), end="", flush=True)
        if process.returncode:
            sys.exit(f"{program.name} ended with status {process.returncode}")

    def build(self):
        """CPython, and a way round each function that Wine lacks."""
        built = self.folder / "built"
        if built.exists():
            return
        packages = "--platform", "win-64", "--channel", "conda-forge", "python=3.12"
        run("micromamba", "create", "--yes", "--quiet", "--prefix", self.python, *packages)
        self._quietly("wine", "winecfg", "-v", "win10")
        # NumPy needs `crealf`, which is in Microsoft's own runtime, beside python.exe.
        overrides = r"HKCU\Software\Wine\AppDefaults\python.exe\DllOverrides"
        self._quietly("wine", "reg", "add", overrides, "/v", "ucrtbase", "/d", "native,builtin", "/f")
        (self.python / "DLLs" / "_wmi.pyd").unlink(missing_ok=True)  # `platform` does without
        patch(self.python / "Lib" / "shutil.py", 'hasattr(_winapi, "CopyFile2")', "False")
        self._forward_process_prng()
        built.touch()

    def _forward_process_prng(self):
        """Wheels written in Rust ask for it."""
        system = self.folder / "prefix" / "drive_c" / "windows" / "system32"
        exports, empty = self.folder / "prng.def", self.folder / "empty.o"
        exports.write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
        run("as", "-o", empty, os.devnull)
        run("objcopy", "-O", "pe-x86-64", empty)
        run(
            "ld",
            "-m",
            "i386pep",
            "--shared",
            "-e",
            "0",
            "-o",
            system / "bcryptprimitives.dll",
            exports,
            empty,
        )

    def copy_source(self, checkout):
        """Without what git ignores, and so with no kernel that was compiled before."""
        shutil.rmtree(self.source, ignore_errors=True)
        listed = run("git", "ls-files", "-zco", "--exclude-standard", cwd=checkout, capture_output=True)
        for name in map(os.fsdecode, listed.split(b"\0")):
            if (checkout / name).is_file():
                (self.source / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(checkout / name, self.source / name)

    def install(self, name, *requirement):
        """Into a virtual environment of that name. Returns the folder of its programs."""
        venv = self.folder / name
        if not venv.exists():
            self.call(self.python / "python.exe", "-m", "venv", windows_path(venv))
        self.call(venv / "Scripts" / "python.exe", "-m", "pip", "install", "-q", *requirement)
        # pyserial binds this function as it is imported, and calls it only after an error.
        ports = venv / "Lib" / "site-packages" / "serial" / "tools" / "list_ports_windows.py"
        patch(ports, "cfgmgr32.CM_MapCrToWin32Err", "lambda *_: 0")
        return venv / "Scripts"


@contextmanager
def read_only(folder):
    run("chmod", "-R", "a-w", folder)
    try:
        yield
    finally:
        run("chmod", "-R", "u+w", folder)


def dry_runs(wine):
    programs = wine.install("lab", ".")
    wine.call(programs / "jounce.exe", "dry-run", timeout_s=DRY_RUN_S)
    with read_only(programs.parent):
        out = windows_path(wine.source / "runs" / "read-only")
        wine.call(programs / "jounce.exe", "dry-run", "--out", out, cwd=programs.parent, timeout_s=DRY_RUN_S)


def tests(wine, arguments):
    programs = wine.install("tests", "-e", ".[test]")
    wine.call(programs / "python.exe", "-m", "pytest", "-rfEs", *arguments or README_OPTIONS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--checkout", type=Path, default=ROOT, help="another working tree to test")
    parser.add_argument("folder", type=Path)
    parser.add_argument("pytest_arguments", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    wine = Wine(given.folder.resolve())
    with wine.running():
        wine.build()
        wine.hold_the_desktop()
        wine.copy_source(given.checkout)
        if not given.pytest_arguments:
            dry_runs(wine)
        tests(wine, given.pytest_arguments)
