"""How agents name their sessions, and how their side calls can be told from the user's work."""

import contextlib
import json
from collections.abc import Mapping

from routerlab.text import message_words
from routerlab.wire.parts import Message
from routerlab.wire.request import Request
from routerlab.wire.values import Json, dig, first_text

SESSION_HEADERS = (
    *("x-routerlab-session", "x-claude-code-session-id", "session-id", "session_id"),
    *("x-session-id", "x-session-affinity", "x-opencode-session", "x-opencode-session-id"),
    "x-hermes-session-id",
)
AGENT_HEADERS = ("x-claude-code-agent-id", "thread-id", "thread_id")
CODEX_METADATA = "x-codex-turn-metadata"
SIDE_KINDS = ("auxiliary", "compaction", "prewarm", "memory", "compact", "memory_consolidation")
# Titles and summaries, from clients that do not mark them: how their instructions begin.
SIDE_OPENINGS = (
    "CRITICAL: Respond with TEXT ONLY",  # Claude Code
    "Your task is to create a detailed summary of the conversation",
    "You are a helpful AI assistant tasked with summarizing conversations",
    "You are performing a CONTEXT CHECKPOINT COMPACTION",  # Codex
    "You are a title generator. You output ONLY",  # OpenCode
    "Generate a title for this conversation",
    "Provide a detailed prompt for continuing our conversation above",
    "Generate a short, descriptive title (3-7 words)",  # Hermes
    "You are a summarization agent creating a context checkpoint",
)
MAX_PROBE_LENGTH = 16  # a longer question with a one-token answer is real work, such as labelling


def session_and_thread(headers: Mapping[str, str], body: Json) -> tuple[str | None, str | None]:
    """Return the client's id for its session, and for this agent's conversation within it."""
    session = _first_header(headers, SESSION_HEADERS) or _session_in_body(body)
    agent = _first_header(headers, AGENT_HEADERS)
    thread = json.dumps([session, agent]) if session or agent else None
    shared = headers.get("x-parent-session-id") or session
    return str(shared) if shared else None, thread


def end_user(body: Json) -> str:
    """Return the client's name for the person that it asks for, or "" if it gives none."""
    names = (body.get("user"), body.get("safety_identifier"), dig(body, "metadata", "user_id"))
    return first_text(*names)


def is_retry(headers: Mapping[str, str]) -> bool:
    """Tell whether one of the official SDKs is sending a request again after a failure."""
    return headers.get("x-stainless-retry-count", "0") != "0"


def is_side_call(
    request: Request, headers: Mapping[str, str], body: Json, latest: Message | None
) -> bool:
    """Tell whether the client sends this for a purpose of its own: a title, a summary, a probe.

    `latest` is the user's message that waits for an answer, if one does.
    """
    metadata = headers.get(CODEX_METADATA) or dig(body, "client_metadata", CODEX_METADATA)
    if (
        headers.get("x-claude-code-request-class") in SIDE_KINDS
        or headers.get("x-openai-subagent") in SIDE_KINDS
        or _field_in_json(metadata, "request_kind") in SIDE_KINDS
    ):
        return True
    # Such an instruction can be added to the user's own message, as its last part.
    texts = [*request.system, *(latest.texts if latest else ())]
    if any(text.startswith(SIDE_OPENINGS) for text in texts):
        return True
    asks_for_one_token = request.options.get("max_output_tokens") == 1
    return asks_for_one_token and (latest is None or len(message_words(latest)) <= MAX_PROBE_LENGTH)


def _first_header(headers: Mapping[str, str], names: tuple[str, ...]) -> str | None:
    return next(filter(None, map(headers.get, names)), None)


def _session_in_body(body: Json) -> object:
    user = dig(body, "metadata", "user_id")
    if isinstance(user, str) and "_session_" in user:
        return user.rpartition("_session_")[2]
    return _field_in_json(user, "session_id")


def _field_in_json(text: object, key: str) -> object:
    """Return a field of the JSON that a client has put into a string."""
    if isinstance(text, str):
        with contextlib.suppress(ValueError, RecursionError):
            return dig(json.loads(text), key)
    return None
