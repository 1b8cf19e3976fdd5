"""What a `Traffic` shows."""

import pytest

import routerlab as rl
from routerlab.lab import show
from routerlab.traffic import display
from tests.traffic.logs import START, hourly, line

MARKUP = "Say <img src=x onerror=alert(1)> now"


@pytest.fixture
def outputs(monkeypatch):
    """What a notebook would be sent."""
    bundles = []
    for module in (display, show):
        monkeypatch.setattr(module, "display", lambda bundle, **_: bundles.append(bundle))
    return bundles


def test_the_text_gives_a_month_its_basis_and_the_sample():
    log = hourly(97, system="Sort the ticket.")
    log[::4] = [line(system="Draft a reply.", timestamp=e["timestamp"], cost=1) for e in log[::4]]
    text = repr(rl.load_traffic(log, sample=10))
    assert text.startswith("$191 a month, on 720 requests. That is 30 days at the pace of 4 days")
    assert '"Draft a reply" takes 97% of the spend, with 26% of the requests.' in text
    assert "cover all 97 requests. A random sample of 10" in text


def test_a_notebook_gets_a_chart_that_needs_no_network_and_text_stays_text(outputs):
    log = hourly(30, system=MARKUP, model=MARKUP) + hourly(30, cost=0.03)
    rl.load_traffic(log)._ipython_display_()
    summary, chart, tables = outputs
    assert chart["image/png"].startswith(b"\x89PNG")
    spec = chart[show.VEGA_LITE]
    (rows,) = spec["datasets"].values()
    assert [row["amount"] for row in rows] == pytest.approx([21.97, 7.32], abs=0.01)
    assert "&lt;img src=x" in tables["text/html"]
    assert "<img" not in summary["text/html"] + tables["text/html"]


def test_without_costs_or_text_the_chart_shows_requests(outputs):
    traffic = rl.load_traffic([{"model": "mine", "input_tokens": 5, "time": START}])
    traffic._ipython_display_()
    assert "Requests in the log, by kind" in str(outputs[1][show.VEGA_LITE])
    assert traffic.to_frame().empty
