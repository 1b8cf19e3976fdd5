"""A client's request, which can be written for a model of any protocol."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from routerlab.wire.cached import cached_property
from routerlab.wire.chat import CHAT
from routerlab.wire.chat.requests import with_reasoning_on_calls
from routerlab.wire.dialect import Dialect
from routerlab.wire.drafts import Draft, Untranslatable
from routerlab.wire.parts import Document, Message, Part, Reasoning, ToolCall, ToolResult
from routerlab.wire.protocol import Protocol
from routerlab.wire.request import Request, Tool
from routerlab.wire.translation.history import (
    check_system_messages,
    ends_with_reply,
    plain_messages,
    plain_system,
)
from routerlab.wire.translation.options import leave_out, meaningful
from routerlab.wire.translation.tools import (
    FunctionTools,
    as_function_call,
    function_name,
    short_hash,
)
from routerlab.wire.values import Json, dig, first_text, objects

PLAIN_CALL_ID = "[A-Za-z0-9_-]{1,64}"


class Translated(NamedTuple):
    """A request in another protocol, and what is needed to bring its reply back."""

    body: Json  # without a model
    left_out: list[str]  # the names of what the model does not get
    tools: FunctionTools
    call_ids: set[str]  # the client's, which a new call must not repeat


class ClientRequest:
    """A request as its client sent it.

    Attributes:
        content: The same in no protocol's shape.
    """

    def __init__(self, protocol: Protocol, body: Json) -> None:
        self.protocol, self.body = protocol, body
        self.content: Request = protocol.read_request(body)

    def in_own_protocol(self, dialect: Dialect, foreign_reasoning: int = 0) -> Json:
        """Return the body for a model of the client's protocol: the very same, if it can be.

        Args:
            foreign_reasoning: How many of the history's first pieces of reasoning are another
                vendor's. A provider refuses those, so they are left out.
        """
        needs_signature = dialect.is_claude and self.protocol.name == "messages"

        def new_filter() -> Callable[[Reasoning], bool]:
            position = count()
            return lambda reasoning: (
                next(position) < foreign_reasoning
                or reasoning.is_carried
                or (needs_signature and not reasoning.signature)
            )

        body = self.body
        if any(map(new_filter(), self.content.reasoning)):
            body = self.protocol.without_reasoning(body, new_filter())
        if self.protocol is CHAT and dialect.sends_reasoning_back == "always":
            body = with_reasoning_on_calls(body)
        return body

    def translate(
        self,
        target: Protocol,
        dialect: Dialect,
        foreign_reasoning: int = 0,
        overrides: Mapping[str, object] = {},
    ) -> Translated:
        """Write the request in another protocol, or raise `Untranslatable`.

        Args:
            overrides: Options that replace the client's. None removes one.
        """
        messages, tools, _ = self._plain
        id_pattern = dialect.call_id_pattern if target.name == "chat" else PLAIN_CALL_ID
        calls = [part for each in messages for part in each.parts if isinstance(part, ToolCall)]
        call_ids = {call.id for call in calls}
        if (
            foreign_reasoning
            or len(call_ids) < len(calls)
            or not _fit_as_they_are(calls, id_pattern)
        ):
            messages = _for_one_model(messages, id_pattern, foreign_reasoning)
        body, left_out = self._write(messages, target, dialect, overrides)
        own_reasoning = self.content.reasoning[foreign_reasoning:]
        if foreign_reasoning or not all(
            target.takes_reasoning(each, dialect) for each in own_reasoning
        ):
            left_out.add("earlier reasoning")
        return Translated(body, sorted(left_out), tools, call_ids)

    def check(self, target: Protocol, dialect: Dialect, overrides: Mapping[str, object]) -> None:
        """Raise what `translate` would, without the work of writing a long history."""
        from_users = [message for message in self._plain[0] if message.role != "assistant"]
        documents = tuple(
            p for p in Request(messages=from_users).parts() if isinstance(p, Document)
        )
        self._write([Message("user", documents)], target, dialect, overrides)

    def _write(
        self,
        messages: list[Message],
        target: Protocol,
        dialect: Dialect,
        overrides: Mapping[str, object],
    ) -> tuple[Json, set[str]]:
        """Return the body with these messages, and the names of what it leaves out."""
        history, tools, left_out = self._plain
        if target.name == "messages" and ends_with_reply(history):
            # That protocol would continue the message, where the others begin a new one.
            raise Untranslatable("a history that ends with the assistant's message")
        options = meaningful({**self.content.options, **overrides})
        refused = {name: options.pop(name) for name in dialect.refused_options & options.keys()}
        draft = Draft(
            system=plain_system(self.content.system),
            messages=messages,
            tools=_choose_tools(tools, options),
            output_format=self.content.output_format,
            options=options,
            dialect=dialect,
            is_streamed=bool(self.body.get("stream")),
            left_out=set(left_out),
        )
        try:
            body = target.write_request(draft)
        except RecursionError:
            raise Untranslatable("JSON that is nested too deeply") from None
        return body, draft.left_out | leave_out(draft.options | refused)

    @cached_property
    def _plain(self) -> tuple[list[Message], FunctionTools, set[str]]:
        """The part of a translation that is the same for every model."""
        check_system_messages(self.protocol.history(self.body))
        tools = FunctionTools(self.content.tools)
        left_out = {*tools.left_out, *self.protocol.check_translatable(self.body, self.content)}
        return plain_messages(self.content.messages, left_out), tools, left_out


def _choose_tools(tools: FunctionTools, options: Json) -> Sequence[Tool]:
    """Return the functions to offer, and make the options that choose among them fit."""
    functions = tools.functions
    if (allowed := options.pop("allowed_tools", None)) is not None:
        given = (
            first_text(each.get("name"), dig(each, "function", "name")) for each in objects(allowed)
        )
        names = {tools.name_for(name) for name in given}
        functions = [function for function in functions if function.name in names]
    choice = options.get("tool_choice")
    if isinstance(choice, dict):
        options["tool_choice"] = {"name": tools.name_for(first_text(choice.get("name")))}
    elif choice not in (None, "none", "required"):
        raise Untranslatable("this tool_choice")
    if not functions:
        options.pop("tool_choice", None)
        options.pop("parallel_tool_calls", None)
    return functions


def _fit_as_they_are(calls: list[ToolCall], id_pattern: str) -> bool:
    """Tell whether calls with distinct ids need no change, as is usual."""
    tools = {(call.name, call.kind, call.namespace) for call in calls}
    is_plain = all(
        kind == "function" and function_name(name, space) == name for name, kind, space in tools
    )
    return is_plain and all(map(re.compile(id_pattern).fullmatch, (call.id for call in calls)))


def _for_one_model(
    messages: list[Message], id_pattern: str, foreign_reasoning: int
) -> list[Message]:
    """Return the messages without foreign reasoning, and with call ids that the model accepts."""
    is_accepted, position = re.compile(id_pattern).fullmatch, count()
    uses: Counter[str] = Counter()
    new_ids: dict[str, str] = {}  # of the latest call with each id
    unanswered: defaultdict[str, deque[str]] = defaultdict(deque)  # in the latest reply

    def fit(part: Part) -> Part:
        if isinstance(part, ToolCall):
            # Some servers start their ids afresh in each reply, and Claude refuses a repeat.
            uses[part.id] += 1
            is_kept = uses[part.id] == 1 and is_accepted(part.id)
            new_ids[part.id] = part.id if is_kept else short_hash(f"{uses[part.id]} {part.id}")
            unanswered[part.id].append(new_ids[part.id])
            return as_function_call(part, new_ids[part.id])
        if isinstance(part, ToolResult):
            # Parallel calls may share an id, and their results then come in the same order.
            waiting = unanswered[part.call_id]
            call_id = waiting.popleft() if waiting else new_ids[part.call_id]
            return ToolResult(call_id, part.parts, part.is_error)
        return part

    def is_foreign(part: Part) -> bool:
        return isinstance(part, Reasoning) and next(position) < foreign_reasoning

    fitted = []
    for message in messages:
        if message.role == "assistant":
            unanswered.clear()
        if message.role in ("assistant", "tool"):
            parts = [fit(part) for part in message.parts if not is_foreign(part)]
            message = Message(message.role, tuple(parts))
        fitted.append(message)
    return fitted
