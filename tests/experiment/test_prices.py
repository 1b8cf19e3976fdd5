import genai_prices
import numpy as np
import pytest

import routerlab as rl
from routerlab.providers.prices import list_price
from tests.experiment.checks import costs, refusal
from tests.samples import two_topics

COUNTED = two_topics(10).assign(input_tokens=1000, output_tokens=100)
UNPRICED = COUNTED.drop(columns="cost")


def listed_cost(model, provider=None, **tokens):
    usage = genai_prices.Usage(**{"input_tokens": 1000, "output_tokens": 100} | tokens)
    return float(genai_prices.calc_price(usage, model, provider_id=provider).total_price)


def test_tokens_and_prices_give_costs():
    prices = {"small": (1, 2), "large": {"input": 10, "output": 20, "cache_read": 1}}
    loaded = rl.load_experiment(UNPRICED.assign(cached_tokens=500), prices=prices)
    assert costs(loaded) == pytest.approx({"small": 1200e-6, "large": 7500e-6})
    assert loaded.notes == ("Costs are estimated at given prices.",)


def test_a_price_per_call_needs_no_tokens():
    frame = two_topics().drop(columns="cost")
    assert costs(rl.load_experiment(frame, prices={"small": 0, "large": 2})) == {
        "small": 0,
        "large": 2,
    }
    assert "no token counts" in refusal(frame, prices={"small": 0, "large": (1, 2)})


def test_a_bare_price_next_to_tokens_is_ambiguous():
    assert "{'call': 2} or (2, 2)" in refusal(UNPRICED, prices={"small": 0, "large": 2})
    assert (
        costs(rl.load_experiment(UNPRICED, prices={"small": 0, "large": {"call": 2}}))["large"] == 2
    )


def test_models_without_a_cost_or_a_list_price_are_named():
    assert "no cost for 'large', and" in refusal(UNPRICED, prices={"small": 0})


def test_known_models_get_list_prices_and_the_reported_costs_stay():
    frame = COUNTED.replace("large", "openai/gpt-4o")
    frame.loc[frame["model"] != "small", "cost"] = np.nan
    loaded = rl.load_experiment(frame)
    assert costs(loaded) == pytest.approx({"small": 0.001, "openai/gpt-4o": listed_cost("gpt-4o")})
    assert loaded.notes == ("Costs are estimated at list prices for openai/gpt-4o.",)
    assert set(loaded.to_frame().query("model == 'small'")["cost_source"]) == {"reported"}


@pytest.mark.parametrize("sent", [1000, 200_000, 200_001])
@pytest.mark.parametrize(
    ("name", "model", "provider"),
    [
        ("openai:chat:gpt-4o-mini", "gpt-4o-mini", "openai"),
        ("anthropic:messages:claude-sonnet-4-5", "claude-sonnet-4-5", "anthropic"),
        ("openrouter/openai/gpt-4o", "openai/gpt-4o", "openrouter"),
    ],
)
def test_list_prices_agree_with_the_library_in_every_tier(name, model, provider, sent):
    expected = listed_cost(model, provider, input_tokens=sent, cache_read_tokens=300)
    assert list_price(name).cost(sent, 100, 300) == pytest.approx(expected)


def test_a_local_copy_of_a_model_has_no_list_price():
    assert list_price("gpt-oss-20b")
    assert not list_price("ollama/gpt-oss-20b")
    assert not list_price("gpt-oss-20b", "http://localhost:11434/v1")


def test_repricing_reorders_the_models_and_replaces_the_note():
    first = rl.load_experiment(COUNTED.drop(0), prices={"large": (10, 10)})
    second = first.reprice({"large": "gpt-4o-mini"})
    assert (first.models, second.models) == (("small", "large"), ("large", "small"))
    assert costs(second) == pytest.approx({"small": 0.001, "large": listed_cost("gpt-4o-mini")})
    assert second.notes == ("Costs are estimated at list prices for large.", first.notes[1])
    assert list(first.take(np.array([1, 2])).reprice({"large": 0}).ids) == list(first.ids[1:3])


def test_repricing_is_at_todays_list_prices_by_default():
    named = rl.load_experiment(COUNTED.replace({"small": "gpt-4o-mini", "large": "gpt-4o"}))
    assert costs(named.reprice())["gpt-4o"] == pytest.approx(listed_cost("gpt-4o"))
    with pytest.raises(rl.RouterlabError, match="No list price is known for 'large'"):
        rl.load_experiment(COUNTED).reprice()


@pytest.mark.parametrize("price", [(1, -1), (1, 2, 3), {"input": 1}, {"in": 1, "out": 2}, None])
def test_a_wrong_price_is_refused(price):
    assert "The price of 'small'" in refusal(COUNTED, prices={"small": price})


def test_a_price_for_no_model_is_refused():
    assert "names 'smol'" in refusal(COUNTED, prices={"smol": 0})
