"""The file of replies, which lets a run resume without paying twice.

It is JSON Lines: a first line with the format's version, then one line per call.
"""

import contextlib
import hashlib
import json
import os
import threading
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from routerlab.errors import RouterlabError

MARK, FORMAT = "routerlab_replies", 1


@dataclass(frozen=True)
class Call:
    reply: str
    input_tokens: float | None = None
    output_tokens: float | None = None
    cache_read_tokens: float | None = None
    cost: float | None = None  # if the endpoint reported one
    latency: float | None = None
    cut_off: bool | None = None


def key_of(name: str, body: object) -> str:
    """What makes a call the same as an earlier one. A server's address may change, so it is not."""
    return hashlib.sha256(json.dumps([name, body], sort_keys=True).encode()).hexdigest()[:32]


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.calls: dict[str, Call] = {}
        self.dearest: dict[str, float] = {}  # the cost of a call, by each model that has answered
        self.spent = 0.0
        self._lock = threading.Lock()
        content = path.read_bytes() if path.exists() else b""
        if not content:
            self._append(json.dumps({MARK: FORMAT}))
            return
        header, *lines = content.splitlines()
        self._check(header)
        for line in lines:
            # A line that a crash cut short is asked for again.
            with contextlib.suppress(ValueError, KeyError, TypeError):
                self._remember(json.loads(line))
        # This ends such a line, and shows that the file can be written before anything is paid.
        self._append("", end="" if content.endswith(b"\n") else "\n")

    def add(self, key: str, model: str, id_: str, call: Call, spent: float) -> None:
        known = {name: value for name, value in asdict(call).items() if value is not None}
        record = {"id": id_, "model": model, **known, "spent": round(spent, 12), "key": key}
        with self._lock:
            self._append(json.dumps(record))
            self._remember(record)

    def _remember(self, record: dict[str, Any]) -> None:
        known = {field.name for field in fields(Call)} & record.keys()
        self.calls[record["key"]] = Call(**{name: record[name] for name in known})
        model, spent = record["model"], record["spent"]
        self.dearest[model] = max(spent, self.dearest.get(model, 0))
        self.spent += spent

    def _append(self, line: str, end: str = "\n") -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # Replies can be as private as the prompts.
        with open(self.path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write((line + end).encode())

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
