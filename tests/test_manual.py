"""The Python in the README and the docs runs as written."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.collecting.scripted import scripted

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])


@pytest.mark.parametrize(
    "page", ["docs/studies.md", "docs/data.md", "docs/traffic.md", "docs/report.md"]
)
def test_a_pages_python_runs(page, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    subprocess.run([sys.executable, "-c", "\n".join(blocks)], cwd=tmp_path, check=True)


def test_the_readme_goes_from_a_log_to_an_export(tmp_path):
    """A local server stands in for the two providers, at the list prices of their models."""
    code = "\n".join(
        re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    )
    lines = [{"model": "gpt-4o", "prompt": f"Is {n} odd?", "reply": "Yes"} for n in range(20)]
    (tmp_path / "logs.jsonl").write_text("\n".join(map(json.dumps, lines)))
    with scripted(lambda request: "Better: tie") as server:
        code = re.sub(r'"https://api[^"]*"', repr({"target": server.url, "price": "list"}), code)
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert len(server.requests) == 3 * 20
    assert (tmp_path / "router" / "routerlab.yaml").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
