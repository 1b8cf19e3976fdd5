import asyncio
import json
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest

import routerlab as rl
from routerlab.collecting.replies_file import RepliesFile
from tests.collecting.scripted import SUMS, USAGE, adder, completion, scripted
from tests.experiment.checks import costs, scores
from tests.real_model import MODEL, real_model  # noqa: F401

INPUTS = pd.DataFrame({"question": SUMS.keys(), "answer": SUMS.values(), "topic": "sums"})
MANY = [{"input": f"What is {n} plus 1?", "reference": n + 1} for n in range(60)]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pair(server, **large):
    return {
        "small": {"target": server.url, "price": (1, 2)},
        "large": {"target": server.url, "price": (10, 20)} | large,
    }


def collect(server, inputs=INPUTS, models=None, **options):
    return rl.collect(inputs, models or pair(server), **{"score": "number"} | options)


def test_every_model_answers_every_input():
    with scripted() as server:
        models = pair(server, model="large-v2", request={"seed": 1})
        experiment = collect(server, models=models, request={"max_tokens": 9})
    assert scores(experiment) == {"small": 0.5, "large": 1}
    assert costs(experiment) == pytest.approx({"small": 30e-6, "large": 300e-6})
    row = experiment.to_frame().iloc[0]
    assert (row["reply"], row["topic"], row["input_tokens"]) == ("10", "sums", 20)
    assert row["latency"] > 0
    messages = [{"role": "user", "content": "What is 0 plus 10?"}]
    assert {
        "model": "large-v2",
        "max_tokens": 9,
        "seed": 1,
        "messages": messages,
    } in server.requests
    assert costs(experiment.reprice({"small": (2, 4)}))["small"] == pytest.approx(60e-6)


def test_a_name_with_a_providers_prefix_is_the_id_at_a_gateway():
    names = {"ollama/llama3", "openai:gpt-4o"}
    with scripted() as server:
        collect(server, models={name: {"target": server.url, "price": 0} for name in names})
    assert {request["model"] for request in server.requests} == names


def test_chat_messages_are_sent_whole_and_scored_by_a_function():
    chats = [[{"role": "system", "content": "Add."}, {"role": "user", "content": q}] for q in SUMS]
    with scripted() as server:
        experiment = collect(server, chats, score=lambda reply, row: reply == SUMS[row["input"]])
    assert scores(experiment) == {"small": 0.5, "large": 1}
    assert all(request["messages"] in chats for request in server.requests)


def test_inputs_from_a_file_inside_an_event_loop():
    async def cell():
        return collect(server, "inputs.csv")

    INPUTS.to_csv("inputs.csv", sep=";")
    with scripted() as server:
        assert scores(asyncio.run(cell())) == {"small": 0.5, "large": 1}


def test_calls_run_side_by_side_and_a_local_server_gets_one_model_at_a_time():
    lock, three, under_way, seen = threading.Lock(), threading.Event(), [], []

    def script(request):
        with lock:
            under_way.append(request["model"])
            seen.append(list(under_way))
        if len(under_way) == 3:
            three.set()
        assert len(seen) <= 2 or three.wait(60)
        with lock:
            under_way.remove(request["model"])
        return adder(request)

    with scripted(script) as server:
        collect(server, MANY, concurrency=4)
    assert 3 <= max(map(len, seen)) <= 4
    assert all(len(set(models)) == 1 for models in seen)


def test_only_what_is_new_is_paid_for():
    with scripted() as server:
        first = collect(server)
    with scripted() as server:
        assert collect(server, score="exact").to_frame().equals(first.to_frame())
        assert not server.requests
        collect(server, models=pair(server) | {"new": {"target": server.url, "price": 0}})
        assert [request["model"] for request in server.requests] == ["new"] * 10
        collect(server, models=pair(server, request={"temperature": 1}))
        assert [request["model"] for request in server.requests[10:]] == ["large"] * 10


def test_an_interrupt_keeps_the_calls_under_way():
    def script(request):
        if len(server.requests) >= 30 and once.acquire(blocking=False):
            child.send_signal(signal.SIGINT)
        return adder(request)

    once = threading.Lock()
    with scripted(script) as server:
        code = (
            "import signal, routerlab as rl\n"
            "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
            f"rl.collect({MANY}, {pair(server)}, score='number')"
        )
        child = subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True)
        assert "KeyboardInterrupt" in child.communicate()[1]
        assert len(server.requests) < 120
        assert len(collect(server, MANY)) == 60
        assert len(server.requests) == 120


def test_a_line_that_a_crash_cut_short_is_asked_for_again(tmp_path):
    file = tmp_path / "replies.jsonl"
    with scripted() as server:
        collect(server)
        file.write_bytes(file.read_bytes()[:-30])
        for _ in range(2):
            assert len(collect(server)) == 10
            assert len(server.requests) == 21
    assert file.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("content", "said"), [("my notes\n", "left alone"), ('{"routerlab_replies": 2}\n', "format 2")]
)
def test_another_file_is_not_written_to(content, said, tmp_path):
    (tmp_path / "replies.jsonl").write_text(content)
    with scripted() as server, pytest.raises(rl.RouterlabError, match=said):
        collect(server)
    assert (tmp_path / "replies.jsonl").read_text() == content


def test_the_cap_holds_across_runs_and_leaves_complete_inputs():
    def spent():
        return sum(30e-6 if request["model"] == "small" else 300e-6 for request in server.requests)

    with scripted() as server:
        for _ in range(2):
            experiment = collect(server, MANY, max_cost=0.01)
            assert 0.009 < spent() <= 0.01
        assert 24 <= len(experiment) <= 30
        assert "stopped at max_cost=0.01" in experiment.notes[0]
        assert len(collect(server, MANY)) == 60
        assert len(server.requests) == 120


def test_a_cap_that_leaves_too_few_inputs_says_so():
    with scripted() as server, pytest.raises(rl.RouterlabError, match="Raise max_cost"):
        collect(server, max_cost=0)
    assert not server.requests


def test_a_busy_server_is_retried():
    with scripted(lambda request: 429 if len(server.requests) <= 2 else adder(request)) as server:
        assert collect(server).left_out == 0
    assert len(server.requests) == 22


@pytest.mark.parametrize("failure", [400, 500, {"error": "overloaded"}])
def test_a_failed_call_is_missing_and_is_tried_again_next_time(failure):
    def script(request):
        return (
            failure if request["model"] == "large" and "is 3 " in str(request) else adder(request)
        )

    with scripted(script) as server:
        assert collect(server).missing == {"large": 1}
        failed = collect(server, errors="fail")
        assert (scores(failed)["large"], costs(failed)["large"]) == (0.9, pytest.approx(300e-6))
    with scripted() as server:
        assert collect(server).missing == {}
        assert len(server.requests) == 1


# A 404 that names no model may be for the path, so each protocol is tried once.
@pytest.mark.parametrize(("status", "most"), [(401, 1), (404, 3), (400, 8)])
def test_a_model_that_never_answers_stops_the_run_without_showing_its_key(
    status, most, monkeypatch
):
    monkeypatch.setenv("LARGE_KEY", "sk-secret")
    with (
        scripted(lambda request: status if request["model"] == "large" else "1") as server,
        pytest.raises(rl.RouterlabError, match=f"'large' at .* does not answer.*{status}") as error,
    ):
        collect(server, MANY, pair(server, api_key_env="LARGE_KEY"))
    assert "Bearer ***" in str(error.value)
    assert sum(request["model"] == "large" for request in server.requests) == most


def test_a_key_goes_only_to_its_own_model(monkeypatch, tmp_path):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: for-openai\nauthorization: for-openai")
    monkeypatch.setenv("LARGE_KEY", "for-large")
    with scripted() as server:
        collect(server, models=pair(server, api_key_env="LARGE_KEY"), concurrency=1)
    for request, headers in zip(server.requests, server.headers, strict=True):
        assert "for-openai" not in str(headers)
        assert ("for-large" in str(headers)) == (request["model"] == "large")
    assert "for-large" not in (tmp_path / "replies.jsonl").read_text()


def test_costs_that_are_reported_or_have_no_tokens_behind_them():
    def script(request):
        usage = USAGE | {"cost": 0.25} if request["model"] == "large" else None
        return completion("four", usage=usage)

    with scripted(script) as server:
        experiment = collect(server, models=pair(server, price="gpt-4o"))
    assert costs(experiment) == pytest.approx({"small": 6.5e-6, "large": 0.25})
    assert experiment.notes == (
        "Costs are estimated from text lengths and given prices for small.",
    )


def test_reasoning_that_is_counted_only_in_the_total_is_paid_for():
    with scripted(lambda request: completion("1", usage=USAGE | {"total_tokens": 120})) as server:
        assert costs(collect(server))["small"] == pytest.approx(220e-6)


def test_replies_that_were_cut_off_are_counted():
    cut = {"choices": [{"message": {"content": None}, "finish_reason": "length"}]}
    with scripted(lambda r: completion("", **cut) if r["model"] == "large" else "1") as server:
        assert "token limit: 10 of large" in collect(server).notes[0]


def test_a_router_takes_part_without_a_call():
    class Router:
        def predict(self, texts):
            return ["large" if int(text.split()[2]) % 2 else "small" for text in texts]

    with scripted() as server:
        experiment = collect(server, models=pair(server) | {"router": Router()})
        assert len(server.requests) == 20
        with pytest.raises(rl.RouterlabError, match="chooses 'large'"):
            collect(
                server,
                models=dict.fromkeys(["small", "other"], pair(server)["small"])
                | {"router": Router()},
            )
    assert experiment.models == ("small", "large")
    assert scores(rl.load_experiment(experiment.to_frame())) == scores(experiment)
    assert (scores(experiment)["router"], costs(experiment)["router"]) == (1, pytest.approx(165e-6))
    assert costs(experiment.reprice({"large": 0}))["router"] == pytest.approx(15e-6)


def test_a_fault_in_the_score_function_loses_no_reply():
    with scripted() as server:
        with pytest.raises(ZeroDivisionError):
            collect(server, score=lambda reply, row: 1 / 0)
        with pytest.raises(rl.RouterlabError, match="returned 5"):
            collect(server, score=lambda reply, row: 5)
        unrated = collect(server, score=lambda reply, row: None if reply == "10" else 1)
    assert (unrated.left_out, len(server.requests)) == (1, 20)


@pytest.mark.parametrize(
    ("large", "options", "said"),
    [
        ({"target": "localhost:11434"}, {}, "base URL"),
        ({"api_key": "sk-1"}, {}, "api_key_env"),
        ({"api_key_env": "NOT_SET"}, {}, "NOT_SET holds no key"),
        ({"api_key_env": "sk-pasted"}, {}, "not the secret itself$"),
        ({"api_key_env": "gsk_pasted"}, {}, "^The variable that"),
        ({"price": 3}, {}, "per call or per million"),
        ({}, {"request": {"stream": True}}, "'stream'"),
        ({}, {"request": {"seed": object()}}, "cannot be sent"),
        ({"request": "short"}, {}, "cannot be sent"),
        ({}, {"score": "fuzzy"}, "one of"),
        ({}, {"inputs": list(SUMS)}, "'reference'"),
        ({}, {"inputs": INPUTS.assign(answer="four")}, "needs a number"),
        ({}, {"inputs": INPUTS.assign(id=1)}, "names several inputs"),
        ({}, {"inputs": INPUTS[:7]}, "8 distinct inputs"),
        ({}, {"concurrency": 0}, "concurrency"),
        ({}, {"concurrency": 1.5}, r"concurrency is 1\.5\. Give a whole number"),
        ({}, {"max_cost": None}, "max_cost"),
        ({}, {"max_cost": "5"}, r"max_cost is '5'\. Give an amount"),
        ({}, {"max_cost": float("nan")}, "max_cost is nan"),
        ({}, {"file": os.curdir}, "cannot be kept"),
    ],
)
def test_a_mistake_is_caught_before_any_call(large, options, said):
    with scripted() as server, pytest.raises(rl.RouterlabError, match=said):
        collect(server, models=pair(server, **large), **options)
    assert not server.requests


def test_a_stored_reply_that_ends_in_half_an_emoji_still_counts_as_paid(tmp_path):
    with scripted() as server:
        collect(server)
    path = tmp_path / "replies.jsonl"
    path.write_text(path.read_text().replace('"999"', r'"999 \ud83d"'))
    assert r"\ud83d" in path.read_text()
    replies = RepliesFile(path)
    replies.close()
    assert len(replies.answers) == len(server.requests) == 20


def test_a_model_needs_a_price():
    with scripted() as server, pytest.raises(rl.RouterlabError, match="No list price"):
        collect(server, models=dict.fromkeys(["gpt-4o", "gpt-4o-mini"], server.url))


def test_a_blind_panel():
    def script(request):
        if not request["model"].startswith("judge"):
            return adder(request)
        material = json.loads(request["messages"][1]["content"])
        if "is 4 " in str(material) or (request["model"] == "judge-b" and "is 2 " in str(material)):
            return "Rating: 5 would be too kind, I think"
        right = material["reply"] == material["reference"]
        return f"Rating: {1 if not right else 5 if request['model'] == 'judge-a' else 3}"

    with scripted(script) as server:
        panel = {name: {"target": server.url, "price": (1, 1)} for name in ("judge-a", "judge-b")}
        for _ in range(2):
            experiment = collect(server, score=rl.Judge("Is the {sum} right?", panel))
    score = experiment.rows.set_index(["reference", "model"])["score"]
    assert score[[("10", "large"), ("14", "large"), ("12", "small")]].tolist() == [0.75, 1, 0]
    assert score["18"].isna().all()
    assert "2 from judge-a, 4 from judge-b" in experiment.notes[0]
    assert costs(experiment)["small"] == pytest.approx(30e-6)
    asked = [str(r["messages"]) for r in server.requests if r["model"].startswith("judge")]
    assert len(asked) == 30  # equal replies are rated once
    assert all("{sum}" in text and "small" not in text and "large" not in text for text in asked)


def judged_by(server):
    return rl.Judge("Right?", {"judge": {"target": server.url, "price": (5, 5)}})


@pytest.mark.parametrize("judged", [False, True])
def test_calls_that_the_cap_stopped_are_not_missing_and_few_are_wasted(judged):
    with scripted(lambda r: "Rating: 5" if r["model"] == "judge" else adder(r)) as server:
        score = judged_by(server) if judged else "number"
        experiment = collect(server, MANY, score=score, max_cost=0.007, concurrency=64)
    assert (experiment.left_out, experiment.missing) == (0, {})
    assert f"the {60 - len(experiment)} inputs that it did not finish" in experiment.notes[0]
    assert sum(r["model"] != "judge" for r in server.requests) <= 2 * (len(experiment) + 1)
    assert len(experiment) >= (13 if judged else 21)


def test_a_judge_that_is_never_readable_is_given_up_and_quoted():
    with (
        scripted(lambda r: "Splendid" if r["model"] == "judge" else adder(r)) as server,
        pytest.raises(rl.RouterlabError, match=r"'judge' gave no rating.*'Splendid'"),
    ):
        collect(server, MANY, score=judged_by(server))
    assert sum(request["model"] == "judge" for request in server.requests) <= 18


def test_reasoning_is_kept_and_not_scored():
    def script(request):
        return "<think>hmm</think>\n\n" + ("4" if request["model"] == "judge" else adder(request))

    with scripted(script) as server:
        experiment = collect(server, score="exact")
        assert scores(collect(server, score=judged_by(server)))["large"] == 0.75
    assert scores(experiment) == {"small": 0.5, "large": 1}
    assert experiment.rows["reply"].str.startswith("<think>").all()
    assert "hmm" not in str(server.requests)


def test_a_system_column_is_sent_and_tells_inputs_apart():
    inputs = pd.concat(INPUTS.assign(system_prompt=text) for text in ("Add.", "Sum.", None))
    with scripted() as server:
        assert len(collect(server, inputs)) == 30
    sent = [str(request["messages"][:-1]) for request in server.requests]
    assert sent.count("[{'role': 'system', 'content': 'Add.'}]") == sent.count("[]") == 20


def test_numpy_values_are_arguments_like_any_other():
    with scripted() as server:
        models = pair(server, price=np.array([10, 20]))
        collect(server, models=models, request={"max_tokens": np.int64(5)}, concurrency=np.int64(2))
        collect(server, request={"max_tokens": 5})
    assert [request["max_tokens"] for request in server.requests] == [5] * 20


def test_a_real_model(real_model):  # noqa: F811
    capitals = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Spain": "Madrid"}
    capitals |= {"Germany": "Berlin", "Egypt": "Cairo", "Russia": "Moscow", "China": "Beijing"}
    inputs = [{"input": f"What is the capital of {c}?", "answer": a} for c, a in capitals.items()]
    models = {
        name: {"target": real_model, "model": MODEL, "price": (1, 5), "request": {"max_tokens": n}}
        for name, n in (("curt", 1), ("full", 9))
    }
    experiment = rl.collect(
        inputs, models, score="contains", request={"temperature": 0}, concurrency=2
    )
    assert experiment.models == ("curt", "full")
    assert scores(experiment)["curt"] < 0.5 < scores(experiment)["full"]
    assert set(experiment.rows.query("model == 'curt'")["output_tokens"]) == {1}
