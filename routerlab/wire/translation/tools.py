"""Turning a request's tools into plain functions, and a reply's calls back into the client's."""

import hashlib
import re
from collections.abc import Sequence

from routerlab.wire.drafts import Untranslatable
from routerlab.wire.parts import ToolCall
from routerlab.wire.request import Tool
from routerlab.wire.values import dig, first_text, valid_unicode

MAX_NAME_LENGTH = 64
NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")
# Agents offer these with every request, and work without them.
OPTIONAL_BUILT_INS = ("web_search", "web_fetch", "tool_search")
FREE_TEXT_FIELD = "input"


class FunctionTools:
    """A request's tools as functions with names that every provider accepts.

    Attributes:
        functions: The tools to offer the model.
        left_out: The names of the built-in tools that it will not have.
    """

    def __init__(self, tools: Sequence[Tool]) -> None:
        own = [tool for tool in tools if tool.kind != "built_in"]
        self.left_out = {tool.name for tool in tools if tool.kind == "built_in"}
        for name in sorted(self.left_out):
            # With no other tool, the built-in one is what the request is for.
            if not (own and name.startswith(OPTIONAL_BUILT_INS)):
                raise Untranslatable(f"the built-in tool {name[:40]!r}")
        by_name = {function_name(tool.name, tool.namespace): tool for tool in own}
        if len(by_name) < len({(tool.namespace, tool.name) for tool in own}):
            raise Untranslatable("two tools that have one name once their namespaces are added")
        self._function_names = {tool.name: name for name, tool in reversed(by_name.items())}
        self.functions = [_as_function(name, tool) for name, tool in by_name.items()]
        # Only what restoring needs, as this outlives the request's body.
        self._originals = {
            name: ToolCall("", tool.name, None, tool.kind, tool.namespace)
            for name, tool in by_name.items()
        }

    def name_for(self, name: str) -> str:
        """Return the function's name for a tool that a request chooses by name."""
        if name in self._function_names:
            return self._function_names[name]
        raise Untranslatable(f"a choice of the tool {name[:40]!r}, which is not a function")

    def is_free_text(self, call: ToolCall) -> bool:
        """Tell whether a model's call is to a tool that the client gives one text."""
        return call.name in self._originals and self._originals[call.name].kind == "free_text"

    def restore(self, call: ToolCall) -> ToolCall:
        """Return a model's call as one to the client's tool. One of free text must be whole."""
        if (original := self._originals.get(call.name)) is None:
            return call  # the client will tell the model that there is no such tool
        arguments = call.arguments
        if original.kind == "free_text":
            text = dig(call.parsed_arguments(), FREE_TEXT_FIELD)
            arguments = text if isinstance(text, str) else call.arguments_text()
        return original._replace(id=call.id, arguments=arguments)


def as_function_call(call: ToolCall, call_id: str) -> ToolCall:
    """Return a call in the history as one to the function that stands for its tool."""
    is_free_text = call.kind == "free_text"
    arguments = {FREE_TEXT_FIELD: call.arguments_text()} if is_free_text else call.arguments
    return ToolCall(call_id, function_name(call.name, call.namespace), arguments)


def function_name(name: str, namespace: str) -> str:
    """Return a name that providers accept, which is the tool's own wherever that will do.

    >>> function_name("search", "mcp__docs"), len(function_name("long" * 20, ""))
    ('mcp__docs__search', 64)
    """
    whole = f"{namespace.rstrip('_')}__{name}" if namespace else name
    if 0 < len(whole) <= MAX_NAME_LENGTH and not NOT_IN_NAMES.search(whole):
        return whole
    ending = f"_{short_hash(whole)}"
    return NOT_IN_NAMES.sub("_", whole[: MAX_NAME_LENGTH - len(ending)]) + ending


def short_hash(text: str) -> str:
    """Return nine hex digits for a text. That is also a call id that every provider accepts."""
    return hashlib.sha256(valid_unicode(text).encode()).hexdigest()[:9]


def _as_function(name: str, tool: Tool) -> Tool:
    if tool.kind == "function":
        return tool._replace(name=name, namespace="")
    field = {"type": "string", "description": "The tool's whole input, as plain text."}
    grammar = dig(tool.parameters, "grammar") or tool.parameters
    if definition := first_text(dig(grammar, "definition")):
        syntax = first_text(dig(grammar, "syntax"))
        field["description"] += f" It must follow this {syntax} grammar:\n{definition}"
    schema = {"type": "object", "properties": {FREE_TEXT_FIELD: field}}
    return Tool(name, tool.description, schema | {"required": [FREE_TEXT_FIELD]})
