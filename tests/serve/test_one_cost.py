"""`collect` and the endpoint agree on what a reply cost, and on whether it failed."""

import pytest

import routerlab as rl
from tests.case_files import case
from tests.collecting.scripted import SUMS, completion, scripted
from tests.experiment.checks import costs, scores
from tests.serve.harness import rows
from tests.serve.replies import event

PRICE = {"input": 1, "output": 4, "cache_read": 0.1, "cache_write": 1.25}
COUNTS = {"prompt_tokens": 10_000, "completion_tokens": 100}
INPUTS = [{"input": question, "reference": "Paris"} for question in SUMS]


def using(**usage):
    return completion("x", usage=COUNTS | usage)


def collected(server, price, tmp_path, inputs=INPUTS, score="exact", **options):
    models = {name: {"target": server.url, "price": price} for name in ("a", "b")}
    return rl.collect(inputs, models, score=score, file=tmp_path / "replies.jsonl", **options)


@pytest.mark.parametrize(
    ("reply", "price", "cost"),
    [
        (case("byok-cost-zero/reply"), "openai/gpt-4o", 0.026),
        (case("cache-write-tokens/gateway"), PRICE, 0.01265),
        (case("cache-write-tokens/nested"), PRICE, 0.01265),
        (case("endpoint-reasoning-in-total/reply"), (1, 4), 0.0224),
        (case("flat-cache-hits/hit-tokens"), PRICE, 0.0023),
        (using(prompt_tokens="10000", completion_tokens="100"), PRICE, 0.0104),
        (using(cost="0.5"), "gpt-4o", 0.5),
        (using(cost=0), "gpt-4o", 0.026),
        (using(cost_in_usd_ticks=37_756_000), "gpt-4o", 0.0037756),
        (using(cache_creation={"ephemeral_1h_input_tokens": 9000}), PRICE, 0.0194),
        (using(prompt_tokens=300_000), "claude-sonnet-4-5", 0.3 * 6 + 0.0001 * 22.5),
        (completion("x", usage=None), {"call": 0.01}, 0.01),
    ],
)
def test_one_reply_has_one_cost(serve, small, records, tmp_path, reply, price, cost):
    with scripted(lambda request: reply) as server:
        for _ in ("called", "read from the file"):
            experiment = collected(server, price, tmp_path, max_cost=100)
            assert costs(experiment)["a"] == pytest.approx(cost)

    client = serve(small={"price": price})
    small.replies(reply)
    client.ask()
    small.streams(event(reply), b"data: [DONE]\n\n")
    client.ask(stream=True)
    rows(records, "attempts", 2)
    assert rl.load_records(records).attempts["cost"].tolist() == pytest.approx([cost, cost])


def test_the_users_own_key_at_a_gateway_counts_towards_the_cap(tmp_path):
    inputs = [{"input": f"Question {n}", "reference": "x"} for n in range(50)]
    with scripted(lambda request: case("byok-cost-zero/reply")) as server:
        collected(server, "openai/gpt-4o", tmp_path, inputs, max_cost=0.5)
    assert len(server.requests) == 19


def test_a_bill_that_is_far_from_the_given_price_is_noted(tmp_path):
    with scripted(lambda request: using(cost=0.05)) as server:
        experiment = collected(server, (1, 4), tmp_path)
    assert costs(experiment)["a"] == pytest.approx(0.0104)
    assert "a was billed $0.5, and the price that you gave makes it $0.104" in experiment.notes[0]


@pytest.mark.parametrize(
    "failed",
    [
        case("finish-reason-error/reply"),
        completion("", choices=[{"error": {"message": "Provider is down", "code": 502}}]),
        completion("", choices=[{"message": {}, "finish_reason": "insufficient_system_resource"}]),
        completion("", choices=None, base_resp={"status_code": 1002, "status_msg": "Busy"}),
        completion("", choices=[]),
    ],
)
def test_an_error_under_status_200_is_a_failed_call(serve, small, records, tmp_path, failed):
    def script(request):
        return failed if request["model"] == "a" and "is 3 " in str(request) else "Paris"

    with scripted(script) as server:
        experiment = collected(server, PRICE, tmp_path)
    assert experiment.missing == {"a": 1} and "Failed calls" in experiment.notes[0]

    small.replies(failed)
    assert serve(small={"primary": "large", "price": PRICE}).ask().went[0] == "large"
    first, _ = rows(records, "attempts", 2)
    assert first["failure"] and first["estimated_cost"] > 0


@pytest.mark.parametrize("given", case("harmony-reasoning/replies"))
def test_only_the_final_channel_is_scored(tmp_path, given):
    with scripted(lambda request: given["reply"]) as server:
        experiment = collected(server, PRICE, tmp_path, score=given["score"])
    assert scores(experiment)["a"] == given["right"]
