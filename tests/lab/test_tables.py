"""Every table tells the verdict's story: the same choices, against the model in use."""

import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import routerlab as rl
from routerlab.evaluation.columns import input_labels
from routerlab.experiment.ratings import add_rating
from routerlab.lab import pages
from routerlab.lab.wording import money, score_change, share, signed
from tests.samples import EASY, HARD, ByKeyword, table, texts

COUNT, MONTH = 600, 3_000_000
IS_HARD = np.arange(COUNT) % 2
MODELS = ["tiny", "small", "large", "huge"]


def results():
    """The small models can only cook. `huge` is the best, and `large` is the one in use."""
    rng = np.random.default_rng(0)
    chance = np.where(IS_HARD[:, None], [0.1, 0.3, 0.8, 0.9], [0.5, 0.9, 0.9, 0.92])
    luck = 0.97 * rng.random((COUNT, 1)) + 0.03 * rng.random(chance.shape)
    cost = np.array([1e-5, 5e-5, 1e-3, 1e-2]) * rng.uniform(0.5, 1.5, chance.shape)
    rows = table(texts(COUNT), luck < chance, cost, MODELS)
    return rows.assign(
        task=np.where(rows["input"].str.startswith("Prove"), "algebra", "cooking"),
        team="team " + rows["id"].str[1],
        latency=rows["model"].map({"tiny": 0.2, "small": 0.5, "large": 2.0, "huge": 8.0}),
        reply=rows["model"] + " answers " + rows["id"],
    )


def judged(rows):
    """The same results as a judge's comparisons with the replies of `large`."""
    logged = rows["id"].map(rows[rows["model"] == "large"].set_index("id")["score"])
    return rows.assign(score=0.5 + (rows["score"] - logged) / 2, judged_against="large")


def with_holes(rows):
    return rows.sample(frac=0.7, random_state=0)


def study_of(rows, router=None, **situation):
    situation = {"current": "large", "monthly_requests": MONTH, "tolerance": 0.04} | situation
    return rl.compare(rl.load_experiment(rows), {"mine": router or ByKeyword()}, **situation)


def text_of(page):
    return " ".join(
        html.unescape(re.sub("(?s)<(style|svg).*?</\\1>|<.*?>", " ", str(page))).split()
    )


CASES = {
    "a router": lambda: study_of(results()),
    "one model": lambda: study_of(results()).choose(model="small"),
    "the model in use": lambda: study_of(results(), tolerance=0),
    "a moved point": lambda: study_of(results()).choose(cost_weight=0.001),
    "two models at most": lambda: study_of(results(), max_models=2).choose(cost_weight=5),
    "judged": lambda: study_of(judged(results())),
    "holes": lambda: study_of(with_holes(results())).choose(cost_weight=0.5),
}


@pytest.fixture(scope="module", params=CASES)
def study(request):
    return CASES[request.param]()


@pytest.mark.parametrize("column", ["task", "team"])
def test_a_breakdown_adds_up_to_the_figures_of_the_point(study, column):
    rows, figures = study.breakdown(column), study._working.figures
    means = rows.drop(columns="model").mul(rows["inputs"], axis=0).sum() / rows["inputs"].sum()
    assert rows["inputs"].sum() == len(study.experiment)
    assert means["score"] == pytest.approx(figures.score.value)
    assert means["cost"] == pytest.approx(figures.cost.value)
    assert means["difference"] == pytest.approx(figures.current.score.value)
    assert means["current_cost"] == pytest.approx(study.model_table().loc["large", "cost"])
    assert rows["monthly_saving"].sum() == pytest.approx(-MONTH * figures.current.cost.value)
    for name in ("difference", "monthly_saving"):
        assert rows[name].between(rows[f"{name}_low"], rows[f"{name}_high"]).all()


def test_every_page_gives_the_same_figures(study, tmp_path):
    working, figures = study._working, study._working.figures
    report = text_of(study.report(tmp_path / "report.html").read_text())
    panel = text_of(pages.panel(working))
    by_task = text_of(pages.breakdown(working, input_labels(study.experiment, "task")))
    assert study.model_table()["share"].to_dict() == figures.shares
    for page in (report, panel, text_of(pages.models(working))):
        assert money(MONTH * figures.cost.value) in page
    for page in (report, panel, by_task, text_of(pages.losses(working))):
        assert "the best model" not in page and not re.search(r"\de-\d|\bnan\b", page)
    if figures.shares["large"] < 1:
        saving = money(abs(MONTH * figures.current.cost.value))
        for page in (str(study.verdict), report, panel):
            assert score_change(figures.current.score) in page and f"{saving} a month" in page
        total = by_task.partition("All inputs")[2]
        assert signed(figures.current.score.low) in total and saving in total


def test_the_tables_hold_what_the_results_say():
    rows = results()
    study = study_of(rows)
    models, by_task = study.model_table(), study.breakdown("Task")
    means = rows.groupby("model")[["score", "cost", "latency"]].mean().loc[MODELS]
    pd.testing.assert_frame_equal(models[list(means)], means)
    assert models["difference"].tolist() == pytest.approx(list(means.score - means.score["large"]))
    assert models["monthly_cost"].tolist() == pytest.approx(list(MONTH * means["cost"]))
    assert models["share"].tolist() == [0, 0.5, 0.5, 0]
    assert by_task["model"].to_dict() == {"algebra": "large", "cooking": "small"}
    assert by_task["latency_p95"].to_dict() == {"algebra": 2.0, "cooking": 0.5}
    cooking = rows[rows["task"] == "cooking"].groupby("model")["score"].mean()
    assert by_task.loc["cooking", "difference"] == pytest.approx(cooking.small - cooking.large)


def test_a_table_has_no_column_for_what_is_unknown():
    study = study_of(results().drop(columns="latency"), monthly_requests=None)
    columns = " ".join([*study.model_table(), *study.breakdown("task")])
    assert not re.search("latency|monthly|worse", columns)
    with pytest.raises(rl.RouterlabError, match=r"Name one of \['task', 'team'\]"):
        study.breakdown("reply")


def test_losses_are_measured_results_with_both_replies():
    rows = with_holes(results())
    study = study_of(rows).choose(model="tiny")
    both = rows.pivot(index="id", columns="model", values="score")[["tiny", "large"]].dropna()
    lost = both.index[both["tiny"] < both["large"]]
    page = text_of(pages.losses(study._working))
    assert f"{len(both)} of those have a result from both. The score falls on {len(lost)} " in page
    shown = re.findall(r"tiny answers (q\d+) Score: 0 large answers \1 Score: 100", page)
    assert len(shown) == pages.ROWS_SHOWN and set(shown) <= set(lost)


def test_a_prompts_neighbours_show_only_measured_results():
    study = study_of(with_holes(results()), rl.KNNRouter(k=25)).choose(cost_weight=0.5)
    positions = [position for position, _ in study.router().route(HARD).neighbours[:5]]
    holes = (~study.experiment.measured[positions]).sum()
    cells = re.findall(r'"Score on input \d">(.*?)<', pages.decision(study._working, HARD))
    assert len(cells) == 20
    assert sum(cell not in ("0", "100") for cell in cells) == holes > 0


def test_judged_scores_have_one_scale_with_the_logged_model_at_100():
    study = study_of(judged(results()), rl.KNNRouter(k=25)).choose(cost_weight=0.5)
    working = study._working
    assert re.search(r"large 100\.0 \S+ tied", text_of(pages.decision(working, EASY)))
    assert "large the model in use 100.0" in text_of(pages.models(working))
    scores = study.choose(model="tiny").experiment.rows.query("model == 'tiny'")["score"]
    worse, better = (scores == 0).mean(), (scores == 1).mean()
    assert f"worse on {share(worse)} and better on {share(better)}" in text_of(pages.panel(working))
    assert "Score: worse" in text_of(pages.losses(working))
    assert "score" not in str(study.experiment) and "worse" in str(study.experiment)


def test_a_breakdown_says_when_ratings_have_corrected_its_total(tmp_path):
    rows = judged(results().query("model in ('large', 'huge')"))
    rows.loc[rows["model"] == "huge", ["cost", "pair"]] = 1e-4, "pair"
    rows["pair"] += rows["id"]
    experiment = replace(rl.load_experiment(rows), ratings_file=tmp_path / "ratings.jsonl")
    study = rl.compare(experiment, {"mine": ByKeyword()}, current="large")
    assert "corrected" not in study.report(tmp_path / "report.html").read_text()
    for pair in rows["pair"].dropna():
        add_rating(experiment.ratings_file, pair, 0.5)
    assert study.model_table().loc["huge", "difference"] == 0
    assert "The others are the judge's own" in text_of(
        study.report(tmp_path / "r.html").read_text()
    )


def test_costs_in_euros_never_show_a_dollar(tmp_path):
    rows = results().assign(cost_currency="EUR")
    routers = {"mine": ByKeyword(), "knn": rl.KNNRouter(k=25)}
    study = rl.compare(rl.load_experiment(rows), routers).choose("knn", cost_weight=0.5)
    working, report = study._working, study.report(tmp_path / "report.html").read_text()
    duel = study.versus("mine", "knn")._repr_html_()
    for page in (
        study.experiment,
        report,
        pages.panel(working),
        pages.decision(working, EASY),
        duel,
    ):
        assert "€" in text_of(page) and not re.search(r"\$|\de-\d", text_of(page))


def test_a_duel_keeps_to_the_models_that_are_allowed():
    routers = {"mine": ByKeyword(), "knn": rl.KNNRouter(k=25)}
    study = rl.compare(rl.load_experiment(results()), routers, models=["tiny", "large"])
    duel = study.choose("mine", cost_weight=5).versus("mine", "knn")
    assert duel.costs[0] == pytest.approx(study._working.figures.cost.value)
    assert set(duel.disagreements["knn"]) <= {"tiny", "large"}


def test_an_export_of_many_models_names_its_point_in_a_few_lines(tmp_path):
    rows = table(texts(60), np.eye(60, 24), np.arange(1, 25))
    study = rl.compare(rl.load_experiment(rows), {"near": rl.KNNRouter(k=5)})
    message = str(study.choose(cost_weight=0.25).export(tmp_path / "router").export)
    assert "near, K=5, cost weight 0.25" in message
    assert "ROUTERLAB_TARGET_MODEL_00 and 23 more" in message
    assert len(message.splitlines()) < 10
    assert "ROUTERLAB_TARGET_MODEL_23" in (tmp_path / "router/routerlab.yaml").read_text()
