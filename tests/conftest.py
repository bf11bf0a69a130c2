import os

import pytest

from hil.host.system import use_one_math_thread

use_one_math_thread()


@pytest.fixture(autouse=True, scope="session")
def _private_home(tmp_path_factory):
    """Keep the tests' sets and rig records out of the user's own folders."""
    os.environ["JOUNCE_HOME"] = str(tmp_path_factory.mktemp("home"))
