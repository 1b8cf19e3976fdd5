"""Token columns and usage objects are costed as a live reply is, and prices reach the export."""

import json

import pandas as pd
import pytest

import routerlab as rl
from routerlab.providers.prices import Price, list_price
from tests.case_files import CASES
from tests.experiment.checks import costs, refusal
from tests.experiment.tools import WRITTEN
from tests.samples import two_topics

ROWS = two_topics(8).drop(columns="cost").to_dict("records")
PRICE = {"input": 1, "output": 10, "cache_read": 0.1, "cache_write": 1.25}
PRICES = {"small": PRICE, "large": PRICE}
OPENAI = {"prompt_tokens": 1000, "completion_tokens": 100}
ANTHROPIC = {"input_tokens": 1000, "output_tokens": 100}
GEMINI = {"promptTokenCount": 1000, "candidatesTokenCount": 100, "totalTokenCount": 1400}
# Each with its cost in millionths of a dollar, worked out by hand.
USAGES = {
    "reasoning in the total": (OPENAI | {"total_tokens": 1400}, 5000),
    "reasoning in the output": (
        OPENAI | {"completion_tokens_details": {"reasoning_tokens": 60}},
        2000,
    ),
    "reasoning apart": (OPENAI | {"reasoning_tokens": 300}, 5000),
    "text": ({"prompt_tokens": "1000", "completion_tokens": "100", "total_tokens": "1400"}, 5000),
    "openai": (OPENAI | {"prompt_tokens_details": {"cached_tokens": 500}}, 1550),
    "deepseek": (OPENAI | {"prompt_cache_hit_tokens": 500, "prompt_cache_miss_tokens": 500}, 1550),
    "own names": (ANTHROPIC | {"cache_read_tokens": 500, "cache_write_tokens": 100}, 1575),
    "anthropic": (
        ANTHROPIC | {"cache_read_input_tokens": 500, "cache_creation_input_tokens": 100},
        2175,
    ),
    "one hour": (
        ANTHROPIC
        | {"cache_creation": {"ephemeral_1h_input_tokens": 200, "ephemeral_5m_input_tokens": 100}},
        2525,
    ),
    "gemini": (GEMINI | {"cachedContentTokenCount": 500, "thoughtsTokenCount": 300}, 4550),
    "bedrock": ({"inputTokens": 1000, "outputTokens": 100, "cacheReadInputTokens": 500}, 2050),
    "langchain": (ANTHROPIC | {"input_token_details": {"cache_read": 500}}, 1550),
}


@pytest.mark.parametrize("name", USAGES)
@pytest.mark.parametrize("form", ["records", "reply", "frame", "text", "columns"])
def test_a_usage_object_in_any_form(name, form):
    usage, expected = USAGES[name]
    source = {
        "records": lambda: [row | {"usage": usage} for row in ROWS],
        "reply": lambda: [row | {"response": {"body": {"usage": usage}}} for row in ROWS],
        "frame": lambda: pd.DataFrame(row | {"usage": usage} for row in ROWS),
        "text": lambda: pd.DataFrame(ROWS).assign(usage=json.dumps(usage)),
        "columns": lambda: pd.json_normalize([row | usage for row in ROWS]),
    }[form]()
    loaded = rl.load_experiment(source, prices=PRICES)
    assert costs(loaded)["small"] == pytest.approx(expected / 1e6)
    if form == "columns":
        again = rl.load_experiment(loaded.to_frame(), prices=PRICES)
        assert costs(again) == costs(loaded.reprice(PRICES)) == costs(loaded)


def test_two_providers_names_in_one_file():
    usages = {"small": USAGES["openai"][0], "large": USAGES["anthropic"][0]}
    rows = [row | {"usage": usages[row["model"]]} for row in ROWS]
    expected = {"small": 1550e-6, "large": 2175e-6}
    assert costs(rl.load_experiment(rows, prices=PRICES)) == pytest.approx(expected)


def test_two_counts_that_disagree_need_a_choice():
    frame = pd.DataFrame(ROWS).assign(**OPENAI, tokens_in=7)
    assert "could be the input_tokens" in refusal(frame, prices=PRICES)
    loaded = rl.load_experiment(frame, prices=PRICES, columns={"input_tokens": "tokens_in"})
    assert costs(loaded)["small"] == pytest.approx(1007e-6)


def test_a_wide_table_with_cache_columns_and_a_judges_usage():
    wide = pd.DataFrame(ROWS).pivot(index="input", columns="model", values="score")
    counts = {f"{m}_{name}": n for m in PRICES for name, n in USAGES["anthropic"][0].items()}
    frame = wide.assign(**counts, **{"judge.usage.total_tokens": 9000})
    assert costs(rl.load_experiment(frame, prices=PRICES))["small"] == pytest.approx(2175e-6)


def test_a_call_with_the_users_own_key_costs_more_than_the_gateways_fee():
    upstream = {"cost_details": {"upstream_inference_cost": 0.01}}
    usages = {"small": {"cost": 0.01, "is_byok": False}, "large": {"cost": 0.0005, "is_byok": True}}
    rows = [row | {"usage": OPENAI | upstream | usages[row["model"]]} for row in ROWS]
    for source in (rows, pd.json_normalize(rows).astype(str)):
        assert costs(rl.load_experiment(source)) == pytest.approx({"small": 0.01, "large": 0.0105})


def test_a_gateways_zero_for_a_model_with_a_list_price_is_not_free():
    frame = pd.json_normalize([row | {"usage": OPENAI | {"cost": 0}} for row in ROWS])
    loaded = rl.load_experiment(frame.replace("large", "gpt-4o"))
    expected = {"small": 0, "gpt-4o": list_price("gpt-4o").cost(1000, 100)}
    assert costs(loaded) == pytest.approx(expected)


def exported(experiment, folder, endpoints=None):
    study = rl.compare(experiment, routers={"knn": rl.KNNRouter()})
    return study.choose(cost_weight=0.3).export(folder, endpoints).export.config.routes


def test_prices_reach_the_export(tmp_path):
    frame = two_topics(20).assign(**OPENAI)
    loaded = rl.load_experiment(frame, prices={"small": (1, 2), "large": {"call": 0.5}})
    routes = exported(loaded.reprice({"small": PRICE}), tmp_path)
    assert routes["small"].price == Price(**PRICE)
    assert routes["large"].price == Price(input=0, output=0, call=0.5)


@pytest.mark.parametrize(
    ("url", "expected"),
    [("https://api.openai.com/v1", "gpt-4o"), ("https://openrouter.ai/api/v1", "openai/gpt-4o")],
)
def test_a_promptfoo_label_is_not_sent_as_the_models_id(url, expected, tmp_path):
    document = json.loads((CASES / "promptfoo-v2/output.json").read_text())
    providers = {
        "small": {"id": "mistral:mistral-small-latest"},
        "large": {"id": "openai:chat:gpt-4o", "label": "Our best"},
    }
    for result in document["results"]["results"]:
        result["provider"] = providers[result["provider"]["id"]]
    (path := tmp_path / "output.json").write_text(json.dumps(document))
    routes = exported(rl.load_experiment(path), tmp_path / "router", {"Our best": url})
    assert [route.model for route in routes.values()] == ["mistral-small-latest", expected]


def test_ids_that_other_files_know():
    logs = {"a": next(WRITTEN.glob("inspect/*.eval")), "b": next(WRITTEN.glob("inspect/*.json"))}
    loaded = rl.load_experiment(logs, columns={"score": "match"}, prices={"a": 0, "b": 0})
    assert {name: keys["model"] for name, keys in loaded.endpoints.items()} == {
        "a": "small",
        "b": "large",
    }
    frame = two_topics(8)
    frame["model_id"] = frame["model"].map({"small": "gpt-4o-mini", "large": "17"})
    assert rl.load_experiment(frame).endpoints == {"small": {"model": "gpt-4o-mini"}}
