"""The Python on the two pages about data runs as written."""

import re
from pathlib import Path

from tests.collecting.scripted import adder, scripted
from tests.experiment.checks import scores

DOCS = Path(__file__).parents[2] / "docs"


def run(page, url=""):
    code = "\n".join(re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL))
    exec(re.sub(r'https?://[^"]+', url, code), names := {})
    return names


def test_the_page_on_loading(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run("data.md")
    assert names["cheaper"].cost.sum() < names["experiment"].cost.sum()


def test_the_page_on_collecting(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENROUTER_API_KEY", "unused")
    with scripted(lambda r: "Rating: 4" if "Rubric" in str(r) else adder(r)) as server:
        names = run("collect.md", server.url)
    assert scores(names["experiment"]) == {"small": 1, "large": 1}
    assert set(scores(names["judged"]).values()) == {0.75}
    assert "router" in names["trial"].summary().index
