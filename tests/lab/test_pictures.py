import subprocess
import sys
from pathlib import Path

import pytest

UNDER_A_LIMIT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[1]) * 2**30,) * 2)
import routerlab as rl
from tests.samples import ByKeyword, two_topics

study = rl.compare(rl.load_experiment(two_topics()), {"mine": ByKeyword()})
study.report(sys.argv[2])
study._ipython_display_()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
@pytest.mark.parametrize(("gigabytes", "is_drawn"), [(16, False), (64, False), (100, True)])
def test_a_limit_on_addresses_costs_only_the_pictures(gigabytes, is_drawn, tmp_path):
    report = tmp_path / "report.html"
    command = [sys.executable, "-c", UNDER_A_LIMIT, str(gigabytes), report]
    shown = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    page = report.read_text()
    assert "50% to small" in page and "50% to small" in shown
    assert ("<svg" in page) == ("image/png" in shown) == is_drawn
    assert ("ulimit -v" in page) != is_drawn
