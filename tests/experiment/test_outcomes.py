"""Failed calls and graders are not wrong answers, and unusual stops are named."""

import pandas as pd
import pytest

import routerlab as rl
from tests.experiment.checks import scores
from tests.samples import two_topics

ROWS = two_topics(10).assign(reply="Done.").to_dict("records")


def load(changes, rows=ROWS, **options):
    """Load the rows with these changes to the first of `large`, which then scores zero."""
    return rl.load_experiment([rows[0], rows[1] | {"score": 0} | changes, *rows[2:]], **options)


@pytest.mark.parametrize(
    "changes",
    [
        {"reply": "$ERROR$"},
        {"reply": "[ERROR] no connection"},
        {"reply": "Error code: 429 - {'error': {}}"},
        {"reply": "Error: Request timed out."},
        {"reply": "openai.APIConnectionError: Connection error."},
        {"reply": '{"error": {"message": "Overloaded"}}'},
        {"reply": "", "cost": 0},
        {"score": "Error: timeout"},
        {"finish_reason": "error"},
        {"Errors": "timeout"},
        {"response": {"error": {"code": 500}}},
        {"response": {"status_code": 429}},
    ],
)
def test_a_failed_call_is_missing(changes):
    loaded = load(changes)
    assert (scores(loaded)["large"], loaded.missing) == (1, {"large": 1})
    assert loaded.notes[0].startswith("Failed calls count as missing: 1 of large")


@pytest.mark.parametrize(
    "changes",
    [
        {"reply": "TypeError: x is not callable"},
        {"reply": "Error handling matters."},
        {"reply": "Error code: 429 means too many requests", "output_tokens": 9},
        {"reply": ""},
        {"status": "judged"},
        {"errors": 2},
        {"judge_reason": "Error in the second step."},
    ],
)
def test_a_wrong_answer_about_errors_is_a_wrong_answer(changes):
    loaded = load(changes)
    assert (scores(loaded)["large"], loaded.notes) == (0.9, ())


@pytest.mark.parametrize(
    "changes",
    [
        {"judge_error": "timed out"},
        {"status": "Judge failed"},
        {"status": "grader error"},
        {"error": "judge returned invalid JSON"},
        {"metadata": {"graderError": True}},
        {"judge_status": "rate_limited"},
        {"judgment": "$ERROR$"},
        {"score": "parse error"},
        {"score": -1},
    ],
)
@pytest.mark.parametrize("errors", ["missing", "fail"])
def test_a_failed_grader_is_missing_whatever_failed_calls_count_as(changes, errors):
    loaded = load(changes, errors=errors, scale=(0, 1))
    assert (scores(loaded)["large"], loaded.missing) == (1, {"large": 1})
    assert loaded.notes[0].startswith("Failed graders count as missing: 1 of large")
    assert loaded.reprice({"large": 1}).notes[0] == loaded.notes[0]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"finish_reason": "content_filter", "stop_reason": 128009}, "content filter"),
        ({"finishReason": "SAFETY", "reply": "", "cost": 0}, "content filter"),
        ({"status": "blocked"}, "content filter"),
        ({"stop_reason": "refusal"}, "refusals"),
        ({"refusal": "I cannot help with that."}, "refusals"),
        ({"response": {"choices": [{"message": {"refusal": "No."}}]}}, "refusals"),
        ({"response": {"stop_reason": "max_tokens"}}, "token limit"),
    ],
)
def test_an_unusual_stop_is_scored_and_named(changes, said):
    loaded = load(changes)
    assert scores(loaded)["large"] == 0.9
    assert f"{said}: 1 of large" in loaded.notes[0]
    assert rl.load_experiment(loaded.to_frame()).notes == loaded.notes


def test_each_model_of_a_wide_table_has_its_own_outcomes():
    wide = pd.DataFrame(ROWS).pivot(index="input", columns="model", values=["score", "cost"])
    wide["finish_reason", "small"] = ["length", *["stop"] * 9]
    wide["judge_error", "large"] = [*[None] * 9, "timed out"]
    loaded = rl.load_experiment(wide)
    assert loaded.missing == {"large": 1}
    assert "token limit: 1 of small" in loaded.notes[0]
