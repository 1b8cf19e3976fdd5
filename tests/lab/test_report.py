"""The report, read as a manager would. Pictures are left in screenshots/."""

import datetime

import pytest

import routerlab as rl
from tests.browser import SCREENSHOTS, chromium
from tests.lab.fleet import fleet
from tests.samples import ByKeyword, two_topics

# The height on screen of the smallest text in any chart that is shown.
SMALLEST_LABEL = """Math.min(...[...document.querySelectorAll("svg text")]
    .filter(text => text.getBoundingClientRect().width)
    .map(text => [parseFloat(getComputedStyle(text).fontSize), text.getScreenCTM()])
    .map(([size, matrix]) => size * Math.hypot(matrix.a, matrix.b)))"""
PAGE_WIDTH = "document.documentElement.scrollWidth"
A4_WIDTH = 718  # in CSS pixels, within margins of 1 cm


def study_of(rows, **situation):
    return rl.compare(rl.load_experiment(rows), {"mine": ByKeyword()}, **situation)


@pytest.mark.parametrize("count", [3, 7, 24])
def test_the_report_fits_a_phone_a_desktop_and_paper(count, tmp_path):
    rows = fleet(count).assign(latency=lambda rows: 100 * rows["cost"] ** 0.5)
    study = study_of(rows, monthly_requests=2e7, tolerance=0.05)
    report = study.report(tmp_path / "report.html")
    with chromium() as (page, outside):
        page.goto(report.as_uri())
        assert page.locator("h2").all_inner_texts() == ["The money", "The risks", "The detail"]
        assert page.locator(".headline").inner_text() == study.verdict.advice
        header = page.locator("header").inner_text()
        assert f"400 inputs and {count} models" in header and "right or wrong" in header
        assert str(datetime.date.today().year) in header
        for media, width, scheme in [
            ("screen", 390, "light"),
            ("screen", 390, "dark"),
            ("screen", 920, "light"),
            ("screen", 1280, "dark"),
            ("print", A4_WIDTH, "light"),
        ]:
            page.set_viewport_size({"width": width, "height": 844})
            page.emulate_media(media=media, color_scheme=scheme)
            picture = SCREENSHOTS / f"report-{count}-{width}-{scheme}.png"
            page.screenshot(path=picture, full_page=True)
            assert page.evaluate(PAGE_WIDTH) == width
            assert page.locator("svg:visible").count() == 2
            assert page.evaluate(SMALLEST_LABEL) >= 9.5
            models = page.locator(".rl-models").inner_text()
            assert all(name in models for name in study.experiment.models)
        assert outside == []


def test_the_report_quotes_twelve_prompts_and_no_reply(tmp_path):
    study = study_of(two_topics().assign(reply="a private reply")).choose(model="small")
    page = study.report(tmp_path / "report.html").read_text()
    assert sum(text in page for text in study.experiment.texts) == 12
    assert "private reply" not in page
    assert "chosen by hand: small alone" in page


def test_the_report_warns_of_a_saving_that_may_not_come(tmp_path):
    rows = two_topics()
    is_small = rows["model"] == "small"
    reports = {}
    for name, costs in {"steady": [0.009, 0.009], "erratic": [0.0, 0.018]}.items():
        rows.loc[is_small, "cost"] = costs * 30
        study = study_of(rows, current="large").choose(model="small")
        reports[name] = study.report(tmp_path / f"{name}.html").read_text()
    assert "the bill could also rise" in reports["erratic"]
    assert "the bill could also rise" not in reports["steady"]


def test_a_report_is_not_written_as_another_kind_of_file(tmp_path):
    with pytest.raises(rl.RouterlabError, match=r"ends in \.html\. For a PDF, open that"):
        study_of(two_topics()).report(tmp_path / "report.pdf")
    assert not list(tmp_path.iterdir())
