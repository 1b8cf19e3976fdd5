import numpy as np
import pytest

import routerlab as rl
from routerlab.lab.charts.axes import HEIGHT, WIDTH
from routerlab.lab.charts.labels import LINE_HEIGHT, place_labels, short_names
from tests.samples import HOSTILE, hostile, table, texts, two_topics


@pytest.mark.parametrize("spread", [30, 100, 300])
def test_24_labels_neither_overlap_nor_leave_the_chart(spread):
    rng = np.random.default_rng(spread)
    points = np.column_stack([rng.uniform(5, spread, 24), rng.uniform(80, 300, 24)])
    names = [f"Some-Model-{i}B-Instruct" for i in range(24)]
    x, y, half, *_ = place_labels(names, points, np.empty((0, 2)), WIDTH, HEIGHT)
    touching = (abs(x - x[:, None]) < half + half[:, None]) & (abs(y - y[:, None]) < LINE_HEIGHT)
    assert touching.sum() == 24  # each with itself
    assert (x >= half).all() and (x + half <= WIDTH).all()


def test_a_publisher_is_dropped_only_where_the_name_stays_distinct():
    assert short_names(["a/one", "a/two", "b/two"]) == ["one", "a/two", "b/two"]


@pytest.mark.parametrize(
    ("prices", "scale"),
    [((1, 2), "linear"), ((1, 200), "log"), ((0, 5), "linear"), ((0, 0), "linear")],
)
def test_the_cost_axis_suits_the_prices(prices, scale, tmp_path):
    study = rl.compare(rl.load_experiment(table(texts(20), np.eye(20, 2), prices)))
    layers = study.chart().to_dict()["layer"]
    assert {layer["encoding"]["x"]["scale"]["type"] for layer in layers} == {scale}
    assert "NaN" not in study.report(tmp_path / "report.html").read_text()


def test_the_explorer_and_the_study_share_one_working_point():
    study = rl.compare(rl.load_experiment(two_topics()))
    explorer = study.explore()
    explorer.controls.k.value = 3
    explorer.controls.weight.value = 0
    assert (study.router().k, study.router().cost_weight) == (3, study.curve["cost_weight"].max())
    assert explorer.chart.widget.params.at_cost == pytest.approx(0.001)

    study.choose("vote", k=7, cost_weight=0.123)
    assert (explorer.controls.router.value, explorer.controls.k.value) == ("vote", 7)
    assert "vote, K=7, cost weight 0.123" in explorer.pages[0].value


def test_every_tab_keeps_text_as_text():
    explorer = rl.compare(rl.load_experiment(hostile()), {HOSTILE: rl.KNNRouter()}).explore()
    explorer.controls.weight.value = 0
    explorer.prompt.value = HOSTILE
    for index, page in enumerate(explorer.pages):
        explorer.tabs.selected_index = index
        assert "&lt;img" in page.value
        assert "<img" not in page.value


def test_a_failed_export_says_why_in_the_explorer(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    explorer = rl.compare(rl.load_experiment(two_topics())).explore(tmp_path)
    explorer.export.click()
    assert "something other than an exported router" in explorer.message.value
