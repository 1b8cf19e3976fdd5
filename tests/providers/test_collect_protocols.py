"""`collect` and its judges call models that do not speak Chat Completions."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from aiohttp import web

import routerlab as rl
from tests.collecting.test_collect import INPUTS as SUMS
from tests.experiment.checks import costs, scores
from tests.providers.scripts import refuses, speaks, take_calls
from tests.serve.replies import user, whole

INPUTS = [{"input": f"Question {n}", "reference": "Paris"} for n in range(10)]
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]
other_protocols = pytest.mark.parametrize("spoken", ["messages", "responses"])


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def collect(provider, inputs=INPUTS, keys=None, **options):
    model = {"target": provider.url, "price": (1, 2)} | (keys or {})
    models = dict.fromkeys(["small", "large"], model)
    return rl.collect(inputs, models, **{"score": "exact"} | options)


def answers_with(provider, protocol, body):
    speaks(provider, protocol, script=lambda seen: web.json_response(body))


def bodies(provider, protocol):
    return [seen.body for seen in provider.seen if seen.protocol == protocol]


@other_protocols
def test_a_model_is_found_out_once_and_paid_once(spoken, provider):
    speaks(provider, spoken)
    experiment = collect(provider)
    assert scores(experiment) == {"small": 1, "large": 1}
    assert costs(experiment) == pytest.approx({"small": 25e-6, "large": 25e-6})
    assert (len(bodies(provider, "chat")), len(bodies(provider, spoken))) == (2, 20)
    take_calls(provider)
    collect(provider, keys={"protocols": [spoken]})
    assert not provider.seen


@other_protocols
def test_a_judge_may_speak_another_protocol(spoken, provider):
    def script(seen):
        is_judge = seen.body["model"] == "judge"
        return web.json_response(whole(spoken, "Rating: 4")) if is_judge else None

    speaks(provider, spoken, script=script)
    judge = rl.Judge("Is it French?", {"judge": {"target": provider.url, "price": (1, 2)}})
    assert scores(collect(provider, score=judge)) == {"small": 0.75, "large": 0.75}
    rating = next(body for body in bodies(provider, spoken) if body["model"] == "judge")
    assert "Is it French?" in rating["system" if spoken == "messages" else "instructions"]


@other_protocols
def test_a_tool_call_is_scored_as_json(spoken, provider):
    answers_with(provider, spoken, whole(spoken, "1", ("weather", {"city": "Oslo"})))
    rows = collect(provider, request={"tools": TOOLS}).rows
    assert json.loads(rows["reply"][0]) == {"name": "weather", "arguments": {"city": "Oslo"}}
    assert bodies(provider, spoken)[0]["tools"][0]["name"] == "weather"


@pytest.mark.parametrize(
    ("spoken", "own", "limit"),
    [
        ("messages", {"top_k": 5, "cache_control": {"type": "ephemeral"}}, "max_tokens"),
        ("responses", {"reasoning": {"effort": "low"}}, "max_output_tokens"),
    ],
)
def test_request_fields_are_translated_or_announced(spoken, own, limit, provider, capsys):
    keys = {"protocols": [spoken], "request": own | {"seed": 1}}
    collect(provider, keys=keys, request={"max_tokens": 50, "temperature": 0})
    body = provider.seen[0].body
    assert (own | {limit: 50, "temperature": 0}).items() <= body.items()
    assert "seed" not in body
    assert "".join(capsys.readouterr()).count("'small' is called without: seed.") == 1


@pytest.mark.parametrize(("model", "temperature"), [("o3", None), ("gpt-5.1", 0)])
def test_a_reasoning_model_gets_the_fields_that_it_accepts(model, temperature, provider):
    collect(provider, keys={"model": model}, request={"max_tokens": 50, "temperature": 0})
    body = provider.seen[0].body
    assert (body["max_completion_tokens"], body.get("temperature")) == (50, temperature)
    assert "max_tokens" not in body


def test_a_refused_field_is_learned_once_for_each_model(provider):
    message = "Unsupported parameter: 'temperature' is not supported with this model."
    refuses(provider, "chat", lambda body: "temperature" in body, message)
    assert scores(collect(provider, request={"temperature": 0})) == {"small": 1, "large": 1}
    assert len(provider.seen) == 22


@pytest.mark.parametrize(
    ("spoken", "usage", "millionths"),
    [
        (
            "messages",
            {
                "input_tokens": 100,
                "cache_read_input_tokens": 800,
                "cache_creation_input_tokens": 100,
            },
            100 + 80 + 125 + 20,
        ),
        (
            "responses",
            {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 800}},
            200 + 80 + 20,
        ),
    ],
)
def test_cached_tokens_are_priced_at_their_own_rates(spoken, usage, millionths, provider):
    answers_with(
        provider, spoken, whole(spoken, "Paris") | {"usage": usage | {"output_tokens": 10}}
    )
    keys = {"price": {"input": 1, "output": 2, "cache_read": 0.1, "cache_write": 1.25}}
    for _ in ("from the calls", "from the file"):
        assert costs(collect(provider, keys=keys))["small"] == pytest.approx(millionths / 1e6)


@pytest.mark.parametrize("model", ["m", "claude-sonnet-4-5"])
def test_the_cap_holds_if_replies_grow_to_the_default_limit(model, provider):
    def script(seen):
        tokens = seen.body["max_tokens"] if len(provider.seen) > 24 else 1
        usage = {"input_tokens": 10, "output_tokens": tokens}
        return web.json_response(whole("messages", "Paris") | {"usage": usage})

    speaks(provider, "messages", script=script)
    inputs = [{"input": f"Question {n}", "reference": "Paris"} for n in range(60)]
    keys = {"model": model, "protocols": ["messages"], "price": (0, 10)}
    assert "stopped at max_cost" in collect(provider, inputs, keys, max_cost=1.5).notes[0]
    lines = Path("replies.jsonl").read_text().splitlines()[1:]
    assert 1 < sum(json.loads(line)["spent"] for line in lines) <= 1.5


def test_an_input_that_cannot_be_translated_is_a_failed_call(provider):
    audio = {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}
    heard = {"input": [user([{"type": "text", "text": "Hear this"}, audio])], "reference": "Paris"}
    experiment = collect(provider, [*INPUTS, heard], {"protocols": ["messages"]}, errors="fail")
    errors = experiment.rows["error"].dropna()
    assert len(errors) == 2 and errors.str.contains("cannot express").all()
    assert len(provider.seen) == 20


@other_protocols
def test_a_format_1_file_is_not_paid_for_again_in_another_protocol(spoken, provider):
    shutil.copy(Path(__file__).parents[1] / "fixtures/replies-1.jsonl", "replies.jsonl")
    experiment = collect(
        provider, SUMS, {"protocols": [spoken]}, score="number", request={"max_tokens": 9}
    )
    assert scores(experiment) == {"small": 0.5, "large": 1}
    assert not provider.seen


def test_an_export_has_given_protocols_while_the_server_is_the_same(provider):
    speaks(provider, "messages")
    found = {"target": provider.url, "price": (1, 2)}
    given = found | {"protocols": ["messages"]}
    experiment = rl.collect(INPUTS, {"found": found, "given": given, "moved": given}, score="exact")
    rl.save_router(rl.KNNRouter().fit(experiment), "router", {"moved": "http://other.invalid/v1"})
    routes = yaml.safe_load(Path("router/routerlab.yaml").read_text())["routes"]
    protocols = {name: route.get("protocols") for name, route in routes.items()}
    assert protocols == {"found": None, "given": ["messages"], "moved": None}
