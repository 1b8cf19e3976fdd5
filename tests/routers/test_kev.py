import json
import pickle
import shutil

import numpy as np
import openai
import pytest

import routerlab as rl
from routerlab.kev.api import backend_of
from routerlab.kev.model.local import LocalKev
from routerlab.kev.questions import route_question
from routerlab.kev.training import trainer
from routerlab.routers.kev.fine_tuned import FineTunedPredictor, FineTuningLearner
from routerlab.serve.background import serve_in_background
from tests import samples
from tests.kev.servers import listening, system_one
from tests.kev.tiny import copied, tiny

ROUTES = {"large": "Hard reasoning, proofs and long code", "small": "Cheap and fast"}
TEXTS = [samples.EASY, samples.HARD, "", "word " * 3000]
WAYS = {
    "criteria": {"routes": ROUTES, "method": "criteria"},
    "calibrated": {"routes": ROUTES},
    "difficulty": {},
    "fine-tuned": {"method": "fine-tuned", "learning_rate": 3e-3, "epochs": 4},
}


@pytest.fixture(scope="module")
def experiment():
    return rl.load_experiment(samples.two_topics(40))


def compared(experiment):
    return rl.compare(experiment, {name: rl.KevRouter(tiny(), **way) for name, way in WAYS.items()})


@pytest.fixture(scope="module")
def study(experiment):
    return compared(experiment)


def test_with_routes_it_needs_no_fitting_and_gives_kevs_plain_choice(tmp_path):
    router = rl.KevRouter(tiny(), ROUTES)
    rl.save_router(router, tmp_path)
    for text in TEXTS:
        request = {
            "state": tiny().truncate(text.strip()),
            "questions": {"q": route_question(ROUTES)},
        }
        answer = tiny().answer(request)["answers"]["q"]
        decision = router.route(text)
        assert [decision.model] == router.predict([text]) == [answer["choice"]]
        assert decision.confidence == pytest.approx(answer["confidence"], abs=2e-4)
        assert decision.score == {}
        assert rl.load_router(tmp_path).route(text) == decision
    with pytest.raises(rl.RouterlabError, match=r"Call \.fit"):
        router.estimate(TEXTS)


def test_by_criteria_it_is_one_point_with_the_score_of_its_choices(study, experiment):
    (score,) = study.curve.query("router == 'criteria'")["score"]
    chosen = map(experiment.models.index, rl.KevRouter(tiny(), ROUTES).predict(experiment.texts))
    assert score == pytest.approx(experiment.score[np.arange(40), list(chosen)].mean())


@pytest.mark.parametrize("name", ["calibrated", "difficulty", "fine-tuned"])
def test_fitted_it_has_a_curve_that_finds_the_split(study, name):
    curve = study.curve[study.curve["router"] == name]
    assert ((curve["score"] >= 0.95) & (curve["cost"] <= 0.0065)).any()
    assert curve["cost"].min() == pytest.approx(0.001)


def test_fine_tuning_is_scored_on_inputs_that_it_never_saw(experiment, monkeypatch):
    learned, leaks, asked = {}, [], []
    fine_tune, forecast = FineTuningLearner.learn, FineTunedPredictor.forecast

    def tune(self, features, part):
        predictor = fine_tune(self, features, part)
        learned[backend_of(predictor.kev).fingerprint] = set(features.texts)
        return predictor

    def ask(self, features):
        asked.extend(features.texts)
        leaks.extend(learned[backend_of(self.kev).fingerprint] & set(features.texts))
        return forecast(self, features)

    monkeypatch.setattr(FineTuningLearner, "learn", tune)
    monkeypatch.setattr(FineTunedPredictor, "forecast", ask)
    rl.compare(experiment, {"kev": rl.KevRouter(tiny(), **WAYS["fine-tuned"])})
    assert (set(asked), leaks, len(learned)) == (set(experiment.texts), [], 6)


def test_a_second_comparison_neither_reads_nor_trains(study, experiment, monkeypatch):
    monkeypatch.delattr(LocalKev, "_run")
    monkeypatch.delattr(trainer.Trainer, "fit")
    assert compared(experiment).curve.equals(study.curve)


@pytest.mark.parametrize("name", WAYS)
def test_it_decides_alike_after_an_export_is_moved_and_after_pickling(study, name, tmp_path):
    router = study.router(name, cost_weight=0.2)
    rl.save_router(router, tmp_path / "here")
    moved = (tmp_path / "here").rename(tmp_path / "there")
    assert {f.suffix for f in moved.rglob("*.*")} == {".yaml", ".json", ".safetensors"}
    for copy in (rl.load_router(moved), pickle.loads(pickle.dumps(router))):
        assert [copy.route(text) for text in TEXTS] == [router.route(text) for text in TEXTS]


def test_an_exported_fine_tuned_kev_is_not_measured_on_what_it_has_seen(study, tmp_path):
    rl.save_router(study.router("fine-tuned"), tmp_path)
    with pytest.raises(rl.RouterlabError, match="fine-tuned already"):
        rl.compare(study.experiment, {"again": rl.load_router(tmp_path)})


def test_an_export_outlives_the_checkpoints_folder(tmp_path):
    router = rl.KevRouter(rl.Kev.load(folder := copied(tmp_path / "kev"), "float32"), ROUTES)
    rl.save_router(router, tmp_path / "router")
    shutil.rmtree(folder)
    assert rl.load_router(tmp_path / "router").route("Hello") == router.route("Hello")


@pytest.mark.parametrize("name", WAYS)
def test_it_keeps_the_router_contract(experiment, name):
    rl.check_router(rl.KevRouter(tiny(), **WAYS[name] | {"epochs": 1}), experiment)


def test_a_remote_kev_is_calibrated_and_exported_by_its_url(experiment, tmp_path):
    with system_one(tiny()) as server:
        kev = rl.Kev.load(server.url)
        router = rl.KevRouter(kev, ROUTES).fit(experiment)
        rl.save_router(router, tmp_path)
        assert rl.load_router(tmp_path).route(samples.HARD) == router.route(samples.HARD)
        with pytest.raises(rl.RouterlabError, match="cannot be fine-tuned"):
            rl.KevRouter(kev, method="fine-tuned")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kev": "starter"}, r"rl\.Kev\.load"),
        ({"method": "magic"}, "method is 'magic'"),
        ({"method": "criteria"}, "Give routes"),
        ({"routes": ["small"]}, "Give routes"),
        ({"routes": ROUTES, "method": "fine-tuned"}, "Leave routes out"),
        ({"routes": {"tiny": "Easy"}, "method": "criteria"}, "'tiny'.* small, large"),
    ],
)
def test_mistakes_are_named(experiment, options, cause):
    with pytest.raises(rl.RouterlabError, match=cause):
        rl.KevRouter(**{"kev": tiny()} | options).fit(experiment)


@pytest.mark.parametrize("name", WAYS)
def test_the_endpoint_routes_as_the_notebook_does(study, name):
    router = study.router(name, cost_weight=0.2)
    with (
        listening(lambda call: (200, {"model": json.loads(call.body)["model"]}, {})) as upstream,
        serve_in_background(router, dict.fromkeys(router.models, upstream.url)) as server,
        openai.OpenAI(base_url=server.url, api_key="unused") as client,
    ):
        for text in (samples.EASY, samples.HARD):
            reply = client.chat.completions.with_raw_response.create(
                model="any", messages=[{"role": "user", "content": text}]
            )
            assert json.loads(reply.headers["x-kev-route"])["source"] == "router"
            assert reply.parse().model == router.route(text).model
