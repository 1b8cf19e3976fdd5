"""Categories, the rating of the previous stage, and the prompt cache."""

import json

import pytest

from routerlab.config.files import load_config
from routerlab.serve.routing import judging
from tests.kev.tiny import VECTORS
from tests.serve import replies
from tests.serve.harness import CUT, EASY, HARD, record_of, wait_until
from tests.serve.replies import PROTOCOLS, assistant, kev_answer, tool_round, user

NEXT = "Write tests for every branch of the parser module"
HISTORY = [user(EASY), assistant("Lima."), user(NEXT)]
BADLY = {"competence": {"score": 0.4}, "applicable": {"noul": 0.9}}


@pytest.fixture
def categories(start, tmp_path, records, kev, small, spare, large):
    """Starts an endpoint with the categories code and prose. `.edit` changes its file."""

    def categories(code=None, **keys):
        routes = {
            "code": {"target": small.url, "criteria": "Code", "relay": ["code-2"]},
            "code-2": {"target": spare.url},
            "prose": {"target": small.url, "criteria": "Prose", "primary": "prose-top"},
            **{name: {"target": large.url} for name in ("code-top", "prose-top", "default")},
        }
        routes["code"] |= {"primary": "code-top"} | (code or {})
        keys = {"format": 1, "kev_url": kev.url, "records": str(records)} | keys
        keys |= {"default_route": "default", "routes": routes}
        (file := tmp_path / "routerlab.json").write_text(json.dumps(keys))
        kev.replies(kev_answer("code"))
        client = start(load_config(file), file=file)
        client.edit = lambda **changes: file.write_text(json.dumps(keys | changes))
        return client

    return categories


@pytest.fixture
def rate(kev, records):
    """The next turn's route, competence and reason for having none, when kev answers so."""

    def rate(client, answers=BADLY, history=HISTORY, category="code", **keys):
        kev.replies(kev_answer(category, **answers))
        record = record_of(client.ask(history, **keys), records)
        return record["route"], record["competence"], record["unrated"]

    return rate


def test_each_category_has_its_own_groups_and_threshold(categories, kev):
    client = categories(code={"simple_threshold": 0.5})
    for number, (category, simple, route) in enumerate(
        [
            ("code", 0.5, "code"),
            ("code", 0.49, "code-top"),
            ("prose", 0.8, "prose"),
            ("prose", 0.79, "prose-top"),
        ]
    ):
        kev.replies(kev_answer(category, levels=(simple, 0, 1 - simple, 0)))
        assert client.ask(f"{EASY} {number}").went == (route, "kev")


@pytest.mark.parametrize(
    "answers, expected",
    [
        (BADLY, ("code-top", 0.2, None)),
        ({"competence": {"score": 0}, "applicable": {"noul": 0.5}}, ("code-top", 0, None)),
        ({"competence": {"score": 0.98}}, ("code-top", 0.49, None)),
        (BADLY | {"competence": {"score": 1}}, ("code", 0.5, None)),
        (BADLY | {"applicable": {"noul": 0.49}}, ("code", None, "not applicable")),
        ({"applicable": {"noul": 1}}, ("code", None, "no answer")),
        *[
            (BADLY | {"competence": {"score": score}}, ("code", None, "no answer"))
            for score in (None, -1, 2.1, "0", False, float("nan"))
        ],
    ],
)
def test_what_kev_says_of_the_previous_stage(categories, rate, answers, expected):
    client = categories()
    client.ask(EASY)
    assert rate(client, answers) == expected


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_streamed_tool_loop_is_one_stage_and_primary_is_not_sticky(
    categories, rate, kev, protocol
):
    client, history = categories(), [{"role": "system", "content": "secret"}, user(EASY)]
    client.ask(history, protocol, stream=True)
    client.ask(history := history + tool_round(protocol), protocol, stream=True)
    history += [assistant("Lima."), user(NEXT)]
    assert rate(client, history=history, protocol=protocol) == ("code-top", 0.2, None)
    assert kev.seen[-1].body["state"] == {
        "latest_user": NEXT,
        "visible_conversation": [{"user": EASY, "assistant": "Lima.", "tools": ["read"]}],
    }
    assert [len(seen.body["questions"]) for seen in kev.seen] == [2, 4]
    later = [*history, assistant(), user(HARD)]
    assert rate(client, {"competence": {"score": 2}}, later, protocol=protocol) == ("code", 1, None)


def test_kev_is_told_which_tools_failed(categories, kev):
    call, result = tool_round("messages")
    result["content"][0]["is_error"] = True
    categories().ask([user(EASY), call, result, assistant("\ud83d"), user(NEXT)], "messages")
    assert kev.seen[-1].body["state"]["visible_conversation"][0]["tools"] == ["read: failed"]


def test_a_rating_of_another_category_does_not_apply(categories, rate):
    client = categories()
    client.ask(EASY)
    assert rate(client, category="prose") == ("prose", None, "another category")


def test_a_short_complaint_stays_in_its_category_and_is_raised(categories, rate):
    client = categories()
    client.ask(EASY)
    history = [*HISTORY[:2], user("no, wrong")]
    assert rate(client, history=history, category="prose") == ("code-top", 0.2, None)


def test_a_rating_from_another_revision_does_not_apply(categories, rate):
    client = categories()
    first = client.ask(EASY).headers["x-routerlab-revision"]
    client.edit(simple_threshold=0.7)
    wait_until(lambda: client.health()["revision"]["id"] != first)
    assert rate(client) == ("code", None, "another revision")


def test_a_rating_under_another_rubric_does_not_apply(categories, rate, monkeypatch):
    client = categories()
    client.ask(EASY)
    monkeypatch.setattr(judging, "RUBRIC", "reworded")
    assert rate(client) == ("code", None, "another rubric")


def test_a_stage_by_two_models_is_unrated(categories, rate, small):
    client = categories()
    client.ask(EASY)
    small.fails(404)
    assert client.ask([user(EASY), *tool_round("chat")]).went[0] == "code-2"
    assert rate(client) == ("code", None, "several models")


@pytest.mark.parametrize("how", ["refused", "cut", "cut late", "cut in the tool loop"])
def test_a_transport_failure_yields_no_score_and_changes_no_category(
    categories, rate, kev, small, spare, large, how
):
    client, history = categories(), [user(EASY)]
    if how == "cut in the tool loop":
        client.ask(history)
        history += tool_round("chat")
    for upstream in (small, spare, large):
        upstream.fails(503)
    if how != "refused":
        small.streams(*replies.stream("chat", "Li")[: 3 if how == "cut late" else 2], CUT)
    tried = json.loads(client.ask(history, stream=True).headers["x-routerlab-tried"])
    assert tried == ["code", "code-2", "code-top"][: 3 if how == "refused" else 1]
    assert rate(client) == ("code", None, "transport failure")
    assert "competence" not in kev.seen[-1].body["questions"]


@pytest.mark.parametrize("before", ["nothing", "a header", "kev down", "other words"])
def test_without_a_stage_that_kev_chose_nothing_is_rated(categories, rate, kev, before):
    client, session = categories(), {"x-routerlab-session": "s"}
    if before == "kev down":
        kev.fails()
    if before != "nothing":
        selecting = {"x-routerlab-route": "code"} if before == "a header" else {}
        client.ask(HARD if before == "other words" else EASY, headers=session | selecting)
    assert rate(client, headers=session) == ("code", None, "no stage")


def test_kev_that_is_down_yields_no_score(categories, kev, records):
    client = categories()
    client.ask(EASY)
    kev.fails()
    record = record_of(client.ask(HISTORY), records)
    assert (record["source"], record["competence"], record["category"]) == ("fail-open", None, None)


@pytest.mark.parametrize("answer, limit", [("x" * 7000, 6000), ("x" * 900, 500), ("", 6000)])
def test_a_stage_that_kev_cannot_see_whole_is_unrated(categories, rate, kev, answer, limit):
    client = categories(max_state_chars=limit)
    client.ask(EASY)
    history = [user(EASY), assistant(answer), user(NEXT)]
    assert rate(client, history=history) == ("code", None, "partial")
    sketch = {"user": EASY, "assistant": answer[:240]}
    assert kev.seen[-1].body["state"]["visible_conversation"] == [sketch]


def test_kev_in_process_rates_what_its_budget_holds(categories, records):
    own = {"checkpoint": str(VECTORS / "qwen3/checkpoint"), "precision": "float32"}
    client = categories(kev=own, kev_url=None, code={"criteria": None})
    for answer, reasons in (("Lima.", (None, "not applicable")), ("Lima. " * 500, ("partial",))):
        client.ask(first := f"{EASY} {len(answer)}")
        record = record_of(client.ask([user(first), assistant(answer), user(NEXT)]), records)
        assert record["source"] == "kev" and record["unrated"] in reasons


def test_a_side_call_leaves_the_stage_to_be_rated(categories, rate, small):
    client, session = categories(), {"x-routerlab-session": "s"}
    client.ask(EASY, headers=session)
    small.fails(400)
    client.ask("Title?", headers=session | {"x-claude-code-request-class": "auxiliary"})
    assert rate(client, headers=session) == ("code-top", 0.2, None)


DEAR = {"input": 5, "output": 25, "cache_read": 0.5}
CHEAP = {"input": 1, "output": 5, "cache_read": 0.1}


@pytest.mark.parametrize(
    "dear, cheap, read, written, keys, route",
    [
        (DEAR, CHEAP, 100_000, 100, {}, "large"),  # reading it again costs twice what staying does
        (DEAR, CHEAP, 100_000, 4000, {}, "small"),  # long answers make up for that
        (DEAR, CHEAP | {"cache_write": 2}, 100_000, 4000, {}, "large"),
        (DEAR, CHEAP | {"input": 0.4}, 100_000, 100, {}, "small"),
        (DEAR, CHEAP, 100_000, 100, {"prompt_cache_ttl_s": 0}, "small"),
        (DEAR | {"cache_read": None}, CHEAP, 100_000, 100, {}, "small"),
        (DEAR, None, 100_000, 100, {}, "small"),
        (None, CHEAP, 100_000, 100, {}, "small"),
        (CHEAP, DEAR, 100_000, 100, {}, "small"),  # a dearer model was not chosen to save money
    ],
)
def test_a_warm_cache_is_left_only_when_that_pays(serve, dear, cheap, read, written, keys, route):
    client = serve(large={"price": dear}, small={"price": cheap}, **keys)
    history = [{"role": "system", "content": "word" * read}, user(HARD)]
    client.ask(history)
    assert client.ask([*history, assistant("word" * written), user(NEXT)]).went[0] == route
    assert client.metric("events", name="prompt_cache_kept") == (route == "large")


@pytest.mark.parametrize("why", ["rewritten", "stronger"])
def test_a_warm_cache_holds_back_neither_a_new_history_nor_an_upgrade(serve, why):
    relay = ["small"] if why == "stronger" else []
    client = serve(large={"price": DEAR, "relay": relay}, small={"price": CHEAP})
    system, session = {"role": "system", "content": "word" * 9999}, {"x-routerlab-session": "s"}
    client.ask([system, user(HARD)], headers=session)
    earlier = user(HARD if why == "stronger" else "A summary")
    assert (
        client.ask([system, earlier, assistant(), user(NEXT)], headers=session).went[0] == "small"
    )
