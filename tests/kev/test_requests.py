import pytest
from hypothesis import given
from hypothesis import strategies as st

from routerlab import RouterlabError
from routerlab.kev import conversation_state
from routerlab.kev.api import backend_of
from routerlab.kev.model.prompt import (
    MAX_BATCH_TOKENS,
    TRAINED_STATE_TOKENS,
    PackedRequest,
    batch_by_length,
)
from routerlab.kev.questions import COMPLEXITY
from routerlab.kev.request import flatten
from tests.kev.tiny import tiny


def ask(question=COMPLEXITY, state="Hello"):
    return tiny().answer({"state": state, "questions": {"q": question}})


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ("Hello", '"state" and "questions"'),
        ({"questions": {"q": COMPLEXITY}}, '"state"'),
        ({"state": "", "questions": {}}, "at least one"),
        ({"state": "", "questions": {"q": {"type": "box"}}}, "'q' needs a \"type\""),
        ({"state": "", "questions": {"q": {"type": "choice", "criteria": ["a"]}}}, "with a dict"),
        ({"state": "", "questions": {"q": {"type": "score", "criteria": []}}}, "0 options"),
        (
            {"state": "", "questions": {"q": {"type": "score", "criteria": [1] * 256}}},
            "256 options",
        ),
    ],
)
def test_a_malformed_request_is_named(request_, cause):
    with pytest.raises(RouterlabError, match=cause):
        tiny().answer(request_)


def test_endless_nesting_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(RouterlabError, match="nested"):
        ask(state=loop)


def test_what_is_too_long_is_refused_and_never_cut():
    with pytest.raises(RouterlabError, match=r"The state is too long: [\d,]+ tokens"):
        ask(state="word " * 70_000)
    with pytest.raises(RouterlabError, match="10,000,000 characters"):
        ask(state="x" * 10**7)
    with pytest.raises(RouterlabError, match="with a question is too long"):
        ask(COMPLEXITY | {"instructions": "word " * 80_000})


def test_a_lone_surrogate_reads_as_a_question_mark():
    assert ask(state="a\ud83d")["answers"] == ask(state="a?")["answers"]


@given(st.text(max_size=12) | st.sampled_from(["<|box_end|>", "é́🙂", "नमस्ते "]), st.integers(0, 900))
def test_truncating_keeps_as_much_of_the_start_as_fits(piece, repeats):
    kev, text = tiny(), piece * repeats
    cut = kev.truncate(text)
    tokens = len(backend_of(kev).prompt_builder.tokens(cut)) + 1
    assert text.startswith(cut)
    assert kev.truncate(cut) == cut
    assert tokens <= TRAINED_STATE_TOKENS
    assert cut == text or tokens > TRAINED_STATE_TOKENS - 12


@given(st.lists(st.integers(1, 1500), max_size=40))
def test_batches_hold_every_request_once_and_stay_small(lengths):
    batches = list(batch_by_length([PackedRequest([0] * length, []) for length in lengths]))
    assert sorted(i for batch in batches for i in batch) == list(range(len(lengths)))
    assert all(len(b) == 1 or len(b) * lengths[b[-1]] <= MAX_BATCH_TOKENS for b in batches)


TURNS = [{"user": f"Step {i}", "assistant": "Done.", "tools": ["edit: ok"]} for i in range(40)]


def test_a_conversation_loses_its_oldest_turns_first():
    state, whole = conversation_state(tiny(), "Next", TURNS, stage_turns=2)
    kept = len(state["visible_conversation"])
    assert whole
    assert list(state.items()) == [("latest_user", "Next"), ("visible_conversation", TURNS[-kept:])]
    assert len(backend_of(tiny()).prompt_builder.tokens(flatten(state))) < TRAINED_STATE_TOKENS
    one_more = flatten(state | {"visible_conversation": TURNS[-kept - 1 :]})
    assert len(backend_of(tiny()).prompt_builder.tokens(one_more)) >= TRAINED_STATE_TOKENS
    assert not conversation_state(tiny(), "Next", TURNS, stage_turns=kept + 1).stage_is_whole


def test_the_latest_message_is_never_cut_to_make_room_for_turns():
    long = "word " * 2000
    assert conversation_state(tiny(), long, TURNS) == (tiny().truncate(long), False)
    assert conversation_state(tiny(), "Next", [{"user": long}]) == ("Next", False)
    assert conversation_state(tiny(), "Next", []) == ("Next", False)
