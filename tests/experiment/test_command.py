"""The command's flags for loading."""

import pytest

import routerlab as rl
from routerlab.command.flags import make_parser, with_flags
from routerlab.command.steps import load
from tests.experiment.checks import costs, scores
from tests.samples import two_topics


def test_a_message_names_the_flag_and_the_flags_settle_it(tmp_path):
    frame = two_topics(10).drop(columns="cost").assign(input_tokens=1000, output_tokens=10)
    frame = frame.assign(score=frame["score"] * 4 + 1).rename(columns={"input": "Frage"})
    frame.to_csv(path := tmp_path / "results.csv", encoding="utf-16")
    given = [str(path)]
    for named, flags in [
        ("--encoding NAME", "--encoding utf-16"),
        ("--columns ROLE=", "--columns input=Frage --columns id="),
        ("--scale WORST,BEST", "--scale 1,5"),
        ("--prices MODEL=", "--prices small=1,100 --prices large=0.5/call"),
    ]:
        with pytest.raises(rl.RouterlabError) as raised:
            load(make_parser().parse_args(given))
        assert f"On the command line: {named}" in with_flags(str(raised.value))
        given += flags.split()
    loaded = load(make_parser().parse_args(given))
    assert scores(loaded) == {"small": 0.5, "large": 1}
    assert costs(loaded) == pytest.approx({"small": 0.002, "large": 0.5})


def test_a_price_may_have_an_exponent():
    assert make_parser().parse_args(["a.csv", "--prices", "s=1e-3"]).prices == [("s", 0.001)]
