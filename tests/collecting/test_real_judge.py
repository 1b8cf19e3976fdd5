"""Real small models as the judge. They have no taste, and that must show."""

import pytest

import routerlab as rl
from tests import real_model as serving
from tests.collecting.logs import logged, traffic_of
from tests.collecting.scripted import scripted
from tests.collecting.test_collect import in_a_folder_of_its_own  # noqa: F401
from tests.real_model import MODEL, real_model  # noqa: F401


def judged_by(url, model, pairs, **limits):
    fields = {"temperature": 0, **limits}
    judge = {"judge": {"target": url, "model": model, "price": 0, "request": fields}}
    with scripted(lambda _: "999") as server:
        return rl.collect(
            traffic_of(logged(n) for n in range(pairs)),
            {"wrong": {"target": server.url, "price": (1, 2)}},
            score=rl.Judge(models=judge),
            concurrency=2,
        )


def test_a_judge_that_is_cut_off_is_given_up_and_quoted(real_model):  # noqa: F811
    with pytest.raises(rl.RouterlabError, match=r"gave no choice.*cut off at the token limit"):
        judged_by(real_model, MODEL, pairs=8, max_tokens=2)


@pytest.mark.slow
def test_a_judge_that_follows_the_format_is_read_and_its_bias_is_shown(monkeypatch):
    model = "HuggingFaceTB/SmolLM2-360M-Instruct"
    monkeypatch.setattr(serving, "MODEL", model)
    # It chooses first and then rambles, which takes minutes on a CPU.
    url = serving._start.__wrapped__()
    experiment = judged_by(url, model, pairs=12, max_tokens=300, stop=["\n\n"])
    assert experiment.measured.all(axis=1).sum() >= 10
    assert experiment.summary().loc["wrong", "better"] == 0
    assert "Use another judge" in repr(experiment)
