"""How Messages asks for thinking, and what it demands of a history that has some."""

from collections.abc import Callable

from routerlab.wire.dialect import Dialect
from routerlab.wire.parts import Reasoning
from routerlab.wire.values import Json, dig, objects

THINKING_FIELDS = ("thinking", "redacted_thinking")
MIN_BUDGET = 1024  # providers refuse a smaller one
BUDGETS = {"minimal": MIN_BUDGET, "low": 2048, "medium": 8192, "high": 16384}
MAX_BUDGET = 32768


def read_effort(thinking: object, effort: object) -> str | None:
    """Return the level of effort that the other protocols have for these settings, if any."""
    if dig(thinking, "type") in (None, "disabled") and not effort:
        return None
    if isinstance(effort, str):
        return effort if effort in BUDGETS else "high"  # few other models have a higher level
    budget = dig(thinking, "budget_tokens")
    if not isinstance(budget, int):
        return "high"  # the default of adaptive thinking
    return next((level for level in ("low", "medium") if budget < 2 * BUDGETS[level]), "high")


def write_effort(effort: object, output_limit: int, dialect: Dialect) -> Json:
    """Return the fields that ask for this effort, or none if the output leaves it no room."""
    if dialect.thinking == "adaptive":
        level = "low" if effort == "minimal" else effort
        return {"thinking": {"type": "adaptive"}, "output_config": {"effort": level}}
    thinking = {"type": "enabled", "budget_tokens": BUDGETS.get(str(effort), MAX_BUDGET)}
    fitted = fit_budget({"thinking": thinking}, output_limit)
    return fitted if "thinking" in fitted else {}


def fit_budget(body: Json, output_limit: int) -> Json:
    """Return the body with a thinking budget below its output limit, as providers require."""
    budget = dig(body, "thinking", "budget_tokens")
    if not (isinstance(budget, int) and 0 < output_limit <= budget):
        return body
    if output_limit <= MIN_BUDGET:
        return without_thinking_setting(body)
    budget = max(MIN_BUDGET, output_limit // 2)  # half the output is left for the answer
    return body | {"thinking": body["thinking"] | {"budget_tokens": budget}}


def is_signed_thinking(reasoning: Reasoning) -> bool:
    """Tell whether reasoning has a signature of this protocol's, without which it is refused."""
    return bool(reasoning.signature) and reasoning.field in THINKING_FIELDS


def rules_out_thinking(body: Json) -> bool:
    """Tell whether Claude would refuse a request if it asked for thinking."""
    forces_tool = dig(body, "tool_choice", "type") in ("any", "tool")
    return forces_tool or lacks_thinking_in_tool_loop(objects(body.get("messages")))


def lacks_thinking_in_tool_loop(messages: list[Json]) -> bool:
    """Tell whether the messages end in a tool loop that did not begin with thinking.

    Claude then refuses to think, until the user speaks again.
    """
    first_reply: list[Json] | None = None
    for message in reversed(messages):
        blocks = objects(message.get("content"))
        if message.get("role") == "assistant":
            first_reply = blocks
        elif message.get("role") == "user" and not _has_block(blocks, "tool_result"):
            break
    return first_reply is not None and not _has_block(first_reply, *THINKING_FIELDS)


def without_blocks(body: Json, is_dropped: Callable[[Json], bool]) -> Json:
    """Return the body without some thinking blocks. `is_dropped` is asked of each, in order."""
    messages = []
    for message in objects(body.get("messages")):
        if isinstance(content := message.get("content"), list):
            kept = [
                block
                for block in content
                if not (dig(block, "type") in THINKING_FIELDS and is_dropped(block))
            ]
            if content and not kept:
                continue
            message = message | {"content": kept}
        messages.append(message)
    body = body | {"messages": messages}
    needs_thinking = dig(body, "thinking", "type") == "enabled"
    if needs_thinking and lacks_thinking_in_tool_loop(messages):
        return without_thinking_setting(body)
    return body


def without_thinking_setting(body: Json) -> Json:
    """Return the body with thinking off, and so with no order to clear old thinking either."""
    body = {key: value for key, value in body.items() if key != "thinking"}
    if edits := objects(dig(body, "context_management", "edits")):
        kept = [edit for edit in edits if not str(edit.get("type")).startswith("clear_thinking")]
        body["context_management"] = body["context_management"] | {"edits": kept}
    return body


def _has_block(blocks: list[Json], *kinds: str) -> bool:
    return any(block.get("type") in kinds for block in blocks)
