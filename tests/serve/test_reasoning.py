"""Reasoning in a history does not stop routing, and never reaches a vendor that would refuse it."""

import pytest

from tests.serve.harness import EASY, HARD
from tests.serve.replies import assistant, tool_round, user, whole

SESSION = {"x-routerlab-session": "one"}
CLAUDE = {"model": "claude-opus-4-6"}
TOOLS = [{"name": "read", "input_schema": {"type": "object"}}]


def reply_with(protocol, signature):
    """An assistant's turn that holds reasoning with this signature."""
    if protocol == "messages":
        thinking = {"type": "thinking", "thinking": "Hm.", "signature": signature}
        return [assistant([thinking, {"type": "text", "text": "Done."}])]
    reasoning = {"type": "reasoning", "summary": [], "encrypted_content": signature}
    return [reasoning, {"type": "message", "id": f"msg_{len(signature)}", **assistant()}]


def signatures(upstream):
    raw = upstream.seen[-1].raw.decode()
    return [each for each in ("by-small", "by-large", "by-large-again") if f'"{each}"' in raw]


@pytest.mark.parametrize("headers", [SESSION, {}], ids=["session", "no session"])
@pytest.mark.parametrize("protocol", ["messages", "responses"])
def test_each_vendor_gets_only_its_own_reasoning(serve, small, large, protocol, headers):
    client, keys = serve(large=CLAUDE), {"store": False} if protocol == "responses" else {}
    history = [user(EASY)]
    for signature, words, route, sent in [
        (None, None, small, []),
        ("by-small", HARD, large, []),
        ("by-large", f"{HARD} And why?", large, ["by-large"]),
        ("by-large-again", f"{HARD} And how?", large, ["by-large", "by-large-again"]),
    ]:
        if signature:
            history += [*reply_with(protocol, signature), user(words)]
        route.replies(whole(protocol, "Done."))
        assert client.ask(history, protocol, headers, **keys).went[0] == route.name
        assert signatures(route) == sent


def test_a_history_rewound_to_before_a_change_of_vendor_is_still_foreign(serve, large):
    client = serve(large=CLAUDE)
    first = [user(EASY), *reply_with("messages", "by-small")]
    second = [*first, user(f"{EASY} Again?"), *reply_with("messages", "by-small-again")]
    for history in ([user(EASY)], second[:3], [*second, user(HARD)], [*first, user(HARD)]):
        client.ask(history, "messages", SESSION, tools=TOOLS)
    assert len(large.seen) == 2 and b"by-small" not in large.seen[1].raw


def test_the_header_moves_a_new_task_but_not_a_tool_loop(serve):
    client, to_large = serve(), SESSION | {"x-routerlab-route": "large"}
    client.ask(EASY, "messages", SESSION)
    call, result = tool_round("messages")
    call["content"].insert(0, {"type": "thinking", "thinking": "Hm.", "signature": "by-small"})
    loop = [user(EASY), call, result]
    assert client.ask(loop, "messages", to_large).went == ("small", "cache")
    assert client.ask([*loop, assistant(), user(EASY)], "messages", to_large).went[0] == "large"


def test_a_loop_that_is_relayed_to_claude_goes_on_without_thinking(serve, small, large):
    client = serve(small={"relay": ["large"]}, large=CLAUDE)
    thinking = {"type": "enabled", "budget_tokens": 1024}
    clearing = {"edits": [{"type": "clear_thinking_20251015"}]}
    client.ask(EASY, "messages", SESSION)
    small.fails()
    call, result = tool_round("messages")
    call["content"].insert(0, {"type": "thinking", "thinking": "Hm.", "signature": "by-small"})
    keys = {"thinking": thinking, "context_management": clearing}
    assert client.ask([user(EASY), call, result], "messages", SESSION, **keys).status == 200
    assert b"thinking" not in large.seen[0].raw


def test_after_a_restart_reasoning_of_unknown_origin_goes_only_to_claude(serve, small, large):
    client = serve(large=CLAUDE)
    for words in (EASY, HARD):
        client.ask([user("Hello"), *reply_with("messages", "by-large"), user(words)], "messages")
    assert (signatures(small), signatures(large)) == ([], ["by-large"])


@pytest.mark.parametrize(
    "keys",
    [{"conversation": "conv_1"}, {"conversation": {"id": "conv_1"}}],
    ids=["id", "object"],
)
def test_a_stored_conversation_stays_on_the_route_that_first_served_it(serve, small, keys):
    client = serve(small={"relay": ["large"]})
    assert client.ask(EASY, "responses", {"x-routerlab-route": "small"}, **keys).status == 200
    small.fails(503)
    reply = client.ask(HARD, "responses", **keys)
    assert (reply.status, reply.went) == (503, ("small", "cache"))
    assert client.ask(EASY, "responses", conversation="conv_2").went == ("large", "default")


def test_an_item_reference_goes_to_the_route_that_issued_the_item(serve):
    client = serve()
    item = client.ask(EASY, "responses").json()["output"][0]
    history = [{"type": "item_reference", "id": item["id"]}, user(HARD)]
    assert client.ask(history, "responses").went == ("small", "cache")


def test_a_chat_loop_that_is_relayed_to_deepseek_has_reasoning_beside_its_calls(
    serve, small, large
):
    client = serve(large=CLAUDE | {"relay": ["small"]}, small={"model": "deepseek-reasoner"})
    large.fails()
    assert client.ask([user(HARD), *tool_round("chat")]).went[0] == "small"
    assert small.seen[0].body["messages"][1]["reasoning_content"] == " "
    assert b"reasoning_content" not in large.seen[0].raw
