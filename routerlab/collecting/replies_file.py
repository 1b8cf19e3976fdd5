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
from typing import Any, Self

import filelock
import pydantic

from routerlab.errors import RouterlabError
from routerlab.progress import announce
from routerlab.wire.parts import Reasoning, ToolCall
from routerlab.wire.reply import Reply, StopReason
from routerlab.wire.tokens import estimate_tokens
from routerlab.wire.usage import Usage
from routerlab.wire.values import Json

FORMAT_KEY = "routerlab_replies"  # the only key of the first line
FORMAT = 1
# What a line calls each field of `Usage`.
USAGE_FIELDS = ["cost" if name == "billed" else name for name in Usage._fields]


def call_key(name: str, body: object) -> str:
    """Return the hash by which a call is known to be paid for. The server's address is no part."""
    return hashlib.sha256(json.dumps([name, body], sort_keys=True).encode()).hexdigest()[:32]


class CallLine(pydantic.BaseModel):
    """The keys of a line. A line that is refused is paid for again, so the types are lenient."""

    key: str
    id: str
    model: str
    spent: float
    reply: str | None = None
    error: str | None = None
    reasoning: str | None = None
    tool_calls: list[dict[str, Any]] = []
    stop_reason: pydantic.SkipValidation[StopReason | None] = None
    cut_off: bool | None = None  # what older files have in place of a `stop_reason` of "length"
    input_tokens: float | None = None
    output_tokens: float | None = None
    cache_read_tokens: float | None = None
    cache_write_tokens: float | None = None
    cache_write_1h_tokens: float | None = None
    reasoning_tokens: float | None = None
    cost: float | None = None  # what the provider said that it billed
    estimated_input_tokens: float | None = None
    latency: float | None = None
    model_id: str | None = None
    host: str | None = None

    def to_reply(self) -> Reply:
        """Return the reply that the line holds, or raise `ValueError` if it holds none."""
        stop_reason = "length" if self.cut_off else self.stop_reason
        usage = Usage(*(getattr(self, name) for name in USAGE_FIELDS))
        if self.error is not None:
            return Reply([], stop_reason, usage, self.error)
        if self.reply is None:
            raise ValueError("the line has neither a reply nor an error")
        reasoning = [] if self.reasoning is None else [Reasoning(self.reasoning)]
        tool_calls = [ToolCall(**call) for call in self.tool_calls]
        return Reply([*reasoning, self.reply, *tool_calls], stop_reason, usage)


@dataclass(frozen=True)
class StoredCall:
    """A call that was paid for. A call that failed is stored only if it was billed."""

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
    def from_line(cls, text: bytes) -> Self:
        """Return the call on a line, or raise `ValueError` or `TypeError` if it is damaged."""
        # Pydantic's own parser would refuse a reply that ends in half an emoji.
        line = CallLine.model_validate(json.loads(text))
        return cls(
            key=line.key,
            input_id=line.id,
            model_name=line.model,
            reply=line.to_reply(),
            spent=line.spent,
            latency=line.latency,
            model_id=line.model_id,
            host=line.host,
            estimated_input_tokens=line.estimated_input_tokens,
        )

    def to_line(self) -> Json:
        """Return the call under the keys of `CallLine`, without those that are empty."""
        reply = self.reply
        calls = [{"id": c.id, "name": c.name, "arguments": c.arguments} for c in reply.tool_calls]
        line = {
            "id": self.input_id,
            "model": self.model_name,
            **({"error": reply.error} if reply.error else {"reply": reply.text}),
            "tool_calls": calls or None,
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


class StoredCalls:
    """The calls in a file of replies."""

    def __init__(self) -> None:
        self.calls: list[StoredCall] = []  # all that have been paid for
        self.answers: dict[str, StoredCall] = {}  # those that did not fail, by key

    @staticmethod
    def read(path: Path) -> "StoredCalls":
        """Return the calls that a file holds now, if it exists, without touching it."""
        stored = StoredCalls()
        if path.exists():
            stored._parse(path.read_bytes(), path)
        return stored

    def _parse(self, content: bytes, path: Path) -> None:
        if not content:
            return
        header, *lines = content.splitlines()
        _check_header(header, path)
        for line in lines:
            # A line that a crash cut short is asked for again.
            with contextlib.suppress(ValueError, TypeError):
                self._remember(StoredCall.from_line(line))

    def _remember(self, call: StoredCall) -> None:
        self.calls.append(call)
        if not call.reply.error:
            self.answers[call.key] = call


class RepliesFile(StoredCalls):
    """An open file of replies. Another run on the same file waits until this one is closed."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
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
        """Write a call to the file at once. Several threads may do so."""
        with self._writing:
            self._append(json.dumps(call.to_line()) + "\n")
            self._remember(call)

    def close(self) -> None:
        """Let another run have the file."""
        self._file_lock.release()

    def _load(self) -> None:
        """Read the calls in the file, or write the first line of a new one."""
        content = self.path.read_bytes()
        self._parse(content, self.path)
        if not content:
            self._append(json.dumps({FORMAT_KEY: FORMAT}) + "\n")
        elif not content.endswith(b"\n"):
            self._append("\n")

    def _append(self, text: str) -> None:
        # Replies can be as private as the prompts.
        with open(self.path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(text.encode())


def _check_header(header: bytes, path: Path) -> None:
    """Raise unless the first line says that this is a file of replies in a known format."""
    try:
        version = json.loads(header)[FORMAT_KEY]
    except (ValueError, KeyError, TypeError):
        raise RouterlabError(
            f"{path} is not a file of replies that collect wrote, so it is left alone. "
            "Give another name with file=."
        ) from None
    if version != FORMAT:
        raise RouterlabError(
            f"{path} has format {version}, and this routerlab reads format {FORMAT}. "
            "Upgrade routerlab, or give another name with file=."
        )


def _lock(path: Path) -> filelock.BaseFileLock:
    """Return the file's lock, after waiting for any other run that holds it."""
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
