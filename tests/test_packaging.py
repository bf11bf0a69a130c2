import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_package_is_installed():
    """An editable install finds a package that a wheel would leave out."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    sources = [path for top in ("controller", "hil") for path in (ROOT / top).rglob("*.py")]
    assert {".".join(path.parent.relative_to(ROOT).parts) for path in sources} <= set(listed["packages"])
