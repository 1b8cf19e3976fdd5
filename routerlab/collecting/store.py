"""The file of replies, which lets a run resume without paying twice.

It is JSON Lines: a first line with the format's version, then one line per call.
"""

import contextlib
import hashlib
import json
import os
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import filelock

from routerlab.errors import RouterlabError
from routerlab.progress import announce
from routerlab.wire.parts import Reasoning, ToolCall
from routerlab.wire.reply import Reply
from routerlab.wire.tokens import estimate_tokens
from routerlab.wire.usage import Usage
from routerlab.wire.values import Json

MARK, FORMAT = "routerlab_replies", 1
USAGE_FIELDS = ["cost" if name == "billed" else name for name in Usage._fields]


def call_key(name: str, body: object) -> str:
    """Return what makes a call the same as an earlier one. The server's address is no part."""
    return hashlib.sha256(json.dumps([name, body], sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class StoredCall:
    """One line of the file. A call that failed has one only if it was billed."""

    key: str
    input_id: str
    model_name: str
    reply: Reply
    spent: float  # USD, at the price that was given then
    latency: float | None = None
    model_id: str | None = None
    host: str | None = None
    estimated_input_tokens: float | None = None  # if the provider counted none

    @classmethod
    def from_line(cls, line: Json) -> Self:
        reasoning = [Reasoning(line["reasoning"])] if "reasoning" in line else []
        tool_calls = [ToolCall(**call) for call in line.get("tool_calls", ())]
        reply = Reply(
            [] if "error" in line else [*reasoning, line["reply"], *tool_calls],
            "length" if line.get("cut_off") else line.get("stop_reason"),
            Usage(*map(line.get, USAGE_FIELDS)),
            line.get("error"),
        )
        details = map(line.get, ("latency", "model_id", "host", "estimated_input_tokens"))
        return cls(line["key"], line["id"], line["model"], reply, float(line["spent"]), *details)

    def to_line(self) -> Json:
        reply = self.reply
        line = {
            "id": self.input_id,
            "model": self.model_name,
            **({"error": reply.error} if reply.error else {"reply": reply.text}),
            "tool_calls": [call._asdict() for call in reply.tool_calls] or None,
            "reasoning": reply.reasoning or None,
            "stop_reason": reply.stop_reason,
            **dict(zip(USAGE_FIELDS, reply.usage, strict=True)),
            "estimated_input_tokens": self.estimated_input_tokens,
            "latency": self.latency,
            "model_id": self.model_id,
            "host": self.host,
            "spent": round(self.spent, 12),
            "key": self.key,
        }
        return {name: value for name, value in line.items() if value is not None}


def complete_usage(reply: Reply, estimated_input_tokens: float | None) -> Usage:
    """Return a reply's usage, with estimates from lengths for what the provider did not count."""
    usage = reply.usage
    if not usage.input_tokens:
        usage = usage._replace(input_tokens=estimated_input_tokens)
    if usage.output_tokens is None:
        written = estimate_tokens(reply.reasoning + reply.transcript)
        usage = usage._replace(output_tokens=written)
    return usage


class Store:
    """An open file of replies. Another run on the same file waits until this one is closed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.calls: list[StoredCall] = []  # all that have been paid for
        self.answers: dict[str, StoredCall] = {}  # those that did not fail, by key
        self._writing = threading.Lock()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._append("")  # shows that the file can be written, before anything is paid
        self._file_lock = _lock(path)
        try:
            self._load()
        except BaseException:
            self.close()
            raise

    def add(self, call: StoredCall) -> None:
        with self._writing:
            self._append(json.dumps(call.to_line()) + "\n")
            self._remember(call)

    def close(self) -> None:
        self._file_lock.release()

    def _load(self) -> None:
        content = self.path.read_bytes()
        if not content:
            self._append(json.dumps({MARK: FORMAT}) + "\n")
            return
        header, *lines = content.splitlines()
        self._check(header)
        for line in lines:
            # A line that a crash cut short is asked for again.
            with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
                self._remember(StoredCall.from_line(json.loads(line)))
        if not content.endswith(b"\n"):
            self._append("\n")

    def _remember(self, call: StoredCall) -> None:
        self.calls.append(call)
        if not call.reply.error:
            self.answers[call.key] = call

    def _append(self, text: str) -> None:
        # Replies can be as private as the prompts.
        with open(self.path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(text.encode())

    def _check(self, header: bytes) -> None:
        try:
            version = json.loads(header)[MARK]
        except (ValueError, KeyError, TypeError):
            raise RouterlabError(
                f"{self.path} is not a file of replies that collect wrote, so it is left alone. "
                "Give another name with file=."
            ) from None
        if version != FORMAT:
            raise RouterlabError(
                f"{self.path} has format {version}, and this routerlab reads format {FORMAT}. "
                "Upgrade routerlab, or give another name with file=."
            )


def _lock(path: Path) -> filelock.BaseFileLock:
    real = path.resolve()
    lock = filelock.FileLock(real.with_name(f".{real.name}.lock"), thread_local=False)
    if not _acquire(lock, seconds=0):
        announce(
            f"Another collect is still writing to {path}. This one starts when that has ended."
        )
        # filelock refuses an endless wait for a lock that the same thread took, as after a Stop.
        while not _acquire(lock, seconds=60):
            pass
    return lock


def _acquire(lock: filelock.BaseFileLock, seconds: float) -> bool:
    with contextlib.suppress(filelock.Timeout):
        lock.acquire(timeout=seconds)
    return lock.is_locked
