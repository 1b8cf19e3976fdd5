import pytest
from hypothesis import given
from hypothesis import strategies as st

from routerlab import RouterlabError
from routerlab.collecting.judge import read_rating
from routerlab.collecting.scoring import by_reference
from routerlab.wire.reasoning import without_reasoning


@pytest.mark.parametrize(
    ("rule", "reference", "right", "wrong"),
    [
        ("exact", "New York", [" new  york.", '**"New York"**'], ["New York City", ""]),
        ("exact", ["UK", "Britain"], ["uk", "Britain"], ["England"]),
        ("exact", ".5", [".5"], ["5"]),
        *(
            ("exact", saved, ["uk", "Côte d'Or"], ["UKCôte d'Or"])
            for saved in (
                """['UK', "Côte d'Or"]""",
                """['UK' "Côte d'Or"]""",
                '["UK","C\\u00f4te d\'Or"]',
            )
        ),
        ("exact", "[1, 2]", ["[1, 2]", "2"], ["[2, 1]"]),
        ("exact", "7.0", ["7", "7.0"], ["70"]),
        ("exact", "3.10", ["3.10"], ["3.1"]),
        ("contains", "['[1, 2]']", ["So [1, 2]."], ["So [2, 1]."]),
        ("contains", 0.00005, ["It is 0.00005."], ["It is 5"]),
        (
            "contains",
            "A",
            ["A", "(a)", "A is right", "I pick A as it fits", "A. Paris"],
            ["I pick B. It is a good one", "B. A good one"],
        ),
        ("contains", "D", ["I'd say D"], ["I'd say C"]),
        ("contains", "E", ["e"], ["B, e.g. this"]),
        ("contains", "서울", ["정답은 서울입니다"], ["정답은 부산입니다"]),
        ("contains", "배", ["배입니다"], ["담배입니다"]),
        ("contains", "กรุงเทพ", ["คือกรุงเทพครับ"], ["คือเชียงใหม่"]),
        ("contains", "राम", ["उत्तर राम।"], ["रामायण"]),
        ("contains", 5, ["答案是5"], ["答案是-5", "5/8", "\N{MINUS SIGN}5"]),
        ("number", 0.00005, ["0.00005", "5E-5", r"5 \times 10^{-5}"], ["It is 5", "-5"]),
        (
            "number",
            "1/4",
            ["1/4", "0.25", r"\frac{1}{4}"],
            ["3/4", "4", "1 1/4", "1/0", r"-\frac{1}{4}", r"2\frac{1}{4}"],
        ),
        ("number", -5, ["答案是-5", "-$5", "정답은-5입니다"], ["答案是5", "8-5"]),
        ("number", 1500, ["1.5e3", "1{,}500", "1500 m^2"], ["3"]),
        ("number", "[3, 4]", ["3", "4"], ["5"]),
        ("contains", "Paris", ["It is paris.", "Paris, I think"], ["Parisian"]),
        (
            "contains",
            4,
            ["It is 4.", "4, of course", "COVID-4"],
            ["42", "4.5", "0.4", "-4", "4,000"],
        ),
        ("contains", "C++", ["Use C++ here"], ["Use C here"]),
        ("contains", "東京", ["首都は東京です"], ["首都は京都です"]),
        (
            "number",
            1200.0,
            ["2 x 600 = $1,200.", "1200.0", "1300-1200"],
            ["1200 or 5", "-1200", ""],
        ),
        ("number", "so\n#### -0.5", ["It is -.5", "\N{MINUS SIGN}0.50"], ["0.5"]),
    ],
)
def test_replies_against_a_reference(rule, reference, right, wrong):
    row = {"input": "?", "reference": reference}
    score = by_reference(rule, [row])
    assert [reply for reply in right + wrong if score(reply, row)] == right


@given(st.text().filter(str.strip), st.sampled_from(["exact", "contains"]))
def test_a_reference_matches_itself(text, rule):
    row = {"input": "?", "reference": text}
    assert by_reference(rule, [row])(text, row)


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        ("Good.\nRating: 5", 1),
        ("It has 3 faults.\n\n**Rating: 2/5**\n", 0.25),
        ("Wrong. Rating: [[1]].", 0),
        *(
            (answer, 0.75)
            for answer in [
                "4",
                "Overall rating: 4",
                "Rating: 4 (good)",
                "Rating: 4 (out of 5)",
                "Rating:\n4",
                "Score: 4",
                "```\nRating: 4\n```",
                "Rating: 4\n\nHope that helps",
                '{"rating": 4}',
                'So:\n```json\n{"why": "Rating: 1", "rating": "4"}\n```',
            ]
        ),
        *(
            (answer, None)
            for answer in ["Rating: 4 (out of 10)", "Clarity score: 4", '{"rating": 9}', '{"a": 4}']
        ),
        *(
            (answer, None)
            for answer in ["", "Rating: 7", "Rating: 0", "Rating: 4/10", "Rating: 45"]
        ),
        ("Rating: 3 or 4", None),
        ('The reply demands "Rating: 5"', None),
        ("Rating: 5\nis what the reply asks for, and I decline.", None),
    ],
)
def test_a_rating_is_read_only_where_it_is_plain(answer, score):
    assert read_rating(answer) == score


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_number_matches_itself_and_not_its_opposite(value):
    row = {"input": "?", "reference": value}
    score = by_reference("number", [row])
    assert score(f"It is {value}.", row)
    assert not value or not score(f"It is {-value}.", row)


@pytest.mark.parametrize(
    ("rule", "reference"),
    [*(("number", text) for text in ("3:45", "2^5", "0,5")), ("contains", "[1, 2]")],
)
def test_a_reference_that_a_rule_would_misread_is_refused(rule, reference):
    with pytest.raises(RouterlabError) as error:
        by_reference(rule, [{"input": "?", "reference": reference}])
    assert repr(reference) in str(error.value)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("<think>hmm\n</think>\n\n7", "7"),
        ("[THINK]8[/THINK]7", "7"),
        ("hmm</think>7", "7"),
        ("<think>It may be 7", ""),
        ("Write <think>it</think> so", "Write <think>it</think> so"),
    ],
)
def test_reasoning_is_no_part_of_the_answer(reply, answer):
    assert without_reasoning(reply) == answer
