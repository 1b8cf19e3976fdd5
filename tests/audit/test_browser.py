"""The audit's notebook in a real JupyterLab. Pictures are left in screenshots/."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.browser import NOTEBOOKS, SCREENSHOTS, chromium, jupyter_lab, run_all_cells


@pytest.mark.slow
@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_the_audit_is_drawn_offline(tmp_path, theme):
    shutil.copy(NOTEBOOKS / "04-audit.ipynb", tmp_path)
    with (
        jupyter_lab(tmp_path, theme) as address,
        chromium(device_scale_factor=1.5) as (page, outside),
    ):
        run_all_cells(page, address("04-audit.ipynb"))
        output = page.locator(".jp-OutputArea:has(.rl-audit)")
        expect(output.locator(".rl-verdict")).to_contain_text("in the control group")
        expect(output.locator("svg.marks")).to_contain_text("Spend so far")
        expect(output.locator(".rl-audit_timeline tbody tr")).to_have_count(2)
        expect(page.locator("table.dataframe")).to_be_attached()
        page.mouse.move(0, 0)
        output.screenshot(path=SCREENSHOTS / f"audit-{theme.lower()}.png")
    assert outside == []
