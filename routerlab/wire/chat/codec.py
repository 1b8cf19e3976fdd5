"""Chat Completions as a `Protocol`."""

from collections.abc import Callable

from routerlab.wire.chat import reading, replies, requests
from routerlab.wire.deltas import Envelope, StreamReader, StreamWriter
from routerlab.wire.dialect import Dialect
from routerlab.wire.drafts import Draft, Untranslatable
from routerlab.wire.failures import describe_error
from routerlab.wire.history import read_message
from routerlab.wire.parts import Part, Reasoning, ToolCall
from routerlab.wire.protocol import Protocol, Signal, notable_events
from routerlab.wire.reply import Reply, StopReason, read_stop_reason
from routerlab.wire.request import Request
from routerlab.wire.values import Json, dig, first_text, objects


class Chat(Protocol):
    name, path, output_limit_field = "chat", "/chat/completions", "max_tokens"
    notable = notable_events(rb'finish_reason": ?"')

    def read_options(self, fields: Json) -> Json:
        return requests.read_options(fields)

    def write_request(self, draft: Draft) -> Json:
        return requests.write_request(draft)

    def write_reply(self, reply: Reply, envelope: Envelope) -> Json:
        return replies.write_reply(reply, envelope)

    def stream_reader(self) -> StreamReader:
        return reading.ChatStreamReader()

    def stream_writer(self, envelope: Envelope) -> StreamWriter:
        return replies.ChatStreamWriter(envelope)

    def system(self, body: Json) -> None:
        return None

    def output_format(self, body: Json) -> object:
        return body.get("response_format")

    def check_translatable(self, body: Json, request: Request) -> list[str]:
        if body.get("functions"):
            raise Untranslatable("the old field `functions`, in place of `tools`")
        speakers = (each for each in self.history(body) if each.get("role") != "tool")
        return ["name"] if any("name" in message for message in speakers) else []

    def takes_reasoning(self, reasoning: Reasoning, dialect: Dialect) -> bool:
        if reasoning.field == "thought_signature":
            return dialect.is_gemini
        return not reasoning.signature and dialect.sends_reasoning_back != "never"

    def without_reasoning(self, body: Json, is_dropped: Callable[[Reasoning], bool]) -> Json:
        messages = []
        for message in self.history(body):
            parts = read_message(message).parts if message.get("role") == "assistant" else ()
            if [part for part in parts if isinstance(part, Reasoning) and is_dropped(part)]:
                message = _without(message, "reasoning_content", "reasoning", "reasoning_details")
                if calls := objects(message.get("tool_calls")):
                    message["tool_calls"] = [_without(call, "extra_content") for call in calls]
            messages.append(message)
        return body | {"messages": messages}

    def fields_to_get_usage(self, body: Json) -> Json:
        options = body.get("stream_options") or {}
        if body.get("stream") and isinstance(options, dict) and not options.get("include_usage"):
            return {"stream_options": options | {"include_usage": True}}
        return {}

    def read_output(self, body: Json) -> tuple[list[Part], StopReason | None]:
        choice = next(iter(objects(body.get("choices"))), {})
        stop_reason = read_stop_reason(choice.get("finish_reason"))
        if not isinstance(message := choice.get("message"), dict):
            return [], stop_reason
        parts = list(read_message(message | {"role": "assistant"}).parts)
        if refusal := first_text(message.get("refusal")):
            return [*parts, refusal], "refusal"
        if stop_reason in (None, "finished"):
            # Some servers say "stop" after a tool call, and some say nothing at all.
            has_call = any(isinstance(part, ToolCall) for part in parts)
            stop_reason = "tool_call" if has_call else "finished"
        return parts, stop_reason

    def error_in(self, data: Json) -> str | None:
        for choice in objects(data.get("choices")):
            word = choice.get("finish_reason")
            if choice.get("error") or read_stop_reason(word) == "error":
                error = choice.get("error") or data.get("error")
                return describe_error(error) or f"finish_reason is {word}"
        if dig(data, "base_resp", "status_code"):  # MiniMax reports its errors there
            return first_text(dig(data, "base_resp", "status_msg"), "an error")
        return super().error_in(data)

    def is_preamble(self, event: Json) -> bool:
        for choice in objects(event.get("choices")):
            delta = choice.get("delta")
            if choice.get("finish_reason") or not isinstance(delta, dict):
                return False
            if any(value for field, value in delta.items() if field != "role"):
                return False
        return True

    def signal(self, name: bytes, event: Json) -> Signal:
        if event.get("error"):
            return "last"
        # Some servers, `transformers serve` among them, never send [DONE].
        finished = any(choice.get("finish_reason") for choice in objects(event.get("choices")))
        return "answered" if finished else None


CHAT = Chat()


def _without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}
