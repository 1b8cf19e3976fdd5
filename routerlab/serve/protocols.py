"""All that differs among Chat Completions, Messages and Responses."""

import json
import re
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, TypeAlias

Json: TypeAlias = dict[str, Any]
Signal: TypeAlias = Literal["answered", "last"] | None

OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
INSTRUCTING = ("system", "developer")
ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    502: "bad_gateway",
}
COUNT_TOKENS = "/messages/count_tokens"
MOST_TOKENS = 10**12  # a larger count, or cost, is no report
_NOTABLE = rb'"(?:usage": ?\{|error"|%s)'


def objects(value: object) -> list[Json]:
    """The objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def dig(value: object, *path: str) -> Any:
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def within(value: object, top: float) -> bool:
    return type(value) in (int, float) and 0 <= value <= top  # type: ignore[operator]


def billed(usage: object) -> float | None:
    """The USD that a provider says it charged, as OpenRouter does."""
    return float(cost) if within(cost := dig(usage, "cost"), MOST_TOKENS) else None


def model_name(holder: object) -> str | None:
    name = dig(holder, "model")
    return name[:200] if isinstance(name, str) and name.isprintable() else None


class Protocol:
    name: ClassVar[str]
    path: ClassVar[str]  # below /v1
    image: ClassVar[str]  # the type of a part that is one
    tokens: ClassVar[dict[str, tuple[str, ...]]]  # where `usage` keeps each count
    cache_apart: ClassVar[bool] = False  # whether its count of input leaves out the cache's tokens
    notable: ClassVar[re.Pattern[bytes]]  # an event that this misses is passed on unparsed

    def history(self, body: Json) -> list[Json]:
        return objects(body.get("messages"))

    def instructions(self, body: Json) -> object:
        """The content of the system prompt."""
        first = next(iter(self.history(body)), {})
        return first.get("content") if first.get("role") in INSTRUCTING else None

    def parts(self, body: Json) -> Iterator[Json]:
        """Every message and content part, those inside tool results too."""
        pending = self.history(body)
        while pending:
            yield (part := pending.pop())
            pending += objects(part.get("content")) + objects(part.get("output"))

    def signed(self, body: Json) -> bool:
        """Whether the history holds reasoning that only the model that wrote it accepts."""
        return False

    def carried(self, body: Json) -> list[str]:
        """Handles to state that one provider holds, the latest first."""
        return []

    def issued(self, event: Json) -> list[str]:
        """The handles that a reply, or one of its events, gives out."""
        return []

    def counts(self, usage: object) -> dict[str, int]:
        """The token counts in a `usage` object."""
        counts = {kind: dig(usage, *path) for kind, path in self.tokens.items()}
        return {
            kind: int(n) for kind, n in counts.items() if n is not None and within(n, MOST_TOKENS)
        }

    def asking_for_usage(self, body: Json) -> Json:
        """The fields to add so that the reply reports its tokens, if it would not."""
        return {}

    def failed(self, event: Json) -> bool:
        return bool(event.get("error")) or event.get("type") in ("error", "response.failed")

    def signal(self, name: bytes, event: Json) -> Signal:
        """Whether an event is a stream's last, or completes one of its answers."""
        raise NotImplementedError

    def key_headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def error_body(self, status: int, message: str) -> Json:
        kind = ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}

    def error_event(self, message: str) -> bytes:
        """A last event on which the official SDK raises."""
        return _event(None, self.error_body(502, message))


class Chat(Protocol):
    name, path, image = "chat", "/chat/completions", "image_url"
    tokens: ClassVar = {
        "input": ("prompt_tokens",),
        "output": ("completion_tokens",),
        "cache_read": ("prompt_tokens_details", "cached_tokens"),
        "cache_write": ("prompt_tokens_details", "cache_write_tokens"),
    }
    notable = re.compile(_NOTABLE % rb'finish_reason": ?"')

    def asking_for_usage(self, body: Json) -> Json:
        options = body.get("stream_options") or {}
        if body.get("stream") and isinstance(options, dict) and not options.get("include_usage"):
            return {"stream_options": options | {"include_usage": True}}
        return {}

    def signal(self, name: bytes, event: Json) -> Signal:
        if event.get("error"):
            return "last"
        # Some servers, `transformers serve` among them, never send [DONE].
        finished = any(choice.get("finish_reason") for choice in objects(event.get("choices")))
        return "answered" if finished else None


class Messages(Protocol):
    name, path, image = "messages", "/messages", "image"
    tokens: ClassVar = {
        "input": ("input_tokens",),
        "output": ("output_tokens",),
        "cache_read": ("cache_read_input_tokens",),
        "cache_write": ("cache_creation_input_tokens",),
    }
    cache_apart = True
    notable = re.compile(_NOTABLE % b'message_stop"')

    def instructions(self, body: Json) -> object:
        return body.get("system")

    def signed(self, body: Json) -> bool:
        return any(
            part.get("signature") or part.get("type") == "redacted_thinking"
            for message in self.history(body)
            for part in objects(message.get("content"))
        )

    def signal(self, name: bytes, event: Json) -> Signal:
        # The SDK skips an error whose event line is missing, so that one ends nothing.
        return "last" if name == b"error" or event.get("type") == "message_stop" else None

    def key_headers(self, key: str) -> dict[str, str]:
        return super().key_headers(key) | {"x-api-key": key}

    def error_body(self, status: int, message: str) -> Json:
        kind = "api_error" if status >= 500 else super().error_body(status, "")["error"]["type"]
        return {"type": "error", "error": {"type": kind, "message": message}}

    def error_event(self, message: str) -> bytes:
        return _event("error", self.error_body(502, message))


class Responses(Protocol):
    name, path, image = "responses", "/responses", "input_image"
    tokens: ClassVar = {
        "input": ("input_tokens",),
        "output": ("output_tokens",),
        "cache_read": ("input_tokens_details", "cached_tokens"),
        "cache_write": ("input_tokens_details", "cache_write_tokens"),
    }
    notable = re.compile(
        _NOTABLE % rb'response\.(?:created|completed|incomplete|failed)"|encrypted_content"'
    )

    def history(self, body: Json) -> list[Json]:
        given = body.get("input")
        return [{"role": "user", "content": given}] if isinstance(given, str) else objects(given)

    def instructions(self, body: Json) -> object:
        return body.get("instructions") or super().instructions(body)

    def carried(self, body: Json) -> list[str]:
        items = reversed(self.history(body))
        return _texts(body.get("previous_response_id"), *map(_sealed, items))

    def issued(self, event: Json) -> list[str]:
        response = event.get("response", event)
        items = objects(dig(response, "output")) + objects([event.get("item")])
        return _texts(dig(response, "id"), *map(_sealed, items))

    def signal(self, name: bytes, event: Json) -> Signal:
        endings = ("response.completed", "response.incomplete", "response.failed")
        return "last" if event.get("type") in endings else None

    def error_event(self, message: str) -> bytes:
        # Codex reads `response.error`, and the SDK raises only on the outer one.
        error = {"code": "server_error", "message": message}
        response = {"object": "response", "status": "failed", "error": error, "output": []}
        kind = "response.failed"
        return _event(kind, {"type": kind, "response": response, "error": error})


CHAT, MESSAGES, RESPONSES = Chat(), Messages(), Responses()


def guess_protocol(body: Json) -> Protocol:
    if "input" in body:
        return RESPONSES
    own = ("image", "tool_use", "tool_result", "thinking", "redacted_thinking")
    anthropic = "system" in body or any(part.get("type") in own for part in CHAT.parts(body))
    return MESSAGES if anthropic else CHAT


def _sealed(item: Json) -> object:
    return item.get("encrypted_content")


def _texts(*values: object) -> list[str]:
    return [value for value in values if value and isinstance(value, str)]


def _event(name: str | None, data: Json) -> bytes:
    return ((f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n").encode()
