import pytest
from hypothesis import given
from hypothesis import strategies as st

from routerlab.experiment.collecting.judge import read_rating
from routerlab.experiment.collecting.scoring import by_reference


@pytest.mark.parametrize(
    ("rule", "reference", "right", "wrong"),
    [
        ("exact", "New York", [" new  york.", '**"New York"**'], ["New York City", ""]),
        ("exact", ["UK", "Britain"], ["uk", "Britain"], ["England"]),
        ("exact", ".5", [".5"], ["5"]),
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
        ("4", 0.75),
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
