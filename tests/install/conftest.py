import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.install.environments", "tests.install.jobs")


@pytest.fixture
def folder():
    """A folder that any user may read. Environments are large, so unlike tmp_path it is deleted."""
    with tempfile.TemporaryDirectory(prefix="routerlab-") as name:
        Path(name).chmod(0o755)
        yield Path(name).resolve()
