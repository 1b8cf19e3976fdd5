"""A model's reply, in no protocol's shape."""

import json
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from routerlab.wire.parts import Part, Reasoning, ToolCall
from routerlab.wire.reasoning import without_reasoning
from routerlab.wire.usage import Usage
from routerlab.wire.values import is_json_object, valid_unicode

StopReason: TypeAlias = Literal["finished", "tool_call", "length", "refusal", "filtered", "error"]

# The words that providers use for each reason.
STOP_WORDS: dict[StopReason, str] = {
    "finished": "stop end_turn stop_sequence completed eos",
    "tool_call": "tool_calls tool_use function_call",
    "length": "max_tokens max_output_tokens model_length model_context_window_exceeded",
    "refusal": "",
    "filtered": "content_filter content_filtered guardrail_intervened safety recitation "
    "prohibited_content blocklist spii sensitive",
    "error": "failed abort network_error insufficient_system_resource engine_overloaded",
}
_STOP_REASONS = {
    word: reason for reason, words in STOP_WORDS.items() for word in (reason, *words.split())
}


class Reply(NamedTuple):
    """What came back from a call. A protocol's `read_reply` makes one from a body."""

    parts: Sequence[Part] = ()
    stop_reason: StopReason | None = None
    usage: Usage = Usage()
    error: str | None = None  # what went wrong, if the call failed
    model: str | None = None  # the one that the provider says answered

    @property
    def text(self) -> str:
        """The text as the model wrote it, with any reasoning that it put there."""
        return valid_unicode("".join(part for part in self.parts if isinstance(part, str)))

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def ends_in_cut_call(self) -> bool:
        """Whether the model was stopped in the middle of a tool call's arguments."""
        return bool(self.parts) and is_cut_call(self.parts[-1], self.stop_reason)

    @property
    def reasoning(self) -> str:
        """The reasoning that the provider sent apart from the text."""
        texts = (part.text for part in self.parts if isinstance(part, Reasoning) and part.text)
        return valid_unicode("\n".join(texts))

    @property
    def transcript(self) -> str:
        """The text, and then each tool call as a line of JSON."""
        return self._with_tool_calls(self.text)

    @property
    def answer(self) -> str:
        """The transcript without reasoning. This is what gets scored."""
        return self._with_tool_calls(without_reasoning(self.text))

    def _with_tool_calls(self, text: str) -> str:
        calls = (
            json.dumps(
                {"name": call.name, "arguments": call.parsed_arguments()}, ensure_ascii=False
            )
            for call in self.tool_calls
        )
        return valid_unicode("\n".join(filter(None, [text, *calls])))


def is_cut_call(part: Part | None, stop_reason: StopReason | None) -> bool:
    """Tell whether a reply's last part is a call to a function whose arguments were cut off."""
    if not isinstance(part, ToolCall) or stop_reason in ("finished", "tool_call"):
        return False
    is_json_text = part.kind == "function" and isinstance(part.arguments, str)
    return is_json_text and not is_json_object(str(part.arguments))


def read_stop_reason(word: object) -> StopReason | None:
    """Return the reason that a provider's word stands for, or None if the word is unknown.

    >>> read_stop_reason("max_tokens"), read_stop_reason("SAFETY")
    ('length', 'filtered')
    """
    return _STOP_REASONS.get(word.lower().partition(":")[0]) if isinstance(word, str) else None
