"""From a key press on the slider to the repainted chart and panel, in JupyterLab in Chromium.

python -m benchmarks.explorer_speed [RESULTS]
"""

import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.public import experiments, grown
from tests.browser import chromium, jupyter_lab, run_all_cells, write_notebook

MOVES = 30
CELL = """
import routerlab as rl
rl.compare(rl.load_experiment("results.parquet")).choose(cost_weight=0.1).explore()
"""
ONE_MOVE = """async (step) => {
    const find = (selector) => document.querySelector(selector);
    const marker = () => find('[aria-label="working point"]').getAttribute("transform");
    const panel = () => find(".rl-panel").textContent;
    const frame = () => new Promise(requestAnimationFrame);
    const [place, title, started] = [marker(), panel(), performance.now()];
    find(".rl-slider input").stepUp(step);
    find(".rl-slider input").dispatchEvent(new Event("input"));
    while ((marker() == place || panel() == title) && performance.now() < started + 5000) {
        await frame();
    }
    await frame();
    return performance.now() - started;
}"""


def main() -> None:
    whole = next(iter(experiments(sys.argv[1:]).values()))
    print("| Inputs x models | Median | Slowest |\n|---|---|---|")
    for size in (500, 10_000):
        with tempfile.TemporaryDirectory() as scratch:
            grown(whole, size).to_parquet(Path(scratch, "results.parquet"))
            write_notebook(Path(scratch, "explore.ipynb"), CELL)
            with jupyter_lab(Path(scratch)) as address, chromium() as (page, _):
                run_all_cells(page, address("explore.ipynb"))
                page.get_by_label("working point").wait_for(timeout=900_000)
                times = []
                for move in range(MOVES):
                    page.wait_for_timeout(300)
                    times.append(page.evaluate(ONE_MOVE, -1 if move % 10 < 5 else 1))
        print(
            f"| {size:,} x 14 | {statistics.median(times):.0f} ms | {max(times):.0f} ms |",
            flush=True,
        )


if __name__ == "__main__":
    main()
