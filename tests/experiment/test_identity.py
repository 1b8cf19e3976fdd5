"""Two rows are the same input only if their requests are."""

import json

import numpy as np
import pandas as pd
import pytest

import routerlab as rl
from routerlab.wire.detect import read_prompt
from tests.experiment.checks import costs, refusal, scores
from tests.samples import texts

MODELS = {"small": 0.001, "large": 0.01}


def results(fields):
    """Ten questions in three forms each. `small` answers only the first form."""
    return pd.DataFrame(
        {"model": model, "score": int(model == "large" or form == 0), "cost": cost}
        | fields(text, form, model)
        for text in texts(10)
        for form in range(3)
        for model, cost in MODELS.items()
    )


def say(role, content):
    return {"role": role, "content": content}


def with_image(text, form):
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,AA{form}"}}
    return say("user", [{"type": "text", "text": text}, image])


FORMS = {
    "system": lambda t, f, _: {"input": [say("system", f"Be {f}."), say("user", t)]},
    "developer": lambda t, f, _: {"input": [say("user", t), say("developer", f"Be {f}.")]},
    "image": lambda t, f, _: {"input": [with_image(t, f)]},
    "image as JSON": lambda t, f, _: {"input": json.dumps([with_image(t, f)])},
    "earlier reply": lambda t, f, m: {
        "input": [say("user", "Hi"), say("assistant", f"{f}"), say("user", t), say("assistant", m)]
    },
    "tool result": lambda t, f, _: {"input": [say("user", t), say("tool", f"{f} degrees")]},
    "system column": lambda t, f, _: {"input": t, "system_prompt": f"Be {f}." if f else None},
    "tools column": lambda t, f, _: {"input": t, "tools": [{"function": {"name": f"get_{f}"}}]},
    "tool names": lambda t, f, _: {"input": t, "tools": f"get_{f}"},
    "image column": lambda t, f, _: {"input": t, "Image URL": f"{f}.png"},
    "image bytes": lambda t, f, _: {"input": t, "image": {"bytes": bytes([f]), "path": None}},
    "image array": lambda t, f, _: {"input": t, "image": np.full((40, 40), f)},
    "context column": lambda t, f, _: {"question": t, "context": f"Page {f}"},
    "request body": lambda t, f, _: {
        "request": {"system": f"Be {f}", "messages": [say("user", t)]}
    },
    "image and a system for each model": lambda t, f, m: {
        "input": [say("system", f"You are {m}."), with_image(t, f)]
    },
}


@pytest.mark.parametrize("name", FORMS)
def test_requests_that_differ_are_not_repeats(name):
    frame = results(FORMS[name])
    loaded = rl.load_experiment(frame)
    assert (len(loaded), loaded.notes) == (30, ())
    assert sorted(loaded.score[:, 0]) == [0] * 20 + [1] * 10
    assert len(set(loaded.groups)) == 10
    assert list(rl.load_experiment(frame[::-1]).ids) == list(loaded.ids)


@pytest.mark.parametrize(
    "fields",
    [
        lambda t, f, m: {
            "input": [say("user", t), say("assistant", f"{m}{f}"), say("user", "More")]
        },
        lambda t, f, m: {"input": [say("user", t), say("assistant", f"{f}")]},
        lambda t, f, m: {"input": [say("system", f"You are {m}."), say("user", t)]},
        lambda t, f, m: {"input": t, "system": "Be brief." if m == "small" else ""},
        lambda t, f, m: {"input": t if m == "small" else [say("user", t)]},
        lambda t, f, m: {"input": t, "contexts": [f"found for {m} in run {f}"]},
    ],
    ids=["mt-bench", "stored reply", "own system", "own system column", "text", "retrieved"],
)
def test_what_belongs_to_a_model_or_a_run_does_not_split_an_input(fields):
    loaded = rl.load_experiment(results(fields))
    assert len(loaded) == 10
    assert scores(loaded) == pytest.approx({"small": 1 / 3, "large": 1})


def test_an_inputs_id_is_the_digest_of_its_request():
    frame = results(FORMS["system"])
    assert set(rl.load_experiment(frame).ids) == {read_prompt(c).digest for c in frame["input"]}


def test_one_id_for_several_requests_is_refused():
    frame = results(lambda t, f, m: FORMS["image"](t, f, m) | {"id": t[-30:] + t[:40]})
    assert "columns={'id': None}" in refusal(frame)
    assert len(rl.load_experiment(frame, columns={"id": None})) == 30


def test_a_system_column_can_still_be_chosen_as_a_variant():
    loaded = rl.load_experiment(results(FORMS["system column"]), variant="Be 1.")
    assert (len(loaded), scores(loaded)["small"]) == (10, 0)


def test_an_estimate_counts_the_whole_request():
    frame = results(lambda t, f, _: {"input": f"{t:.<80}", "system": "s" * 400, "reply": "four"})
    loaded = rl.load_experiment(frame)
    assert costs(loaded.reprice({"small": (1, 2)}))["small"] == pytest.approx(122e-6)
