import pytest
from hypothesis import given
from hypothesis import strategies as st

from routerlab import RouterlabError
from routerlab.collecting.rating import read_rating
from routerlab.collecting.scoring import by_reference
from routerlab.wire.reasoning import without_reasoning
from tests.case_files import case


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
        ("◁think▷8◁/think▷7", "7"),
        ("<|channel|>analysis<|message|>It may be 7", ""),
        ("<|channel|>final<|message|>7<|return|>", "7"),
        ("analysis of it gives 7", "analysis of it gives 7"),
        ("Write <think>it</think> so", "Write <think>it</think> so"),
    ],
)
def test_reasoning_is_no_part_of_the_answer(reply, answer):
    assert without_reasoning(reply) == answer


def is_right(rule, reply, reference, question="?"):
    row = {"input": question, "reference": reference}
    return by_reference(rule, [row])(reply, row)


@pytest.mark.parametrize(
    "case", [*case("number-after-answer/replies"), *case("number-locales/replies")], ids=str
)
def test_the_number_cases(case):
    assert is_right("number", case["reply"], case["reference"]) == case.get("right", True)


@pytest.mark.parametrize(
    ("reply", "meant", "not_meant"),
    [
        ("The answer is 24, as 3 checks show.", 24, 3),
        ("**Final answer:** $1,200 for 3 weeks", 1200, 3),
        ("The answer is 6 x 4 = 24 jars in 2 rows.", 24, 6),
        (r"\boxed{\frac{1}{4}} of the 8", 0.25, 8),
        (r"First \boxed{3}, and so \boxed{x = 7} in 2 steps", 7, 3),
        ("<answer>12</answer> (step 4)", 12, 4),
        ("The answer is 5. Wait, that is wrong: 7", 7, 5),
        ("#### 2. Adding up\nIt makes 31", 31, 2),
        ("The answer is 8.\n\nQ: And 3 more?\nThe answer is 11.", 8, 11),
        ("It weighs 1.500 kg, and that is all.", 1.5, 1500),
        ("There are 2,500 of them.", 2500, 2.5),
        ("Das sind 1.234.567,5 Euro.", 1234567.5, 5),
        ("CHF 12'500", 12500, 500),
        ("₹1,50,000", 150000, 50000),
        (r"4\,800", 4800, 800),
        ("Всего 12.000 рублей", 12000, 0),  # noqa: RUF001
        ("They are 1,2,3", 3, 2.3),
        ("In 2020 500 came", 500, 2020500),
    ],
)
def test_which_number_a_reply_means(reply, meant, not_meant):
    assert is_right("number", reply, meant) and not is_right("number", reply, not_meant)


def test_a_bare_number_is_read_in_the_language_of_the_question():
    assert is_right("number", "48.000", 48000, "Wie viele Karten sind es?")
    assert not is_right("number", "48.000", 48000, "How many cards are there?")


@pytest.mark.parametrize("rule", ["exact", "contains", "number"])
@given(st.integers(1000, 10**12), st.sampled_from([",", " ", "\u202f", "'"]))
def test_digits_may_be_grouped_on_either_side(rule, value, separator):
    grouped = f"{value:,}".replace(",", separator)
    assert is_right(rule, grouped, value) and is_right(rule, str(value), grouped)
    assert not is_right(rule, grouped, value + 1) and not is_right(rule, grouped, value % 1000)


def test_contains_finds_an_amount_with_zero_cents():
    assert is_right("contains", "It costs $1,500.00.", 1500)
    assert not is_right("contains", "It costs $1,500.05.", 1500)


def test_ratings_in_near_formats_are_read():
    assert list(map(read_rating, case("judge-near-formats/answers"))) == [1, 1, 1, 1]


def test_a_rating_that_was_revised_does_not_count():
    assert list(map(read_rating, case("judge-stale-rating/answers"))) == [1, None]
    for later in ("Rating: N/A", "Rating: 9", "I raise my rating to 5 after all", "Score: high"):
        assert read_rating(f"Rating: 2\n\nOn reflection it is right.\n{later}") is None
    assert read_rating('{"clarity": {"score": 2}, "truth": {"score": 5}}') is None
