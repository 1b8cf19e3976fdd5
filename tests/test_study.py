import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import routerlab as rl
from tests.samples import EASY, HARD, ByKeyword, two_topics


@pytest.fixture
def study():
    return rl.compare(rl.load_experiment(two_topics()))


def test_the_router_is_at_the_working_point_unless_told_otherwise(study):
    assert isinstance(study.router(), rl.BlendRouter)
    assert study.router().predict([EASY, HARD]) == ["small", "large"]
    assert study.router(cost_weight=123.4).predict([HARD]) == ["small"]
    vote = study.router("vote", k=3, cost_weight=0.25)
    assert (vote.rule, vote.k, vote.cost_weight) == ("vote", 3, 0.25)
    assert "after looking" not in str(study.verdict)

    study.choose("knn", k=5, cost_weight=0.3)
    assert (study.router().k, study.router().cost_weight) == (5, 0.3)
    assert "chosen after looking" in str(study.verdict)


def test_a_k_alone_leads_to_the_router_that_has_one(study):
    assert (study.router(k=3).rule, study.router(k=3).k) == ("mean", 3)


def test_a_point_can_be_asked_for_by_budget_or_by_score():
    study = rl.compare(rl.load_example(), {"knn": rl.KNNRouter(k=10)})
    curve = study.curve.set_index("cost_weight")
    within = curve.loc[study.router(budget=3e-6).cost_weight]
    assert within["cost"] <= 3e-6
    assert within["score"] == curve.query("cost <= 3e-6")["score"].max()
    keeping = curve.loc[study.router(score=0.7).cost_weight]
    assert keeping["cost"] == curve.query("score >= 0.7")["cost"].min()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda s: s.router("kev"), "It has blend, knn, vote"),
        (lambda s: s.router(budget=1e-9), "cheapest costs 0.001"),
        (lambda s: s.router(score=85), "from 0 to 1"),
        (lambda s: s.router(budget=1, score=1), "Give only one"),
        (lambda s: s.choose("vote", k=2), "K = 1, 3, 5, 7, 9"),
        (lambda s: s.router(budget="0.005"), "budget is '0.005'"),
        (lambda s: s.versus("knn", "knn"), "two different"),
        (lambda s: s.test(s.experiment), "trained on every input"),
        (lambda s: s.test(rl.load_example()), "lacks: small, large"),
        (lambda s: rl.compare(two_topics()), "load_experiment"),
        (lambda s: rl.compare(s.experiment, [rl.KNNRouter()]), "by name"),
        (lambda s: rl.compare(s.experiment, {"a": rl.KNNRouter(k=60)}), "smaller k"),
    ],
)
def test_mistakes_name_their_remedy(study, mistake, message):
    with pytest.raises(rl.RouterlabError, match=message):
        mistake(study)


def test_an_export_reopens_at_the_working_point_with_its_curve(study, tmp_path):
    exported = study.choose("knn", k=3, cost_weight=0.3).export(tmp_path / "router")
    assert str(study.verdict) in str(exported)
    router = rl.load_router(exported)
    assert router.route(HARD) == study.router().route(HARD)
    expected = study.curve.query("router == 'knn'").reset_index(drop=True)
    pd.testing.assert_frame_equal(router.curve, expected, check_dtype=False)
    for file in (tmp_path / "router").rglob("*.*"):
        assert b"recipe" not in file.read_bytes()


def test_a_users_own_router_is_not_exported(study, tmp_path):
    with pytest.raises(rl.RouterlabError, match="ByKeyword cannot be exported"):
        rl.compare(study.experiment, {"mine": ByKeyword()}).export(tmp_path / "router")
    assert not (tmp_path / "router").exists()


def test_the_router_joins_a_scoreboard_on_new_inputs_only(study):
    rows = two_topics(80).assign(latency=lambda t: np.where(t["model"] == "small", 1.0, 3.0))
    board = study.test(rl.load_experiment(rows)).set_index("model")
    assert set(board["inputs"]) == {20}
    expected = [[1, 0.0055, 2, 1], [0.5, 0.001, 1, 0.5], [1, 0.01, 3, 0.5]]
    assert board[["score", "cost", "latency", "share"]].to_numpy() == pytest.approx(
        np.array(expected)
    )


def test_a_text_respaced_or_a_group_that_was_trained_on_is_not_new():
    rows = two_topics(80).assign(group=lambda t: (t.index // 8).astype(str))
    study = rl.compare(rl.load_experiment(rows[:100]))
    assert set(study.test(rl.load_experiment(rows))["inputs"]) == {28}
    respaced = rows.drop(columns="group").assign(input=" " + rows["input"].str.upper())
    assert set(study.test(rl.load_experiment(respaced))["inputs"]) == {30}


def test_any_row_of_the_curve_can_be_asked_for(study):
    for row in study.curve.drop_duplicates("router").itertuples():
        assert study.router(row.router, row.k, row.cost_weight).cost_weight == row.cost_weight
    assert study.choose("knn", k=5.0).router().k == 5


def test_a_report_does_not_overwrite_results(study, tmp_path):
    (results := tmp_path / "results.csv").write_text("mine")
    with pytest.raises(rl.RouterlabError, match="would overwrite"):
        study.report(results)
    assert results.read_text() == "mine"


def test_two_routers_are_compared_in_pairs(study):
    class Contrary(ByKeyword):
        def estimate(self, texts):
            return super().estimate(["" if "Prove" in text else "Prove" for text in texts])

    both = rl.compare(study.experiment, {"right": ByKeyword(), "wrong": Contrary()})
    duel = both.versus("right", "wrong")
    assert str(duel).startswith("right is ahead")
    assert duel.score.value == pytest.approx(0.5)
    assert len(duel.disagreements) == 60
    assert both.standings["lift"].tolist() == pytest.approx([0.125, -0.25], abs=0.005)


def command(*arguments, cwd):
    return subprocess.run(
        [sys.executable, "-m", "routerlab", *arguments], cwd=cwd, capture_output=True, text=True
    )


def test_the_command_loads_compares_and_exports(tmp_path):
    two_topics().to_csv(tmp_path / "results.csv", index=False)
    endpoint = "--endpoint=small=http://localhost:1/v1"
    done = command("results.csv", "--export", "out", endpoint, "--report", "r.html", cwd=tmp_path)
    assert done.stdout.startswith("Unsure. The best guess is to route"), done.stderr
    assert rl.load_router(tmp_path / "out").predict([EASY, HARD]) == ["small", "large"]
    assert "localhost:1/v1" in (tmp_path / "out/routerlab.yaml").read_text()
    assert "The best guess is to route" in (tmp_path / "r.html").read_text()


def test_the_command_reports_an_error_without_a_traceback(tmp_path):
    failed = command("absent.csv", cwd=tmp_path)
    assert failed.returncode == 1
    assert "absent.csv" in failed.stderr and "Traceback" not in failed.stderr


def test_importing_loads_nothing_heavy_and_every_public_name_exists():
    code = "import sys, routerlab; print({'numpy', 'pandas', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
    assert [getattr(rl, name).__name__ for name in rl.__all__] == rl.__all__


def test_the_footprint_is_measured_for_routers_that_can_be_served(study):
    both = rl.compare(study.experiment, {"mine": ByKeyword(), "knn": rl.KNNRouter()})
    measured = both.footprint()
    assert list(measured.index) == ["knn"]
    assert measured.loc["knn", "megabytes"] > 23  # the encoder's weights alone
