"""Providers that speak one protocol, and refuse what the real ones refuse."""

import json
import re
from itertools import pairwise

from aiohttp import web

from tests.serve.replies import PATHS
from tests.translation import answers
from tests.translation.answers import SIGNATURES, Answer

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
COMMON_FIELDS = "model stream tools tool_choice temperature top_p "
FIELDS = {
    "chat": COMMON_FIELDS + "messages max_tokens max_completion_tokens stop reasoning_effort "
    "response_format stream_options parallel_tool_calls n logprobs",
    "messages": COMMON_FIELDS + "messages max_tokens system stop_sequences thinking output_config",
    "responses": COMMON_FIELDS + "input instructions max_output_tokens reasoning text store "
    "include parallel_tool_calls",
}


class Provider:
    """Gives its answers in turn, and then the last one again. A list is a stream's events."""

    MODELS = {"chat": "qwen3", "messages": "claude-sonnet-4-5", "responses": "gpt-5"}  # noqa: RUF012

    def __init__(self, upstream, protocol, *answers):
        self.upstream, self.protocol = upstream, protocol
        self.answers = list(answers) or [Answer("Lima")]
        upstream.script = self._reply

    @property
    def body(self):
        """That of the latest request."""
        return self.upstream.seen[-1].body

    def _reply(self, seen):
        if seen.path != f"/v1{PATHS[self.protocol]}":
            return web.json_response({"error": {"message": "Not Found"}}, status=404)
        if problem := refusal(self.protocol, seen.body):
            return web.json_response({"error": {"message": problem}}, status=400)
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        if isinstance(answer, list):
            return answer
        if seen.body.get("stream"):
            return [b"".join(answers.stream(self.protocol, answer))]
        return web.json_response(answers.whole(self.protocol, answer))


def refusal(protocol, body):
    """Why a provider would refuse a request, or None."""
    rules = {"chat": _chat_rules, "messages": _messages_rules, "responses": _responses_rules}
    if extra := body.keys() - FIELDS[protocol].split():
        return f"No such field: {extra}"
    if "tool_choice" in body and not body.get("tools"):
        return "tool_choice needs tools"
    if protocol != "messages" and "cache_control" in json.dumps(body):
        return "No such field: cache_control"
    return next((rule for is_kept, rule in rules[protocol](body) if not is_kept), None)


def _is_closed(schema):
    requires_all = set(schema.get("required", [])) == set(schema["properties"])
    return requires_all and schema.get("additionalProperties") is False


def _function_rules(function, schema):
    yield NAME.fullmatch(function["name"]), "A tool's name must match the pattern"
    yield schema["type"] == "object", "A tool's schema must be an object's"


def _chat_rules(body):
    yield body["messages"], "There must be a message"
    yield body.get("stream") or "stream_options" not in body, "stream_options needs stream"
    for function in (tool["function"] for tool in body.get("tools", [])):
        yield from _function_rules(function, function["parameters"])
        yield not function.get("strict") or _is_closed(function["parameters"]), "Not strict"
    if wanted := body.get("response_format", {}).get("json_schema"):
        yield not wanted.get("strict") or _is_closed(wanted["schema"]), "Not strict"
    unanswered = []
    for message in body["messages"]:
        content = message.get("content")
        if message["role"] == "tool":
            yield message["tool_call_id"] in unanswered, "A result must follow its call"
            yield isinstance(content, str), "A result must be text"
            unanswered.remove(message["tool_call_id"])
            continue
        yield not unanswered, "Each call must be followed by its result"
        calls = message.get("tool_calls", [])
        unanswered = [call["id"] for call in calls]
        yield content or (calls and content is None), "Content must not be empty"
        yield all(0 < len(call_id) <= 40 for call_id in unanswered), "A call's id is too long"
        yield all(NAME.fullmatch(call["function"]["name"]) for call in calls), "A bad name"
        for part in content if isinstance(content, list) else []:
            is_file = message["role"] == "user" and part["type"] in ("image_url", "file")
            yield is_file or part["type"] == "text", "A part of a wrong type"
    yield not unanswered, "Each call must be followed by its result"


def _blocks(message, *kinds):
    content = message.get("content", [])
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [block for block in blocks if not kinds or block["type"] in kinds]


def _messages_rules(body):
    messages = body["messages"]
    yield messages and "max_tokens" in body, "messages and max_tokens are required"
    yield not {"temperature", "top_p"} <= body.keys(), "Not both ways of sampling"
    yield body.get("temperature", 0) <= 1, "The range is 0 to 1"
    yield all(text.strip() for text in body.get("stop_sequences", [])), "A blank stop sequence"
    for tool in body.get("tools", []):
        yield from _function_rules(tool, tool["input_schema"])
    if wanted := body.get("output_config", {}).get("format"):
        yield wanted["schema"].get("additionalProperties") is False, "An object must be closed"
    ids = [block["id"] for message in messages for block in _blocks(message, "tool_use")]
    yield len(ids) == len(set(ids)) and all(map(NAME.fullmatch, ids)), "A bad or repeated id"
    for before, message in pairwise([{}, *messages, {}]):
        calls = [block["id"] for block in _blocks(before, "tool_use")]
        results = [block["tool_use_id"] for block in _blocks(message, "tool_result")]
        yield sorted(calls) == sorted(results), "Each call needs one result in the next message"
        yield _blocks(message)[: len(results)] == _blocks(message, "tool_result"), "Results first"
    for message in messages:
        yield message["role"] in ("user", "assistant") and _blocks(message), "A bad message"
        yield all(block["text"].strip() for block in _blocks(message, "text")), "A blank text"
        for block in _blocks(message, "thinking"):
            yield block["signature"] == SIGNATURES["messages"], "Invalid signature"
    if budget := body.get("thinking", {}).get("budget_tokens"):
        yield 1024 <= budget < body["max_tokens"], "A bad budget"
        yield "temperature" not in body, "No sampling while it reasons"
        yield body.get("tool_choice", {}).get("type") not in ("any", "tool"), "A forced tool"
        if _blocks(messages[-1], "tool_result"):
            yield _blocks(messages[-2])[0]["type"] == "thinking", "The turn lacks its first block"


def _responses_rules(body):
    items = body["input"]
    yield items, "There must be an input"
    yield body.get("max_output_tokens", 16) >= 16, "The limit is too low"
    for tool in body.get("tools", []):
        yield from _function_rules(tool, tool["parameters"])
        yield not tool.get("strict") or _is_closed(tool["parameters"]), "Not strict"
    wanted = body.get("text", {}).get("format", {})
    yield not wanted.get("strict") or _is_closed(wanted["schema"]), "Not strict"
    says_json = "json" in json.dumps(items).lower()
    yield says_json or wanted.get("type") != "json_object", "The input must have the word 'json'"
    calls, results = (
        sorted(item["call_id"] for item in items if item.get("type") == kind)
        for kind in ("function_call", "function_call_output")
    )
    yield calls == results and len(calls) == len(set(calls)), "Each call needs one result"
    for item in items:
        yield re.fullmatch(r"[a-z]+_\d", item.get("id", "msg_1")), "No item has this id"
        if item.get("type") == "reasoning":
            yield item.get("encrypted_content") == SIGNATURES["responses"], "Cannot be verified"
        for part in item["content"] if isinstance(item.get("content"), list) else []:
            is_output = part["type"] == "output_text"
            yield is_output == (item["role"] == "assistant"), "A part of a wrong type"
