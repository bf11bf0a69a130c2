import os

import pytest

for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


@pytest.fixture(autouse=True, scope="session")
def _private_home(tmp_path_factory):
    """Keep the tests' sets and rig records out of the user's own folders."""
    os.environ["JOUNCE_HOME"] = str(tmp_path_factory.mktemp("home"))
