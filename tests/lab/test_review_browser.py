"""The review in JupyterLab, used as a person would. Pictures are left in screenshots/."""

import nbformat
import pytest
from playwright.sync_api import expect

import routerlab as rl
from routerlab.experiment.ratings import read_ratings
from tests.browser import SCREENSHOTS, chromium, jupyter_lab, run_all_cells
from tests.judged import CHEAP, LOGGED, judged_experiment
from tests.samples import HOSTILE

ADVICE = "Open Settings, choose Billing, and pick the invoice. A refund takes five working days."


def support_chat(n):
    earlier = [
        {"role": role, "content": f"Earlier message {turn} in chat {n}"}
        for turn, role in enumerate(["user", "assistant"] * 3)
    ]
    return [
        {"role": "system", "content": "You answer a shop's customers, briefly and kindly. " * 20},
        *earlier,
        {"role": "user", "content": f"Question {n}: how do I get a refund? {HOSTILE}"},
    ]


@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_a_user_rates_pairs_by_keyboard(tmp_path, theme):
    experiment = judged_experiment(
        tmp_path,
        count=24,
        messages=support_chat,
        logged=lambda n: f"Logged: {ADVICE}\n\n{HOSTILE}",
        new=lambda n: "New:\n" + "\n".join(f"{step}. {ADVICE}" for step in range(1, 5)),
    )
    rl.compare(experiment, {"knn": rl.KNNRouter(k=1)}, tolerance=0.2).save(tmp_path / "a.study")
    cells = [
        "import routerlab as rl\nstudy = rl.load_study('a.study')\nstudy.review()",
        "study.explore()",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3 (ipykernel)"}
    nbformat.write(notebook, file := tmp_path / "review.ipynb")

    with jupyter_lab(tmp_path, theme) as address, chromium() as (page, outside):
        run_all_cells(page, address(file.name))
        review, keyboard = page.locator(".rl-review"), page.keyboard
        explorer, saved_line = page.locator(".rl-explorer"), page.locator(".rl-saved-review")

        def wait_until_rated(count):
            expect(page.locator(".rl-review.ready .count")).to_contain_text(f"{count} of 24 rated")
            assert len(read_ratings(experiment.ratings_file)) == count

        def key_for_logged_reply():
            is_left = review.get_by_label("Left reply").inner_text().startswith("Logged")
            return "ArrowLeft" if is_left else "ArrowRight"

        wait_until_rated(0)
        expect(explorer.locator(".rl-panel")).to_contain_text(f"{CHEAP} alone")
        expect(saved_line).to_be_hidden()
        expect(review.get_by_text("Earlier message 3")).to_be_hidden()
        assert review.inner_text().count(HOSTILE) == 2
        assert review.locator("img").count() == 0
        assert "vendor" not in review.inner_html()
        review.get_by_text("Which reply is better?").click()
        review.screenshot(path=SCREENSHOTS / f"review-{theme.lower()}.png")

        # JupyterLab's own shortcuts would delete the cell, add one, or turn it into Markdown.
        for key in "ddxam":
            keyboard.press(key)
        keyboard.down("t")
        wait_until_rated(1)
        keyboard.down("t")  # still held
        keyboard.up("t")
        keyboard.press("Backspace")
        wait_until_rated(0)
        # The second key comes just as the next pair does.
        review.evaluate(
            """root => new MutationObserver((_, observer) => {
                observer.disconnect();
                root.dispatchEvent(new KeyboardEvent("keydown", {key: "t", bubbles: true}));
            }).observe(root.querySelector(".left"), {childList: true})"""
        )
        review.get_by_role("button", name="Tie").click()
        wait_until_rated(1)
        for count in range(1, 23):
            keyboard.press(key_for_logged_reply())
            wait_until_rated(count + 1)
        assert list(read_ratings(experiment.ratings_file).values()) == [0.5] + [0.0] * 22
        assert page.locator(".jp-CodeCell").count() == len(cells)

        expect(review.locator(".verdict")).to_be_empty()
        review.get_by_role("button", name="Show the verdict").click()
        for view in (review, explorer):
            expect(view).to_contain_text(f"{CHEAP} is worse on 96%")
        expect(explorer.locator(".rl-panel")).to_contain_text(f"{LOGGED} alone")
        review.get_by_text("6 more messages").click()
        expect(review.get_by_text("Earlier message 3")).to_be_visible()
        review.screenshot(path=SCREENSHOTS / f"review-verdict-{theme.lower()}.png")

        keyboard.press("Control+s")
        expect(page.get_by_text("Saving completed")).to_be_visible()
        assert "refund" not in str(nbformat.read(file, 4).cells[0])
        page.reload()
        wait_until_rated(23)
        review.get_by_role("button", name="Tie").click()
        expect(review).to_contain_text("All 24 rated")
        expect(review).to_contain_text("of your 24 ratings")

        # A copy has no kernel that knows the widget, like a notebook that is opened another day.
        (tmp_path / "copy.ipynb").write_text(file.read_text())
        page.goto(address("copy.ipynb"))
        expect(saved_line).to_be_visible()
        outputs = page.locator(".jp-CodeCell:visible").first.locator(".jp-OutputArea-child:visible")
        expect(outputs).to_have_text(["Run this cell in JupyterLab to rate pairs of replies."])
    assert outside == []
