"""A changed config or a new export, picked up while serving."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import routerlab as rl
from routerlab.config.files import load_config
from tests import samples
from tests.serve import replies
from tests.serve.harness import EASY, record_of, rows, wait_until
from tests.serve.replies import kev_answer, tool_round, user


@pytest.fixture
def file(tmp_path):
    return tmp_path / "routerlab.yaml"


@pytest.fixture
def write(file, small, spare):
    def write(model="one", **keys):
        first = {"target": small.url, "model": model, "relay": ["b"]}
        routes = {"a": first, "b": {"target": spare.url, "model": model}}
        usual = {"format": 1, "default_route": "a", "records": "records.sqlite", "routes": routes}
        file.write_text(json.dumps(usual | keys))

    write()
    return write


def changed(client, change):
    before = client.health()["revision"]
    change()
    return wait_until(lambda: (after := client.health()["revision"]) != before and after)


def test_a_request_in_flight_keeps_its_revision(start, file, write, records, small, spare):
    client = start(load_config(file), file=file)
    small.streams(go := threading.Event(), replies.event(replies.error("chat")))
    with ThreadPoolExecutor() as threads:
        early = threads.submit(client.ask, stream=True)
        wait_until(lambda: small.seen)
        new = changed(client, lambda: write("two", default_route="b"))["id"]
        late = client.ask()
        go.set()
    assert [seen.body["model"] for seen in spare.seen] == ["two", "one"]
    assert record_of(early.result(), records)["revision"] != new
    assert record_of(late, records)["revision"] == new == rows(records, "revisions", 2)[1]["id"]


def test_bad_edits_are_refused_and_the_old_revision_goes_on(start, file, write):
    client = start(load_config(file), file=file)
    first = client.health()["revision"]["id"]
    for edit, message in [
        (lambda: file.write_text("routes: ["), "not valid YAML"),
        (lambda: file.write_text(""), "format cannot change"),
        (lambda: write(default_route="c"), "default_route"),
        (lambda: write(router="missing"), "missing or damaged"),
        (lambda: write(auth_token_env="TOKEN"), "auth_token_env cannot change"),
        (lambda: write(routes={"a": {"target": "$UNSET_URL"}}), "routes.a has no URL"),
        (file.unlink, "cannot be read"),
    ]:
        revision = changed(client, edit)
        assert revision["id"] == first and message in revision["problem"]
        assert client.ask().route["model"] == "one"
    assert changed(client, write) == {"id": first, "problem": None}


def test_a_tool_loop_goes_on_unless_its_route_is_gone(start, file, write, kev, large):
    write(kev_url=kev.url)
    kev.replies(kev_answer("b"))
    client, looped = start(load_config(file), file=file), [user(EASY), *tool_round("chat")]
    conversation = client.ask().conversation
    kev.replies(kev_answer("a"))
    changed(client, lambda: write("two", kev_url=kev.url))
    assert client.ask(looped).went == ("b", "cache")
    changed(client, lambda: write(kev_url=kev.url, routes={"a": {"target": large.url}}))
    reply = client.ask(looped)
    assert (reply.went, reply.conversation) == (("a", "kev"), conversation)


def test_recording_prompts_can_be_turned_off_while_serving(start, file, write, records):
    write(records={"path": "records.sqlite", "prompts": True})
    client = start(load_config(file), file=file)
    assert record_of(client.ask(), records)["prompt"] == EASY
    changed(client, write)
    assert record_of(client.ask(), records)["prompt"] is None


def test_a_new_export_decides_even_a_repeated_request(start, file, small, large):
    router = rl.KNNRouter(k=5, cost_weight=0.1).fit(rl.load_experiment(samples.two_topics(20)))
    rl.save_router(router, file.parent, {"small": small.url, "large": large.url})
    client = start(load_config(file), file=file)
    assert client.ask(samples.HARD).went == ("large", "router")
    changed(client, lambda: rl.save_router(router.at(cost_weight=50), file.parent))
    assert client.ask(samples.HARD).went == ("small", "router")
