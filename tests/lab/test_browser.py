"""The explorer and the report, used as a person would. Pictures are left in screenshots/."""

import re
import shutil

import nbformat
import pytest
from playwright.sync_api import expect

import routerlab as rl
from tests.browser import (
    NOTEBOOKS,
    SCREENSHOTS,
    chromium,
    jupyter_lab,
    open_notebook,
    run_all_cells,
    wait_for,
    write_notebook,
)
from tests.lab.fleet import fleet
from tests.samples import HOSTILE, hostile

EXPLORE = """
import routerlab as rl
study = rl.compare(rl.load_experiment("results.parquet"))
study.explore()
"""
# "More data" keeps the kernel busy for as long as the file "hold" is there.
HOLD = """
import os, time
from routerlab.lab import pages
def learning(working, draw=pages.learning):
    while os.path.exists("hold"):
        time.sleep(0.05)
    return draw(working)
pages.learning = learning
"""
IS_CHART_UNSHRUNK = """() => {
    const chart = document.querySelector(".rl-explorer svg.marks");
    return chart.clientWidth > 0.97 * chart.getAttribute("width");
}"""
SHOW_A_BAR = """
import time
from routerlab.progress import progress
for _ in progress(range(3), "Waiting", 3):
    time.sleep(0.6)
"""


class Screen:
    """The parts of the explorer on a page."""

    def __init__(self, page):
        self.page, self.explorer = page, page.locator(".rl-explorer")
        self.verdict, self.panel = (self.explorer.locator(c) for c in (".rl-verdict", ".rl-panel"))
        self.title = self.panel.locator("b").first
        self.marker = self.explorer.get_by_label("working point")
        self.slider = self.explorer.get_by_role("slider")
        self.picks = self.explorer.locator("path[aria-roledescription=point]")

    def press(self, name):
        self.explorer.get_by_role("button", name=name, exact=True).click()

    def tab(self, name):
        self.explorer.get_by_text(name, exact=True).click()

    def enter(self, label, text):
        self.explorer.get_by_label(label).fill(text)
        self.explorer.get_by_label(label).press("Enter")

    def pick(self, name):
        return self.picks.and_(self.explorer.get_by_label(name, exact=True))

    def pick_names(self, start):
        names = self.picks.evaluate_all("marks => marks.map(mark => mark.ariaLabel)")
        return [name for name in names if name.startswith(start)]

    def wait_for_marker_on(self, name):
        def place(mark):
            return list(map(float, re.findall(r"[\d.]+", mark.get_attribute("transform"))))

        wait_for(lambda: place(self.marker) == pytest.approx(place(self.pick(name))))

    def expect_in_chart(self, words):
        expect(self.explorer.locator("svg.marks").first).to_contain_text(words)

    def wait_until(self, condition):
        # The page's requests are let through only during a call to Playwright.
        wait_for(lambda: self.page.wait_for_timeout(20) or condition())

    def save(self, path):
        before = path.stat().st_mtime_ns
        self.page.keyboard.press("Control+s")
        self.wait_until(lambda: path.stat().st_mtime_ns != before)
        expect(self.page.locator(".jp-mod-dirty")).to_have_count(0)

    def photograph(self, name):
        self.page.mouse.move(0, 0)
        self.explorer.screenshot(path=SCREENSHOTS / f"{name}.png".lower().replace(" ", "-"))


@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_a_newcomer_explores_the_example_and_exports(tmp_path, theme):
    shutil.copy(NOTEBOOKS / "01-explore.ipynb", tmp_path)
    with (
        jupyter_lab(tmp_path, theme) as address,
        chromium(device_scale_factor=2) as (page, outside),
    ):
        run_all_cells(page, address("01-explore.ipynb"))
        screen = Screen(page)
        band = screen.explorer.locator(".mark-area path")
        expect(page.get_by_text("The router is saved in")).to_be_attached()
        expect(screen.panel).to_contain_text("Recommended")
        screen.wait_for_marker_on(screen.title.inner_text())
        expect(page.locator(".jp-RenderedImage")).to_be_hidden()
        assert screen.panel.bounding_box()["x"] > screen.marker.bounding_box()["x"]
        screen.photograph(f"explorer-{theme}")

        # Dragged toward "Cheaper", the point moves left.
        left, track = screen.marker.bounding_box()["x"], screen.slider.bounding_box()
        screen.slider.hover()
        page.mouse.down()
        page.mouse.move(track["x"] + track["width"] / 5, track["y"] + 5, steps=10)
        page.mouse.up()
        expect(screen.panel).to_contain_text("Chosen after looking")
        wait_for(lambda: (screen.marker.bounding_box() or {"x": left})["x"] < left)

        for button, title in (("25", "knn, K=25"), ("vote", "vote, K="), ("9", "vote, K=9,")):
            shape = band.get_attribute("d")
            screen.press(button)
            expect(screen.title).to_contain_text(title)
            expect(band).not_to_have_attribute("d", shape)

        # After a reload, the chart shows the point that the kernel is at.
        shape = band.get_attribute("d")
        screen.save(tmp_path / "01-explore.ipynb")
        assert (tmp_path / "01-explore.ipynb").stat().st_size < 1_000_000
        page.reload()
        expect(band).to_have_attribute("d", shape)

        screen.press("Recommended")
        expect(screen.panel).to_contain_text("Recommended")
        screen.wait_for_marker_on(screen.title.inner_text())
        dot = screen.pick_names("blend")[0]
        screen.pick(dot).click()
        expect(screen.title).to_have_text(dot)
        screen.press("Export this point")
        expect(screen.explorer).to_contain_text("python -m routerlab.serve")
        assert rl.load_router(tmp_path / "router").cost_weight == float(dot.split()[-1])

        place = screen.marker.get_attribute("transform")
        screen.explorer.get_by_label("Log cost axis").check()
        expect(screen.marker).not_to_have_attribute("transform", place)
        screen.photograph(f"log-{theme}")

        for tab, words in {
            "Models": "SmolLM2-360M",
            "Try a prompt": "Nearest training inputs",
            "Losses": "lost most",
            "Breakdown": "word problems",
            "Routers": "95% interval",
            "More data": "Training inputs",
        }.items():
            screen.tab(tab)
            if tab == "Try a prompt":
                screen.explorer.locator("textarea").fill("What is the capital of Tunisia?")
            expect(screen.explorer.locator(".widget-tab-contents > :visible")).to_contain_text(
                words
            )
            screen.photograph(f"{tab}-{theme}")
        assert outside == []


def test_24_models_can_be_read_clicked_and_narrowed_down(tmp_path):
    results = fleet(24)
    results.to_parquet(tmp_path / "results.parquet")
    models = list(results["model"].unique())
    write_notebook(tmp_path / "study.ipynb", HOLD + EXPLORE)
    with jupyter_lab(tmp_path, "Dark") as address, chromium() as (page, _):
        run_all_cells(page, address("study.ipynb", "lab"))
        screen = Screen(page)
        recommended = screen.title.inner_text()
        screen.wait_for_marker_on(recommended)
        # The chart is drawn for the room that it has, and no button's words are cut.
        wait_for(lambda: page.evaluate(IS_CHART_UNSHRUNK))
        is_cut = "buttons => buttons.some(each => each.scrollWidth > each.clientWidth)"
        assert not screen.explorer.locator("button").evaluate_all(is_cut)
        screen.photograph("24-models")

        for dot in screen.pick_names("blend")[:3] + screen.pick_names("knn")[:1]:
            screen.pick(dot).click()
            expect(screen.title).to_have_text(dot)

        # Playwright clicks only what lies on top, so the marker does not cover the model.
        screen.explorer.get_by_label("Show everything").check()
        screen.expect_in_chart("Meta-Llama-3.1-1B")
        screen.pick(models[18]).click()
        expect(screen.title).to_have_text(f"{models[18]} alone")
        screen.wait_for_marker_on(models[18])
        screen.pick(models[18]).hover()
        expect(page.locator("#vg-tooltip-element")).to_contain_text(
            re.compile(r"\d points.*\$[\d.]+ per 1,000 requests")
        )
        screen.photograph("24-models-everything")
        left = screen.marker.bounding_box()["x"]
        screen.slider.press("ArrowLeft")
        expect(screen.title).to_contain_text("cost weight")
        wait_for(lambda: screen.marker.bounding_box()["x"] < left)

        # While the kernel is busy, it says so, and of all the clicks the last one counts.
        (tmp_path / "hold").touch()
        screen.tab("More data")
        expect(screen.explorer.get_by_role("status")).to_contain_text("Training the router")
        screen.tab("Trade-off")
        screen.slider.press("ArrowLeft")
        screen.slider.press("ArrowLeft")
        for button in ("knn", "vote", "blend"):
            screen.press(button)
        screen.pick(models[20]).click()
        screen.pick(models[3]).click()
        page.mouse.move(0, 0)
        screen.press("Export this point")
        (tmp_path / "hold").unlink()
        expect(screen.explorer).to_contain_text("python -m routerlab.serve")
        expect(screen.title).to_have_text(f"{models[3]} alone")
        assert rl.load_router(tmp_path / "router").route("Prove it.").model == models[3]

        screen.explorer.get_by_label("Show everything").uncheck()
        screen.enter("Requests a month", "lots")
        expect(screen.explorer.locator(".rl-error")).to_contain_text("as a number")
        screen.photograph("24-models-bad-entry")
        screen.enter("Requests a month", "2,000,000")
        expect(screen.verdict).to_contain_text("a month")
        expect(screen.explorer.locator(".rl-error")).to_have_count(0)
        screen.explorer.get_by_label("Model in use").select_option("Qwen2.1-Coder-242B…Int4")
        screen.expect_in_chart("Qwen2.1-Coder-242B…Int4 (in use)")
        screen.explorer.get_by_role("button", name="Keep 24 of 24 models").click()
        expect(screen.verdict.locator("strong")).to_contain_text(models[23])
        screen.explorer.get_by_role("checkbox", name=models[23]).uncheck()
        expect(screen.verdict.locator("strong")).not_to_contain_text(models[23])
        screen.photograph("24-models-situation")


def test_the_point_on_screen_survives_a_second_run_a_reload_and_a_restart(tmp_path):
    fleet(7).to_parquet(tmp_path / "results.parquet")
    notebook = tmp_path / "study.ipynb"
    write_notebook(notebook, SHOW_A_BAR, EXPLORE)
    with chromium() as (page, _):
        page.on("dialog", lambda dialog: dialog.accept())
        screen, saved = Screen(page), page.locator(".rl-saved")
        with jupyter_lab(tmp_path) as address:
            run_all_cells(page, address("study.ipynb", "lab"))
            expect(screen.marker).to_be_visible()
            screen.press("vote")
            expect(saved).to_contain_text("Your own point (vote")
            screen.save(notebook)

            # The saved notebook knows only the first run, and must still show the second.
            run_all_cells(page)
            expect(screen.panel).to_contain_text("Recommended")
            page.reload()
            expect(screen.panel).to_contain_text("Recommended")
            screen.photograph("7-models")
            screen.press("25")
            screen.press("Export this point")
            expect(screen.explorer).to_contain_text("python -m routerlab.serve")
            assert rl.load_router(tmp_path / "router").k == 25

            run_all_cells(page)
            expect(screen.panel).to_contain_text("Recommended")
            picture = page.locator(".jp-RenderedImage img")
            expect(saved).not_to_contain_text("Your own point")
            first_picture = picture.get_attribute("src")
            screen.press("5")
            expect(picture).not_to_have_attribute("src", first_picture)
            expect(saved).to_be_hidden()
            screen.save(notebook)
            page.goto("about:blank")

        bar_outputs = nbformat.read(notebook, as_version=4).cells[0].outputs
        assert [output.data for output in bar_outputs] == [{}]
        with jupyter_lab(tmp_path) as address:
            open_notebook(page, address("study.ipynb"))
            expect(saved).to_be_visible()
            expect(saved).to_contain_text("Your own point (knn, K=5")
            expect(picture).to_be_visible()
            expect(page.get_by_text("model not found")).to_have_count(1)
            expect(page.get_by_text("model not found")).to_be_hidden()
            page.screenshot(path=SCREENSHOTS / "reopened.png")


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
