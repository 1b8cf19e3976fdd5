"""A saved study opens as the same study, without fitting."""

import datetime
import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import routerlab as rl
from routerlab.evaluation.insights import learning_curve
from routerlab.routers.blend import BlendLearner
from routerlab.routers.knn import KNNLearner
from tests.judged import judged_experiment
from tests.kev.tiny import tiny
from tests.lab.test_review import Rater, study_of
from tests.samples import EASY, HARD, ByKeyword, two_topics


@pytest.fixture(scope="module")
def study():
    rows = rl.load_example().to_frame()
    rows = rows[rows["id"].isin(rows["id"].unique()[::4])]
    with_holes = rl.load_experiment(rows.sample(frac=0.93, random_state=0))
    return rl.compare(with_holes, current="SmolLM2-1.7B", monthly_requests=1e8, tolerance=0.05)


@pytest.fixture(scope="module")
def saved(study, tmp_path_factory):
    return study.save(tmp_path_factory.mktemp("saved") / "example.study")


def files_in(folder):
    return {each.relative_to(folder): each.read_bytes() for each in folder.rglob("*.*")}


def with_manifest(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name.endswith(".json"):
                content = json.dumps(json.loads(content) | change)
            new.writestr(name, content)


def test_a_loaded_study_gives_the_same_answers_without_fitting(study, saved, monkeypatch):
    for learner in (BlendLearner, KNNLearner):
        monkeypatch.delattr(learner, "learn")
    loaded = rl.load_study(saved)
    assert loaded.verdict == study.verdict
    pd.testing.assert_frame_equal(loaded.curve, study.curve, check_exact=True)
    pd.testing.assert_frame_equal(loaded.standings, study.standings)
    pd.testing.assert_frame_equal(loaded.experiment.rows, study.experiment.rows)
    assert repr(loaded.experiment) == repr(study.experiment)
    assert loaded.chart().to_dict()["datasets"] == study.chart().to_dict()["datasets"]
    assert str(loaded.versus("blend", "vote")) == str(study.versus("blend", "vote"))
    for point in ({}, {"name": "blend", "score": 0.1}, {"k": 25}, {"name": "vote", "k": 3}):
        ours, theirs = loaded.router(**point), study.router(**point)
        assert (repr(ours), ours.route(HARD)) == (repr(theirs), theirs.route(HARD))


def test_a_loaded_study_gives_the_same_export_and_learning_curve(study, saved, tmp_path):
    loaded = rl.load_study(rl.load_study(saved).save(tmp_path / "again.study"))
    for name, each in (("before", study), ("after", loaded)):
        rl.save_router(each.router("blend"), tmp_path / name)
    assert files_in(tmp_path / "after") == files_in(tmp_path / "before")
    setting = study._working.find(k=5).setting
    pd.testing.assert_frame_equal(
        *(learning_curve(s._comparison, setting) for s in (loaded, study))
    )
    assert loaded.verdict.advice in loaded.report(tmp_path / "report.html").read_text()
    loaded.explore()


@pytest.mark.parametrize(
    "point", [{"name": "vote", "k": 3, "cost_weight": 0.123}, {"model": "SmolLM2-135M"}], ids=str
)
def test_the_working_point_and_a_changed_situation_are_kept(saved, point, tmp_path):
    before = rl.load_study(saved)
    kept = ("SmolLM2-135M", "SmolLM2-1.7B")
    before._working.change_situation(replace(before._working.situation, models=kept, tolerance=0))
    after = rl.load_study(before.choose(**point).save(tmp_path / "moved.study"))
    assert after._working.situation == before._working.situation
    assert "Your own point" in str(after.verdict)
    assert (after.verdict, after.router().models) == (before.verdict, before.router().models)


class AlwaysSmall:
    def fit(self, experiment):
        return self

    def predict(self, texts):
        return ["small"] * len(texts)


class OwnKNN(rl.KNNRouter):
    pass


def test_an_own_router_keeps_its_measurements_and_cannot_route(tmp_path):
    routers = {"own": ByKeyword(), "fixed": AlwaysSmall(), "subclass": OwnKNN(rule="vote")}
    study = rl.compare(rl.load_experiment(two_topics()), routers, tolerance=0.1)
    loaded = rl.load_study(rl.load_study(study.save(tmp_path / "a")).save(tmp_path / "b"))
    assert loaded.verdict == study.verdict
    pd.testing.assert_frame_equal(loaded.curve, study.curve)
    pd.testing.assert_frame_equal(loaded.standings, study.standings)
    assert loaded.report(tmp_path / "report.html").exists()
    for name, router in routers.items():
        absent = loaded.router(name)
        with pytest.raises(rl.RouterlabError, match=f"{type(router).__name__}, but not its code"):
            absent.route(EASY)


def test_a_fine_tuned_kev_comes_back_and_is_not_tested_on_what_it_has_seen(tmp_path):
    routers = {
        "tuned": rl.KevRouter(tiny(), method="fine-tuned", epochs=1),
        "criteria": rl.KevRouter(tiny(), {"small": "Food", "large": "Maths"}, method="criteria"),
    }
    study = rl.compare(rl.load_experiment(two_topics(16)), routers)
    loaded = rl.load_study(study.save(tmp_path / "kev.study"))
    assert loaded.verdict == study.verdict
    for name in routers:
        assert loaded.router(name).route(HARD) == study.router(name).route(HARD)
    with pytest.raises(rl.RouterlabError, match="fine-tuned already"):
        learning_curve(loaded._comparison, loaded._working.find("tuned").setting)


def test_ratings_come_along_to_another_machine(tmp_path):
    (home := tmp_path / "home").mkdir()
    study = study_of(judged_experiment(home))
    rater = Rater(study)
    rater.rate(25, lambda n: "Logged")
    file, verdict = study.save(tmp_path / "judged.study"), study.verdict
    Rater(rl.load_study(file)).rate(1)
    assert "your 26 ratings" in str(study.verdict)  # on one machine, both use one file

    shutil.rmtree(home)
    assert rl.load_study(file).verdict == verdict
    elsewhere = Rater(rl.load_study(file))
    assert elsewhere.screen["pair"] == rater.screen["pair"]
    elsewhere.press("undo")
    assert "your 24 ratings" in str(rl.load_study(file).verdict)


def test_any_column_of_the_users_is_kept(tmp_path):
    cells = [1, "one", None, ["a", 2], {"a": np.float32(0.5)}, datetime.date(2027, 1, 4)]
    experiment = rl.load_experiment(two_topics())
    rows = experiment.rows.assign(mixed=cells * 20, at=pd.Timestamp("2027-01-04", tz="UTC"))
    study = rl.compare(replace(experiment, rows=rows), {"own": ByKeyword()})
    kept = rl.load_study(study.save(tmp_path / "a.study")).experiment.rows
    assert kept["mixed"][:6].tolist() == [*cells[:5], "2027-01-04"]
    pd.testing.assert_series_equal(kept["at"], rows["at"])


def test_the_file_is_private_and_holds_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("LARGE_KEY", "hunter2")
    endpoints = {
        "small": {"target": "http://me:hunter2@localhost:1/v1?key=hunter2", "price": (1, 2)},
        "large": {"target": "http://localhost:2/v1", "api_key_env": "LARGE_KEY", "price": 0},
    }
    experiment = replace(rl.load_experiment(two_topics()), endpoints=endpoints)
    study = rl.compare(experiment, {"knn": rl.KNNRouter()}).choose(cost_weight=0.1)
    file = study.save(tmp_path / "a.study")
    assert (file.stat().st_mode & 0o777, list(tmp_path.iterdir())) == (0o600, [file])
    with zipfile.ZipFile(file) as archive:
        assert not any(b"hunter2" in archive.read(name) for name in archive.namelist())
    study.export(tmp_path / "before"), rl.load_study(file).export(tmp_path / "after")
    assert files_in(tmp_path / "after") == files_in(tmp_path / "before")


def test_only_a_study_is_overwritten(study, saved, tmp_path):
    (table := tmp_path / "results.csv").write_text("id,input\n")
    with zipfile.ZipFile(workbook := tmp_path / "results.xlsx", "w") as archive:
        archive.writestr("sheet.xml", "<sheet/>")
    before = files_in(tmp_path)
    for path in (table, workbook, tmp_path):
        with pytest.raises(rl.RouterlabError, match="would be overwritten"):
            study.save(path)
        with pytest.raises(rl.RouterlabError, match="not a saved study"):
            rl.load_study(path)
    with pytest.raises(rl.RouterlabError, match="cannot be saved"):
        study.save(tmp_path / "absent" / "a.study")
    assert files_in(tmp_path) == before
    assert study.save(saved) == saved


def test_a_missing_newer_or_damaged_file_is_named_as_such(saved, tmp_path):
    file, content = tmp_path / "a.study", saved.read_bytes()
    with pytest.raises(rl.RouterlabError, match="There is no file"):
        rl.load_study(file)
    for change, words in (({"format": 2}, "Upgrade routerlab"), ({"routers": [3]}, "damaged")):
        with_manifest(saved, file, change)
        with pytest.raises(rl.RouterlabError, match=words):
            rl.load_study(file)
    for place in np.linspace(100, len(content) - 1000, 12).astype(int):
        for damaged in (content[:place], content[:place] + b"damage" + content[place + 6 :]):
            file.write_bytes(damaged)
            with pytest.raises(rl.RouterlabError, match=r"damaged|only a part"):
                rl.load_study(file)
