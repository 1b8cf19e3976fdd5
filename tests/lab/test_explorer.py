"""The explorer's widgets, without a browser."""

import ipywidgets
import numpy as np
import pytest

import routerlab as rl
from tests.lab.fleet import fleet
from tests.samples import HOSTILE, hostile, two_topics


@pytest.fixture
def study():
    return rl.compare(rl.load_experiment(two_topics()))


def test_the_explorer_and_the_study_share_one_working_point(study):
    explorer = study.explore()
    explorer.controls.k.buttons[3].click()
    explorer.controls.slider.slide_to(0)
    assert study.router().k == 3
    assert explorer.chart.marker == pytest.approx({"cost": 0.001, "score": 0.5})

    study.choose("vote", k=7, cost_weight=0.123)
    buttons = explorer.controls.router.buttons | explorer.controls.k.buttons
    assert [value for value, button in buttons.items() if button.button_style] == ["vote", 7]
    assert "vote, K=7, cost weight 0.123" in explorer.pages[0].value


def test_every_notch_toward_cheaper_is_cheaper():
    study = rl.compare(rl.load_experiment(fleet(7)), {"knn": rl.KNNRouter()})
    explorer = study.explore()
    figures = study.verdict.figures
    assert explorer.chart.marker == {"cost": figures.cost.value, "score": figures.score.value}

    model = study.experiment.models[5]
    study.choose(model=model)
    slider, costs = explorer.controls.slider, []
    start = slider.position
    for position in range(slider.count):
        slider.slide_to(position)
        costs.append(explorer.chart.marker["cost"])
        assert (f"{model} alone" in explorer.pages[0].value) == (position == start)
    assert 0 < start < slider.count - 1
    assert costs[start] == pytest.approx(study.experiment.cost[:, 5].mean())
    assert (np.diff(costs) > 0).all()


def test_the_heading_follows_the_situation(study):
    explorer = study.explore()
    form = explorer.situation
    form.current.value = "large"
    form.volume.value = "1,000,000"
    assert "saves $4,500 a month" in explorer.heading.value
    form.tolerance.value = "80"
    assert "Switch to small" in explorer.heading.value
    form.kept["small"].value = False
    assert "Keep large" in explorer.heading.value
    assert (study.verdict.action, explorer.controls.slider.count) == ("keep", 1)


@pytest.mark.parametrize("text", ["lots", "-1", "1,5", "nan", "1e999"])
@pytest.mark.parametrize("field", ["volume", "tolerance"])
def test_a_bad_entry_is_refused_in_place(study, field, text):
    explorer, before = study.explore(), str(study.verdict)
    getattr(explorer.situation, field).value = text
    assert "as a number" in explorer.situation.message.value
    assert str(study.verdict) == before


def test_the_last_model_cannot_be_dropped(study):
    form = study.explore().situation
    for box in form.kept.values():
        box.value = False
    assert "Keep at least one model" in form.message.value
    assert study.verdict.model == "large"


def test_a_closed_explorer_stops_following_and_leaves_no_widget(study):
    before = set(ipywidgets.Widget.get_manager_state()["state"])
    explorer = study.explore()
    panel = explorer.pages[0].value
    explorer.close()
    study.choose("vote")
    assert explorer.pages[0].value == panel
    assert set(ipywidgets.Widget.get_manager_state()["state"]) == before


def test_every_tab_keeps_text_as_text():
    explorer = rl.compare(rl.load_experiment(hostile()), {HOSTILE: rl.KNNRouter()}).explore()
    explorer.controls.slider.slide_to(0)
    explorer.prompt.value = HOSTILE
    for index, page in enumerate(explorer.pages):
        explorer.tabs.selected_index = index
        assert "&lt;img" in page.value
        assert "<img" not in page.value + explorer.heading.value


def test_a_failed_export_says_why_in_the_explorer(study, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    explorer = study.explore(tmp_path)
    explorer.export.click()
    assert "something other than an exported router" in explorer.message.value
