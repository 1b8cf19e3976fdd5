"""When a reply gives the logged reply's answer, and when a judge's preference is plain."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from routerlab.collecting.pairwise import read_preference
from routerlab.collecting.same import is_equal, is_prose, is_same_answer
from routerlab.wire.parts import ToolCall
from routerlab.wire.reply import Reply

KEYS = st.text("abc", max_size=3)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("ab 1é", max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
OBJECTS = st.dictionaries(KEYS, VALUES, max_size=3)


def same(text, logged):
    return is_same_answer(Reply([text]), Reply([logged]))


@pytest.mark.parametrize(
    ("logged", "alike", "unlike"),
    [
        ("Billing", ["billing.", "**Billing**"], ["Not billing", "Billing, refunds", ""]),
        ("1,500", ["1500.0", "That makes $1500."], ["-1500", "1.5", "15000"]),
        ("$5", ["5", "$5.00"], ["€5", "5%"]),
        ("007", ["007"], ["7"]),
        ("So \\boxed{3}", ["The answer is 3."], ["\\boxed{\\sqrt{3}}", "The answer is 3 million"]),
        ("So \\boxed{3\\pi}", ["\\boxed{3 \\pi}"], ["3", "\\boxed{3}"]),
        ("B", ["The answer is (B).", "(B)"], ["The answer is (A).\nThe answer is (B).", "A"]),
        ("The answer is 74.4.\nThe answer is (E).", ["E"], ["74.4\nThe answer is (D)."]),
        ("It opened in 1999.", ["It opened in 1999"], ["It closed in 1999."]),
        ('{"a": 1}', ['```json\n{"a": 1.0}\n```'], ['{"a": true}', '{"a": "1"}', '{"a": 1']),
        ('{"reasoning": "x", "a": 1}', ['{"reasoning": "y", "a": 1}'], ['{"reasoning": "x"}']),
    ],
)
def test_answers(logged, alike, unlike):
    assert [text for text in alike + unlike if same(text, logged)] == alike


@given(st.integers(), st.integers(-2, 2))
def test_whole_numbers_of_any_length_match_only_themselves(number, step):
    assert same(str(number + step), str(number)) == (step == 0)


@given(OBJECTS, OBJECTS)
def test_json_and_tool_calls_match_whatever_their_spacing_and_order(value, other):
    respelled = json.dumps(dict(reversed(value.items())), indent=2, ensure_ascii=False)
    is_alike = json.dumps(value, sort_keys=True) == json.dumps(other, sort_keys=True)
    assert same(respelled, json.dumps(value))
    assert same(respelled, json.dumps(other)) == is_alike
    logged = Reply([ToolCall("1", "f", value), ToolCall("2", "g", other)])
    swapped = Reply(["Calling.", ToolCall("x", "g", other), ToolCall("y", "f", respelled)])
    crossed = Reply([ToolCall("1", "g", value), ToolCall("2", "f", other)])
    assert is_same_answer(swapped, logged)
    assert is_same_answer(crossed, logged) == is_alike
    assert not is_same_answer(Reply(logged.parts[:1]), logged)


def test_a_code_block_around_json_is_for_a_judge_to_weigh():
    assert is_equal(Reply(['{"a":1}']), Reply(['{"a": 1}\n']))
    assert not is_equal(Reply(['```json\n{"a": 1}\n```']), Reply(['{"a": 1}']))


def test_prose_is_found_inside_json_too():
    long = "A harbour town that grew rich on herring, and poor again when the herring left."
    replies = [long, json.dumps({"summary": long}), ToolCall("1", "send", {"body": long})]
    assert all(is_prose(Reply([part])) for part in replies)
    answers = ["Billing", f"{long} The answer is 7.", json.dumps({"reasoning": long, "a": 1})]
    assert not any(is_prose(Reply([text])) for text in answers)


@pytest.mark.parametrize(
    ("answer", "preference"),
    [
        ("Better: A\n\nExplanation: The first reply is the correct answer.", 1),
        ("B has the date.\n\n**Better:** B", -1),
        ("Both are right. Better: Tie.", 0),
        ('```json\n{"reasons": "A is wrong", "better": "reply_B"}\n```', -1),
        ("My final verdict: [[A]]", 1),
        ("Better: A\n\nOn reflection, no.\nBetter: B", -1),
        ('End with a line that holds only "Better: A", "Better:', None),
        ("A better: A: Better: B or Better: tie", None),
        ("Better: A\n\nBetter: unclear", None),
        ("A is longer, and B is shorter.", None),
    ],
)
def test_a_preference_is_read_only_where_it_is_plain(answer, preference):
    assert read_preference(answer) == preference
