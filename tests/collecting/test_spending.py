"""`collect` keeps to its cap, and pays for no call twice."""

import contextlib
import json
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import routerlab as rl
from tests.collecting.scripted import USAGE, adder, completion, scripted
from tests.collecting.test_collect import MANY, collect, in_a_folder_of_its_own, pair  # noqa: F401
from tests.experiment.checks import scores
from tests.serve.harness import wait_until

PRICES = {"small": (1, 2), "large": (10, 20)}
WEATHER = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"n":1}'}}
TOOLS = {"tools": [{"type": "function", "function": {"name": "weather"}}]}


def spent(server):
    return sum(30e-6 if request["model"] == "small" else 300e-6 for request in server.requests)


@pytest.mark.parametrize("limit", [None, 4000])
@pytest.mark.parametrize("short_at_first", [1, 70])
def test_the_cap_holds_when_many_long_replies_follow_short_ones(limit, short_at_first):
    lock, bill = threading.Lock(), []

    def script(request):
        with lock:
            is_early = sum(model == request["model"] for model, _ in bill) < short_at_first
            tokens = 5 if is_early else 4000
            sent_rate, received_rate = PRICES[request["model"]]
            bill.append((request["model"], (20 * sent_rate + tokens * received_rate) / 1e6))
        threading.Event().wait(0.01)  # lets calls overlap
        return completion("1", usage={"prompt_tokens": 20, "completion_tokens": tokens})

    inputs = [{"input": f"What is {n} plus 1?", "reference": 1} for n in range(400)]
    request = {"max_tokens": limit} if limit else {}
    with scripted(script) as server, contextlib.suppress(rl.RouterlabError):
        collect(server, inputs, max_cost=1, concurrency=64, request=request)
    assert 0.9 < sum(cost for _, cost in bill) <= 1


def test_an_input_that_alone_would_break_the_cap_is_not_sent():
    inputs = [*MANY, {"input": "What is 1 plus 2? " * 50_000, "reference": 3}]
    with scripted() as server, contextlib.suppress(rl.RouterlabError):
        collect(server, inputs, max_cost=0.1)
    assert max(len(str(request)) for request in server.requests) < 1000


def test_two_runs_on_one_file_share_the_cap_and_the_replies():
    with scripted() as server, ThreadPoolExecutor(2) as threads:
        runs = [threads.submit(collect, server, MANY, max_cost=0.01) for _ in range(2)]
        assert len({len(run.result()) for run in runs}) == 1
    assert 0.009 < spent(server) <= 0.01
    assert len({str(request) for request in server.requests}) == len(server.requests)


@pytest.mark.parametrize("usage", [USAGE, None])
def test_a_corrected_price_reaches_the_cap(usage):
    with scripted(lambda request: completion(adder(request), usage=usage)) as server:
        too_high = collect(server, MANY, pair(server, price=(10_000, 20_000)), max_cost=3)
        assert len(too_high) < 60
        assert len(collect(server, MANY, max_cost=0.05)) == 60

        more = [*MANY, *({"input": f"What is {n} plus 2?", "reference": 0} for n in range(9))]
        collect(server, more, pair(server, price=(10_000, 20_000)), max_cost=3)
        assert len(server.requests) == 120


def test_another_model_under_the_same_name_does_not_reprice_earlier_calls():
    with scripted() as server:
        collect(server, MANY)
        with pytest.raises(rl.RouterlabError, match=r"\$0.0198 spent"):
            collect(server, MANY, pair(server, model="other", price=(1, 1)), max_cost=0.01)


def test_failed_calls_that_were_billed_count_towards_the_cap():
    failed = completion("", choices=[{"message": {}, "finish_reason": "error"}])

    def script(request):
        return failed if request["model"] == "large" and len(server.requests) > 20 else "1"

    with scripted(script) as server:
        for _ in range(2):
            collect(server, MANY, max_cost=0.01)
    assert 0.009 < spent(server) <= 0.01


@pytest.mark.parametrize("then", ["exit", "run again"])
def test_stopping_says_that_it_waits_and_a_second_stop_loses_no_call(then):
    release = threading.Event()

    def script(request):
        if len(server.requests) > 10:
            release.wait(120)
        return adder(request)

    with scripted(script) as server:
        run = f"rl.collect({MANY}, {pair(server)}, score='number')"
        code = (
            "import signal, sys, routerlab as rl\n"
            "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
            f"try: {run}\n"
            "except KeyboardInterrupt: print('The prompt is back', file=sys.stderr, flush=True)\n"
            f"{run if then == 'run again' else ''}"
        )
        with Path("log").open("w") as log:
            child = subprocess.Popen([sys.executable, "-c", code], stderr=log)
        try:
            wait_until(lambda: len(server.requests) > 10)
            for said in ("Waiting for the calls under way", "The prompt is back"):
                child.send_signal(signal.SIGINT)
                wait_until(lambda said=said: said in Path("log").read_text())
            if then == "run again":
                wait_until(lambda: "Another collect" in Path("log").read_text())
        finally:
            release.set()
        assert child.wait() == 0
        assert len(collect(server, MANY)) == 60
        assert len(server.requests) == 120


def calling_a_tool(request):
    message = {"role": "assistant", "content": None, "tool_calls": [WEATHER]}
    return completion("", choices=[{"message": message, "finish_reason": "tool_calls"}])


def test_a_tool_call_is_stored_and_scored():
    def is_weather(reply, row):
        return json.loads(reply) == {"name": "weather", "arguments": {"n": 1}}

    with scripted(calling_a_tool) as server:
        for _ in range(2):
            experiment = collect(server, score=is_weather, request=TOOLS)
            assert scores(experiment) == {"small": 1, "large": 1}
            assert experiment.rows["reply"].str.contains("weather").all()
    assert len(server.requests) == 20


def test_refusals_and_filtered_replies_get_a_note():
    refused = {"message": {"content": None, "refusal": "I cannot."}, "finish_reason": "stop"}
    filtered = {"message": {"content": None}, "finish_reason": "content_filter"}

    def script(request):
        return completion("", choices=[refused if request["model"] == "small" else filtered])

    with scripted(script) as server:
        for _ in range(2):
            notes = " ".join(collect(server).notes)
            assert "refusals: 10 of small" in notes and "content filter: 10 of large" in notes


def test_a_format_1_file_resumes_and_only_its_lost_tool_calls_are_asked_again():
    shutil.copy(Path(__file__).parents[1] / "fixtures/replies-1.jsonl", "replies.jsonl")
    with scripted(calling_a_tool) as server:
        experiment = collect(server, request={"max_tokens": 9})
        assert scores(experiment) == {"small": 0.5, "large": 1}
        assert "token limit: 10 of large" in experiment.notes[0]
        assert not server.requests
        with_tools = collect(server, request=TOOLS)
    assert [request["model"] for request in server.requests] == ["large"] * 10
    assert with_tools.rows["reply"].str.contains("weather").sum() == 10
