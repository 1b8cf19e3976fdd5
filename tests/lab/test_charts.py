import json
import re

import numpy as np
import pytest

import routerlab as rl
from routerlab.lab.charts.axes import HEIGHT, WIDTH, Axes
from routerlab.lab.charts.labels import LINE_HEIGHT, place_labels, short_names
from routerlab.lab.pictures import to_svg
from tests.lab.fleet import fleet
from tests.samples import table, texts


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


def test_a_long_name_keeps_its_version_and_stays_distinct():
    names = ["Meta-Llama-3.2-3B-Instruct-Turbo", "Mistral-Small-24B-Instruct-2501"]
    assert short_names(names) == ["Meta-Llama-3.2-3B…", "Mistral-Small-24B…2501"]
    twins = ["Meta-Llama-3.2-3B-Instruct-Turbo", "Meta-Llama-3.2-3B-Instruct-Lite"]
    assert short_names(twins) == twins


def test_a_line_is_cut_where_it_leaves_the_view():
    line = np.array([[-100.0, 100], [100, 100], [300, -100]])
    cut = Axes((0, 1), (0, 1), log=False, width=WIDTH).cut(line)
    assert cut[~np.isnan(cut[:, 1])].tolist() == [[0, 100], [100, 100], [200, 0]]


def picks(chart):
    """Return the rows of the chart's dots and diamonds."""
    tables = chart.to_dict()["datasets"].values()
    return next(rows for rows in tables if rows and "pick" in rows[0])


def words(chart):
    return re.findall(r"<text[^>]*>([^<]*)", to_svg(chart.to_dict()))


@pytest.fixture(scope="module")
def many():
    return rl.load_experiment(fleet(24))


def test_the_chart_shows_the_region_that_matters_until_the_point_leaves_it(many):
    study = rl.compare(many, {"blend": rl.BlendRouter()})
    shown = {row["name"] for row in picks(study.chart())} & set(many.models)
    busy = {name for name, share in study.verdict.figures.shares.items() if share > 0.1}
    assert busy <= shown and len(shown) < 12
    study.choose(model=many.models[1])
    assert {row["name"] for row in picks(study.chart())} >= set(many.models)


def test_the_curve_is_that_of_the_models_to_keep(many):
    kept = many.models[4:18:4]
    study = rl.compare(many, {"blend": rl.BlendRouter()}, models=kept).choose(cost_weight=1000)
    dots = [row for row in picks(study.chart()) if row["shape"] == "circle"]
    assert dots and max(row["cost"] for row in dots) < many.cost.mean(axis=0)[16]
    for dot in dots:
        place = study.choose(**json.loads(dot["pick"])).chart().params[0].value
        assert (place["cost"], place["score"]) == pytest.approx((dot["cost"], dot["score"]))


def test_the_axes_are_in_the_users_own_units():
    results = table(texts(20), np.eye(20, 2), (1e-8, 5e-8))
    euros = rl.compare(rl.load_experiment(results.assign(cost_currency="EUR"))).chart()
    assert {"€0.00005", "Cost per 1,000 requests", "loss of 2 points"} <= set(words(euros))
    assert picks(euros)[-1]["cost_text"] == "€0.00001 per 1,000 requests"

    judged = rl.load_experiment(results.assign(judged_against="model-01"))
    monthly = words(rl.compare(judged, current="model-01", monthly_requests=1e11).chart())
    assert {"$5,000", "Cost a month", "model-01 (in use)"} <= set(monthly)
    assert "Score from 0 to 200, where model-01 is 100" in monthly
