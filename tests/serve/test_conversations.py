"""Faults 19 to 31 of routing proxies, and the rest of knowing what a request is."""

import json

import pytest

from routerlab.serve.conversations import store
from routerlab.serve.routing.state import Choice
from tests.case_files import case
from tests.serve import replies
from tests.serve.harness import EASY, HARD
from tests.serve.replies import PROTOCOLS, assistant, event, tool_round, user

every_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
SESSION = {"x-claude-code-session-id": "s1"}
TOOLS = [{"name": "read", "input_schema": {"type": "image"}}]
THOUGHT = assistant([{"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}])


def text(words, **keys):
    return {"type": "text", "text": words, **keys}


def talk(*turns):
    return [message for words in turns for message in (user(words), assistant())][:-1]


def test_19_a_history_that_outgrows_the_window_moves_despite_its_pin(serve, large):
    client = serve(small={"max_context_tokens": 1000}, large={"max_context_tokens": 5000})
    assert client.ask(EASY, max_tokens=900).went == ("small", "router")
    assert client.ask(EASY, max_tokens=1000).went == ("large", "overflow")
    history = [user(EASY), assistant("word " * 2000), user("continue")]
    assert client.ask(history).went == ("large", "overflow")
    assert client.health()["stats"]["overflow_rerouted"] == 2


def test_19_when_nothing_fits_the_provider_has_the_last_word(serve, small):
    small.fails(400, "maximum context length is 10")
    window = {"max_context_tokens": 10}
    reply = serve(small=window, spare=window, large=window).ask(EASY * 9)
    assert (reply.status, reply.json()["error"]["message"]) == (400, "maximum context length is 10")


@every_protocol
def test_20_an_image_anywhere_moves_despite_the_pin(serve, protocol):
    client = serve(small={"multimodal": False}, spare={"multimodal": True})
    picture, looped = replies.image(protocol), [user(EASY), *tool_round(protocol)]
    assert client.ask(looped, protocol, SESSION, tools=TOOLS).went == ("small", "router")
    in_result = {
        "chat": {"role": "tool", "content": [picture]},
        "messages": user([{"type": "tool_result", "content": [picture]}]),
        "responses": {"type": "function_call_output", "output": [picture]},
    }
    for history in ([*looped, in_result[protocol]], [user([picture]), *talk(EASY)]):
        assert client.ask(history, protocol, SESSION, tools=TOOLS).went == ("spare", "image")


def test_21_between_claude_models_a_new_task_is_decided_and_keeps_its_thinking(serve, large):
    client = serve(small={"model": "claude-haiku-4-5"}, large={"model": "claude-opus-4-6"})
    assert client.ask(EASY, "messages", SESSION).went == ("small", "router")
    history = [user(EASY), THOUGHT, user(HARD)]
    assert client.ask(history, "messages", SESSION).went == ("large", "router")
    assert large.seen[0].body["messages"] == history


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("handle", ["id", "sealed"])
def test_22_state_held_by_a_provider_goes_nowhere_else(serve, small, large, streamed, handle):
    sealed = {"type": "reasoning", "encrypted_content": "gAAA"}
    small.replies(replies.whole("responses", "a") | {"output": [sealed]})
    if streamed:
        first, *rest = replies.stream("responses", "a")
        small.streams(first, event({"type": "response.output_item.done", "item": sealed}), *rest)
    client = serve(small={"relay": ["large"], "multimodal": False})
    client.ask(EASY, "responses", stream=streamed)

    small.fails(503)
    later = [user([text(HARD), replies.image("responses")])]
    history, keys = [sealed, *later], {}
    if handle == "id":
        history, keys = later, {"previous_response_id": "resp_a"}
    reply = client.ask(history, "responses", {"x-routerlab-route": "large"}, **keys)
    assert (reply.status, reply.went, large.seen) == (503, ("small", "cache"), [])
    stranger = client.ask(history, "responses", {"authorization": "Bearer other"}, **keys)
    assert stranger.went == ("large", "router")


def test_23_conversations_that_open_alike_stay_apart(serve):
    client, prefix = serve(decide="conversation"), "Read this. " * 2000
    for headers in ({"x-api-key": "a"}, {"x-api-key": "b"}, {"x-api-key": "b"} | SESSION):
        assert client.ask(headers=headers).went == ("small", "router")
        assert client.ask(headers=headers).went == ("small", "cache")
    assert client.ask(prefix + EASY).went == ("small", "router")
    assert client.ask(prefix + HARD).went == ("large", "router")


def test_23_even_with_one_key_and_no_session(serve):
    client, one, other = serve(), talk("Hello", HARD), talk("Hello", EASY)
    for history in (talk("Hello"), one, other):
        client.ask(history)
    assert client.ask(one + tool_round("chat")).went == ("large", "cache")
    assert client.ask(other + tool_round("chat")).went == ("small", "cache")


@pytest.mark.parametrize(
    "parent, child",
    [
        (SESSION, SESSION | {"x-claude-code-agent-id": "a"}),
        ({"session-id": "s", "thread-id": "s"}, {"session-id": "s", "thread-id": "t"}),
        ({"session_id": "s"}, {"session_id": "s", "thread_id": "t"}),
        ({"x-session-affinity": "s"}, {"x-session-affinity": "t", "x-parent-session-id": "s"}),
        ({"x-hermes-session-id": "s"}, {"x-hermes-session-id": "t"}),
    ],
)
def test_24_a_sub_agent_has_a_pin_of_its_own(serve, parent, child):
    client = serve(decide="conversation")
    assert client.ask(HARD, headers=parent).went == ("large", "router")
    assert client.ask(EASY, headers=child).went == ("small", "router")
    assert client.ask(tool_round("chat"), headers=parent).went == ("large", "cache")
    assert client.ask(tool_round("chat"), headers=child).went == ("small", "cache")


@pytest.mark.parametrize("user_id", ['{"session_id": "s"}', "user_1_account__session_s"])
def test_a_session_may_be_named_in_the_body(serve, user_id):
    client, metadata = serve(), {"user_id": user_id}
    client.ask(EASY, "messages", metadata=metadata)
    assert client.ask(tool_round("messages"), "messages", metadata=metadata).went[1] == "cache"


def test_25_a_moving_cache_marker_is_the_same_conversation(serve):
    client, marker = serve(decide="conversation"), {"cache_control": {"type": "ephemeral"}}
    client.ask([user([text(HARD, **marker)])], "messages")
    for turns in range(1, 30, 14):
        history = talk(HARD, *[EASY] * turns, [text(EASY, **marker)])
        assert client.ask(history, "messages").went == ("large", "cache")


@pytest.mark.parametrize("decide", ["turn", "conversation"])
@pytest.mark.parametrize(
    "marks, content, tools",
    [
        ({"x-claude-code-request-class": "auxiliary"}, EASY, TOOLS),
        ({"x-claude-code-request-class": "compaction"}, EASY, TOOLS),
        ({"x-codex-turn-metadata": json.dumps({"request_kind": "compaction"})}, EASY, TOOLS),
        ({}, [text(EASY), text("CRITICAL: Respond with TEXT ONLY. Do NOT call")], TOOLS),
        ({}, "Generate a title for this conversation:\n", []),
        ({}, "An errand that nobody has listed, which carries no tools", []),
    ],
)
def test_26_side_calls_leave_the_main_pin_alone(serve, decide, marks, content, tools):
    client = serve(decide=decide, default_route="spare")
    client.ask(HARD, "messages", SESSION, tools=TOOLS)
    assert client.ask([user(content)], "messages", SESSION | marks, tools=tools).status == 200
    summary = user("This session is being continued from a previous conversation. It was easy.")
    for history in ([summary], [user("Summary: easy."), *tool_round("messages")]):
        assert client.ask(history, "messages", SESSION, tools=TOOLS).went == ("large", "cache")


@pytest.mark.parametrize(
    "compacted",
    [
        lambda summary: [
            user(f"This session is being continued from a previous conversation {summary}")
        ],
        lambda summary: [user("What did we do so far?"), assistant(summary)],
        lambda summary: [*talk(EASY, f"[CONTEXT COMPACTION] {summary}"), assistant()],
    ],
)
def test_26_a_second_compaction_does_not_bring_back_an_old_pin(serve, compacted):
    client = serve()

    def went(history):
        return client.ask(history, headers=SESSION, tools=TOOLS).went[0]

    history = [*compacted("first"), user("go on")]
    assert [went(talk(EASY)), went(history)] == ["small", "small"]
    assert went([*history, assistant(), user(HARD)]) == "large"
    assert went([*compacted("second"), user("go on")]) == "large"


@every_protocol
def test_26_a_title_call_is_known_by_its_system_prompt(serve, protocol):
    client, prompt = serve(), "You are a title generator. You output ONLY a thread title."
    history = [{"role": "system", "content": prompt}] * (protocol == "chat") + [user(EASY)]
    assert client.ask(history, protocol, system=prompt, instructions=prompt).went[1] == "default"


@pytest.mark.parametrize("ending", [[assistant("The answer is")], tool_round("chat")])
def test_new_words_decide_even_before_a_prefill_or_a_tool_result(serve, ending):
    client = serve()
    client.ask(EASY)
    assert client.ask(talk(EASY, HARD) + ending).went == ("large", "router")


@every_protocol
def test_27_the_router_sees_only_the_users_words(serve, small, protocol):
    wrappers = [
        f"<system-reminder>{HARD * 99}</system-reminder>",
        f"# AGENTS.md instructions for /a\n<INSTRUCTIONS>{HARD}</INSTRUCTIONS>",
        f"<environment_context>{HARD}</environment_context>",
        "<command-name>/clear</command-name>\n<command-args></command-args>",
        "[Request interrupted by user]",
    ]
    history = [{"role": "system", "content": HARD}, user([*map(text, wrappers), text(EASY)])]
    client = serve()
    client.ask(history, protocol, system=HARD, instructions=HARD)
    assert client.asked == [EASY]
    assert history in small.seen[0].body.values()


@every_protocol
def test_28_a_tool_loop_keeps_its_model_and_new_words_decide(serve, protocol):
    client, aside = serve(cache_ttl_s=0), {"role": "system", "content": "easy"}
    history = [user(HARD), aside]
    assert client.ask(history, protocol).went == ("large", "router")
    history += tool_round(protocol)
    assert client.ask(history, protocol).went == ("large", "cache")
    assert client.ask([*history, aside], protocol).went == ("large", "cache")
    history += [assistant(), user(EASY), aside]
    assert client.ask(history, protocol).went == ("small", "router")
    assert client.asked == [HARD, EASY]


def test_29_any_shape_of_content_is_routed(serve):
    client = serve()
    client.ask([user([text("one"), replies.image("chat"), text("two")])])
    for content in (None, [], "", [replies.image("chat")], [{"type": "text", "text": None}]):
        reply = client.ask([user(content)])
        assert (reply.status, reply.went) == (200, ("large", "default"))
    assert client.asked == ["one\ntwo"]


def test_30_a_router_that_raises_fails_open_and_health_says_so(serve, caplog):
    def advise(words):
        raise ValueError(words)

    client = serve(advise)
    reply = client.ask()
    assert (reply.status, reply.went, reply.route["confidence"]) == (200, ("large", "fail-open"), 0)
    assert client.health()["decider"] == {"state": "failing", "problem": "ValueError."}
    assert "Peru" not in caplog.text


def test_31_a_probe_is_forwarded_and_sets_no_pin(serve):
    client = serve(decide="conversation", default_route="small")
    assert client.ask("quota", "messages", SESSION, max_tokens=1).json()["usage"] == replies.USAGE
    assert client.ask(HARD, "messages", SESSION).went == ("large", "router")
    assert client.ask(f"{HARD} Answer A or B.", max_tokens=1).went == ("large", "router")


@pytest.mark.parametrize("remembered", [True, False])
@pytest.mark.parametrize(
    "words",
    ["yes, do that", "continue", "Sounds good, please go ahead with the plan", "好的，继续"],  # noqa: RUF001
)
def test_a_short_follow_up_never_goes_to_a_weaker_model(serve, words, remembered):
    client = serve(default_route="small", small={"relay": ["large"]})
    if remembered:
        client.ask(HARD)
    assert client.ask(talk(HARD, words)).went[0] == "large"
    assert client.ask(talk(HARD, words, "ok")).went[0] == "large"
    assert client.ask(talk(HARD, words, "ok", EASY)).went == ("small", "router")
    assert client.ask(talk(HARD, words, "ok", EASY, "now the hard one")).went == ("large", "router")


@every_protocol
@pytest.mark.parametrize("lifetime", [0, 3600])
def test_separate_questions_under_one_session_are_each_decided(serve, protocol, lifetime):
    client = serve(cache_ttl_s=lifetime)
    assert client.ask(HARD, protocol, SESSION).went == ("large", "router")
    reminder = text("<system-reminder>Be brief.</system-reminder>")
    for question in ["Is it raining?", [reminder, text("Name a fruit")], *map(str, range(48))]:
        assert client.ask([user(question)], protocol, SESSION).went == ("small", "router")
        client.ask(HARD, protocol, SESSION)


@pytest.mark.parametrize("headers", [{}, SESSION])
@pytest.mark.parametrize(
    "words, route",
    [("yes", "large"), ("go on", "large"), ("Why is that?", "large"), ("What is 2 + 2?", "small")],
)
def test_once_a_decision_has_expired_only_a_real_follow_up_keeps_it(serve, headers, words, route):
    client = serve(cache_ttl_s=0)
    client.ask(HARD, headers=headers)
    assert client.ask(talk(HARD, words), headers=headers).went[0] == route


@pytest.mark.parametrize("words, route", [("go on", "large"), ("What is 2 + 2?", "small")])
def test_after_another_history_only_a_real_follow_up_keeps_the_route(serve, words, route):
    client = serve()
    client.ask(HARD, headers=SESSION)
    assert client.ask([assistant(), user(words)], headers=SESSION).went[0] == route


def test_a_tool_result_sent_as_the_users_text_continues_the_task(serve):
    asked, routes = [], iter(["large", "small"])
    client = serve(lambda words: asked.append(words) or Choice(next(routes), "router"))
    bodies = case("tool-result-as-user-text/requests")
    went = [client.call("/v1/chat/completions", body).went for body in bodies]
    assert went == [("large", "router"), ("large", "cache")]
    assert asked == ["<task>\nRedesign the scheduler so that jobs survive a crash\n</task>"]


@every_protocol
@pytest.mark.parametrize(
    "texts, words",
    [
        (["[execute_command for 'ls\npwd'] Result:\nsrc"], None),
        (["[ERROR] You did not use a tool in your previous response! Please retry."], None),
        (["EXECUTION RESULT of [execute_bash]:\nsrc"], None),
        (["<tool_response>\nsrc\n</tool_response>"], None),
        (["[ask_followup_question for 'Which?'] Result:", f"<answer>\n{EASY}\n</answer>"], EASY),
        ([f"[attempt_completion] Result:\nFeedback:\n<feedback>\n{EASY}\n</feedback>"], EASY),
        (["[TASK RESUMPTION] Later.", f"New:\n<user_message>\n{EASY}\n</user_message>"], EASY),
        ([own := "[pytest] Result: 3 failed. What does exit code 1 mean?"], own),
    ],
)
def test_an_agents_report_holds_only_the_words_that_it_quotes(serve, protocol, texts, words):
    client = serve()
    client.ask(HARD, protocol)
    went = client.ask(talk(HARD, [*map(text, texts)]), protocol).went
    assert went == (("small", "router") if words else ("large", "cache"))
    assert client.asked == [HARD, *filter(None, [words])]


def test_chinese_text_is_not_taken_for_a_quarter_of_its_size(serve):
    given = case("cjk-size/input")
    client = serve(small={"max_context_tokens": 8000}, large={"max_context_tokens": 200_000})
    assert client.ask(given["sentence"] * given["repeat"]).went == ("large", "overflow")


def test_only_the_header_selects_a_route(serve):
    client = serve()
    assert client.ask("Hi", headers={"x-routerlab-route": "spare"}).went == ("spare", "header")
    assert client.ask("Hi", model="large").went == ("small", "router")
    assert client.ask(headers={"x-routerlab-route": "nowhere"}).status == 400


def test_the_memory_of_conversations_is_bounded(serve, monkeypatch):
    monkeypatch.setattr(store, "MAX_KEYS", 3)
    client = serve()
    sources = [client.ask(f"Question {number}").went[1] for number in (1, 2, 3, 4, 4, 1)]
    assert sources == [*["router"] * 4, "cache", "router"]


def test_the_decision_alone_calls_no_provider(serve, small):
    client = serve(small={"relay": ["spare"], "primary": "large"})
    assert client.call("/v1/route", {"input": EASY}).json() == {
        "route": "small",
        "target": small.url,
        "model": "small-1",
        "confidence": 0.9,
        "complexity": None,
        "source": "router",
        "relay": ["spare", "large"],
    }
    looped = {"messages": [user(EASY), *tool_round("messages")]}
    assert client.call("/v1/route", looped).json()["source"] == "cache"
    assert not small.seen
