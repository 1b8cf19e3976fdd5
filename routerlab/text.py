"""From a prompt to the text that a router sees. Training and serving both come through here."""

import hashlib
import os
import re
import string
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from routerlab.wire.detect import Prompt as Prompt
from routerlab.wire.detect import read_prompt
from routerlab.wire.parts import Message
from routerlab.wire.request import Request
from routerlab.wire.values import valid_unicode

# What agent clients wrap around the user's words: how each span opens, and how it closes.
_TAGS = (
    *("system-reminder", "env", "environment_context", "turn_aborted"),
    *("subagent_notification", "skill", "user_shell_command"),
    *("command-name", "command-message", "command-args", "task-notification"),
    *("local-command-caveat", "local-command-stdout", "local-command-stderr"),
    *("bash-input", "bash-stdout", "bash-stderr", "ide_opened_file", "ide_selection"),
    *("environment_details", "tool_response"),
)
_WRAPPERS = {f"<{tag}>": f"</{tag}>" for tag in _TAGS} | {
    "# AGENTS.md instructions": "</INSTRUCTIONS>"
}
_TAG = re.compile(f"<(?:{'|'.join(_TAGS)})>")  # one fixed first character makes a search fast
_OPENING = re.compile("|".join(map(re.escape, _WRAPPERS)))
# What they put in the user's mouth, as a whole part of a message: how each begins.
_INSERTED = re.compile(
    r"This session is being continued from a previous conversation"  # Claude Code
    r"|Base directory for this skill:|Stop hook feedback:|\[Request interrupted by user"
    r"|Another language model started to solve this problem"  # Codex
    r"|Continue if you have next steps|What did we do so far\?$"  # OpenCode
    r"|\[CONTEXT COMPACTION"  # Hermes
)
# Agents that use no protocol's tool calls send results and notices as the user: how each begins.
_AGENT_REPORT = re.compile(
    r"\[[a-z_]+(?: (?:for|in|to) .{0,2000}?)?\] Result:(?:\n|$)"  # Cline, Roo Code and their forks
    r"|\[ERROR\] You did not use a tool|\[TASK RESUMPTION\]"
    r"|EXECUTION RESULT of \[",  # OpenHands
    re.DOTALL,
)
# Cline quotes what the user answers to a result, after at most two lines of its own.
_QUOTED_USER = re.compile(
    r"\s*(?:[^\n]{0,300}\n){0,2}?<(feedback|answer|user_message)>\n(.*?)\n</\1>", re.DOTALL
)


def user_words(prompt: Prompt) -> str:
    """Return the user's own latest words in a text or a list of chat messages, or "" if none."""
    if isinstance(prompt, str):
        return valid_unicode(_unwrapped(prompt).strip())
    return latest_words(read_prompt(prompt))


def latest_words(request: Request) -> str:
    """Return the user's own latest words in a request, or "" if there are none."""
    return next(filter(None, map(message_words, reversed(request.messages))), "")


def message_words(message: Message) -> str:
    """Return what the user wrote in one message: "" for other roles and for tool results."""
    if message.role != "user" or not (texts := message.texts):
        return ""
    own: list[str] = []
    is_reported = False  # a report takes up the rest of its message
    for text in texts:
        is_reported = is_reported or bool(_AGENT_REPORT.match(text))
        if not is_reported and not is_inserted(text):
            own.append(text)
        elif is_reported and (quoted := _QUOTED_USER.match(text)):
            own.append(quoted[2])
    return user_words("\n".join(own))


def is_inserted(text: str) -> bool:
    """Tell whether an agent wrote this text in the user's name, as it does a summary."""
    return bool(_INSERTED.match(text))


def likeness(text: str) -> str:
    """Return a key that is equal for texts which differ only in case or spacing."""
    return " ".join(user_words(text).casefold().split())


def _unwrapped(text: str) -> str:
    """Return a text without the spans that an agent client wrapped around the user's words."""
    if "<" not in text or not (_TAG.search(text) or "</INSTRUCTIONS>" in text):
        return text
    kept, position = [], 0
    unclosed: set[str] = set()  # never searched for twice, which keeps this linear
    for opening in _OPENING.finditer(text):
        closing = _WRAPPERS[opening[0]]
        if opening.start() < position or closing in unclosed:
            continue
        if (end := text.find(closing, opening.end())) < 0:
            unclosed.add(closing)
        else:
            kept.append(text[position : opening.start()])
            position = end + len(closing)
    return "".join(kept) + text[position:]


@dataclass(frozen=True)
class RoutingText:
    """The user's words, less the prefix that all training inputs shared.

    An encoder reads a few hundred tokens, so a long shared instruction would make every input look
    the same. The prefix is kept as a digest, because an export holds no training text.
    """

    prefix_length: int = 0
    prefix_digest: str = ""

    @classmethod
    def learn(cls, prompts: Iterable[Prompt]) -> Self:
        """Return the rule for the prefix that these prompts share."""
        shared = os.path.commonprefix([user_words(prompt) for prompt in prompts])  # noqa: RUF071
        prefix = shared.rstrip(string.ascii_letters + string.digits)  # whole words only
        return cls(len(prefix), _digest(prefix)) if prefix else cls()

    def __call__(self, prompt: Prompt) -> str:
        """Return the text that a router reads for a prompt."""
        words = user_words(prompt)
        if _digest(words[: self.prefix_length]) == self.prefix_digest:
            return words[self.prefix_length :].lstrip()
        return words


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
