"""OpenAI's Chat Completions, which most other providers speak too."""

from routerlab.wire.failures import describe_error
from routerlab.wire.history import read_message
from routerlab.wire.parts import Part, ToolCall
from routerlab.wire.protocol import Protocol, Signal, notable_events
from routerlab.wire.reply import StopReason, read_stop_reason
from routerlab.wire.values import Json, dig, first_text, objects


class Chat(Protocol):
    name, path, output_limit_field = "chat", "/chat/completions", "max_tokens"
    notable = notable_events(rb'finish_reason": ?"')

    def system(self, body: Json) -> None:
        return None

    def output_format(self, body: Json) -> object:
        return body.get("response_format")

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
