import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import routerlab as rl
from routerlab.experiment.loading.parsing.numbers import read_numbers
from routerlab.experiment.loading.tables.table import Table


def read(role, cells, decimal=None, scale=None, name=None, **others):
    frame = pd.DataFrame({name or role: cells, **others}, range(2, len(cells) + 2))
    roles = {name or role: role} | {other: other for other in others}
    return read_numbers(Table(frame, "the file"), roles, decimal, scale)[name or role].tolist()


@pytest.mark.parametrize(
    ("role", "cells", "expected"),
    [
        ("cost", ["$0.002", "0.002 USD", "2E-3", ".5", " 1,234.5 "], [0.002] * 3 + [0.5, 1234.5]),
        ("cost", ["0,002 €", "1,234", "1.234,5", "2,5e-3"], [0.002, 1.234, 1234.5, 0.0025]),
        ("cost", ["1.234", "2"], [1.234, 2]),
        ("cost", ["", "n/a", "-", "#DIV/0!", None], [np.nan] * 5),
        ("cost", [1.234, "0,5"], [1.234, 0.5]),
        ("score", ["85%", "12,5 %", "TRUE", "Pass", "no", "0.5"], [0.85, 0.125, 1, 1, 0, 0.5]),
        ("score", [True, False, None], [1, 0, np.nan]),
        ("input_tokens", ["1,234", "1 234", "1'234", "12,345,678"], [1234] * 3 + [12345678]),
        ("latency", [pd.Timedelta(milliseconds=350)], [0.35]),
        ("latency", ["350 ms", "1.5s", "2"], [0.35, 1.5, 2]),
    ],
)
def test_numbers_as_people_write_them(role, cells, expected):
    np.testing.assert_array_equal(read(role, cells), expected)


@given(st.lists(st.floats(0, 1e9), min_size=1), st.sampled_from(".,"))
def test_any_number_is_read_exactly(numbers, mark):
    assert read("cost", [repr(n).replace(".", mark) for n in numbers], decimal=mark) == numbers


@pytest.mark.parametrize("others", [["5"], ["0.5"]])
def test_a_comma_that_could_be_either_mark_needs_an_argument(others):
    with pytest.raises(rl.RouterlabError, match=r"row 3, the cost is '1,234'.*decimal=','"):
        read("cost", [*others, "1,234"])
    assert read("cost", [*others, "1,234"], decimal=",")[1] == 1.234
    assert read("cost", [*others, "1,234"], decimal=".")[1] == 1234


def test_other_columns_show_which_mark_is_the_decimal_one():
    assert read("input_tokens", ["1.234"], cost=["0,5"]) == [1234]
    assert read("cost", ["1,234"], score=["0,5"]) == [1.234]
    assert read("latency", ["1,234"], name="Latency (ms)", cost=["0.5"]) == [1.234]


def test_scores_above_one_need_their_scale():
    with pytest.raises(rl.RouterlabError, match=r"row 3.*1 to 5.*scale=\(1, 5\) or scale=\(0, 10"):
        read("score", [1, 3, 5])
    assert read("score", [1, 3, 5], scale=(1, 5)) == [0, 0.5, 1]
    assert read("score", [1, 3, 5], scale=(0, 10)) == [0.1, 0.3, 0.5]
    assert read("score", [1, 3, 5], scale=(5, 1)) == [1, 0.5, 0]
    assert read("score", [-1, 1], scale=(-1, 1)) == [0, 1]
    assert read("score", ["50", "85%", "pass"], scale=(0, 100)) == [0.5, 0.85, 1]
    assert read("score", [1, 85], name="Score (%)") == [0.01, 0.85]
    with pytest.raises(rl.RouterlabError, match=r"row 2.*outside scale=\(1, 5\)"):
        read("score", [0, 5], scale=(1, 5))


@pytest.mark.parametrize(
    ("role", "cell"),
    [
        *(("cost", cell) for cell in ["-1", "about 2", "5%", "1,23,4", "inf", np.inf, "€1", "yes"]),
        *(("score", cell) for cell in ["good", "$1", "150%", -0.5, "4/5"]),
    ],
)
def test_any_other_cell_is_refused_by_its_row(role, cell):
    with pytest.raises(rl.RouterlabError, match=f"row 3, the {role} is '"):
        read(role, ["$1" if role == "cost" else "1", cell])
