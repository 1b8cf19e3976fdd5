"""The explorer and the report, used as a person would. Pictures are left in screenshots/."""

import shutil

import pytest
from playwright.sync_api import expect

import routerlab as rl
from tests.browser import NOTEBOOKS, SCREENSHOTS, chromium, jupyter_lab, run_all_cells
from tests.samples import HOSTILE, hostile


@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_a_newcomer_explores_the_example_and_exports(tmp_path, theme):
    shutil.copy(NOTEBOOKS / "01-explore.ipynb", tmp_path)
    with (
        jupyter_lab(tmp_path, theme) as address,
        chromium(device_scale_factor=2) as (page, outside),
    ):
        run_all_cells(page, address("01-explore.ipynb"))
        explorer = page.locator(".rl-explorer")
        panel, band = explorer.locator(".rl-panel"), explorer.locator(".mark-area path").first
        marker = explorer.get_by_label("working point")
        expect(page.get_by_text("The router is saved in")).to_be_attached()
        expect(marker).to_be_visible()
        expect(panel).to_contain_text("Recommended")
        expect(page.locator(".jp-RenderedImage")).to_be_hidden()
        assert panel.bounding_box()["x"] > marker.bounding_box()["x"]
        explorer.screenshot(path=SCREENSHOTS / f"explorer-{theme.lower()}.png")

        # Toward "Cheaper", the point moves left.
        place, left = marker.get_attribute("transform"), marker.bounding_box()["x"]
        totals, slider = panel.locator(".totals").inner_text(), explorer.locator(".noUi-base")
        slider.click(position={"x": slider.bounding_box()["width"] / 3, "y": 2})
        expect(panel).to_contain_text("Chosen after looking")
        expect(marker).not_to_have_attribute("transform", place)
        assert marker.bounding_box()["x"] < left
        assert panel.locator(".totals").inner_text() != totals

        for button, title in (("25", "knn, K=25"), ("vote", "vote, K="), ("9", "vote, K=9,")):
            shape = band.get_attribute("d")
            explorer.get_by_role("button", name=button, exact=True).click()
            expect(panel).to_contain_text(title)
            expect(band).not_to_have_attribute("d", shape)

        # After a reload, the chart shows the point that the kernel is at.
        shape = band.get_attribute("d")
        page.keyboard.press("Control+s")
        expect(page.locator(".jp-mod-dirty")).to_have_count(0)
        assert (tmp_path / "01-explore.ipynb").stat().st_size < 1_000_000
        page.reload()
        expect(band).to_have_attribute("d", shape)

        explorer.get_by_role("button", name="Recommended").click()
        expect(panel).to_contain_text("Recommended")
        dot = explorer.locator('path[aria-label*="blend"][aria-label*="weight: 0.4"]').first
        weight = float(dot.get_attribute("aria-label").rpartition("weight: ")[2])
        dot.click(force=True)
        expect(panel).to_contain_text(f"blend, cost weight {weight:g}")
        explorer.get_by_role("button", name="Export this point").click()
        expect(explorer).to_contain_text("python -m routerlab.serve")
        assert rl.load_router(tmp_path / "router").cost_weight == weight

        place = marker.get_attribute("transform")
        explorer.get_by_label("Log cost axis").check()
        expect(marker).not_to_have_attribute("transform", place)
        explorer.screenshot(path=SCREENSHOTS / f"log-{theme.lower()}.png")

        for tab, words in {
            "Try a prompt": "Nearest training inputs",
            "Losses": "lost most",
            "Breakdown": "word problems",
            "Routers": "95% interval",
            "More data": "Training inputs",
        }.items():
            explorer.get_by_text(tab, exact=True).click()
            if tab == "Try a prompt":
                explorer.locator("textarea").fill("What is the capital of Tunisia?")
            expect(explorer).to_contain_text(words)
            explorer.screenshot(path=SCREENSHOTS / f"{tab}-{theme}.png".lower().replace(" ", "-"))
        assert outside == []


def test_the_report_opens_offline_and_keeps_text_as_text(tmp_path):
    study = rl.compare(rl.load_experiment(hostile()), {HOSTILE: rl.KNNRouter()})
    report = study.choose(cost_weight=100).report(tmp_path / "report.html")
    with chromium() as (page, outside):
        page.goto(report.as_uri())
        expect(page.locator(".rl-losses td").first).to_contain_text(HOSTILE)
        expect(page.locator("#money")).to_contain_text(HOSTILE)
        expect(page.locator(".rl-breakdown")).to_contain_text(HOSTILE)
        expect(page.locator("svg").first).to_contain_text("<img")
        assert page.locator("img, script").count() == 0
        assert outside == []
