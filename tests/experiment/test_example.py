import shutil
import subprocess
import sys
from pathlib import Path

from tests.collecting.scripted import scripted

ROOT = Path(__file__).parents[2]
EXAMPLE = Path("routerlab", "experiment", "example.csv")


def test_the_script_rebuilds_the_example_from_the_kept_replies_without_a_call(tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data", ignore=shutil.ignore_patterns("starter"))
    (tmp_path / EXAMPLE).parent.mkdir(parents=True)
    with scripted(lambda request: 404) as server:
        subprocess.run([sys.executable, tmp_path / "data/make_example.py", server.url], check=True)
    assert not server.requests
    assert (tmp_path / EXAMPLE).read_text() == (ROOT / EXAMPLE).read_text()
