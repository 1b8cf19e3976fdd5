"""Writing records from a thread, so that no request waits for the disk."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from routerlab.errors import RouterlabError
from routerlab.records import store
from routerlab.records.rows import RevisionRow, Row

log = logging.getLogger(__name__)

WRITE_INTERVAL_S = 0.25
DELETE_INTERVAL_S = 3600
MAX_BYTES = 2**26  # of rows that wait for a disk that is full or locked
BYTES_PER_ROW = 500


class Recorder:
    """Keeps rows in memory until they can be written.

    `on_dropped` is called for each request that is lost, because too many are waiting or because
    SQLite refuses it.
    """

    def __init__(self, path: Path, on_dropped: Callable[[], object]) -> None:
        self.path, self._on_dropped = path, on_dropped
        self._waiting: list[Sequence[Row]] = []  # each request's rows
        self._bytes = 0
        self._problem: str | None = None
        self._revisions: list[RevisionRow] = []
        self._retention_days: float | None = None
        self._delete_at = 0.0
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="recording", daemon=True)
        self._thread.start()

    def begin(self, revision: RevisionRow, retention_days: float | None) -> None:
        """Record that a revision is now being served, and apply its retention."""
        with self._lock:
            self._waiting.append([revision])
            self._revisions.append(revision)
            self._retention_days, self._delete_at = retention_days, 0

    def add(self, rows: Sequence[Row], text: str | None = None) -> None:
        """Queue one request's rows, to be written together or not at all. `text` is its prompt."""
        size = BYTES_PER_ROW * len(rows) + len(text or "")
        with self._lock:
            if self._bytes + size > MAX_BYTES:
                self._on_dropped()
            else:
                self._waiting.append(rows)
                self._bytes += size

    def health(self) -> dict[str, Any]:
        """Return whether writing works, and if not, why."""
        return {"state": "failing" if self._problem else "ready", "problem": self._problem}

    def close(self) -> None:
        """Write what is waiting, and stop the thread."""
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._closing.wait(WRITE_INTERVAL_S):
            self._write_and_delete()
        self._write_and_delete()

    def _write_and_delete(self) -> None:
        try:
            self._flush()
            self._delete_expired()
        except Exception as error:  # nothing may end this thread while the endpoint runs
            # The message of an unforeseen error might quote a prompt.
            problem = str(error) if isinstance(error, RouterlabError) else type(error).__name__
            if not self._problem:
                log.warning("Records are waiting in memory: %s", problem)
            self._problem = problem
        else:
            self._problem = None

    def _flush(self) -> None:
        with self._lock:
            groups, size = self._waiting.copy(), self._bytes
            revisions = [[revision] for revision in self._revisions]
        if not groups:
            return
        # A file that has been moved away took the revisions with it.
        lost = [] if self.path.exists() else [each for each in revisions if each not in groups]
        refused = store.write_groups(self.path, [*lost, *groups])
        with self._lock:
            del self._waiting[: len(groups)]
            self._bytes -= size
        for _ in range(refused):
            log.warning("SQLite refused the record of a request, so it is dropped.")
            self._on_dropped()

    def _delete_expired(self) -> None:
        with self._lock:
            days, now = self._retention_days, time.time()
            if not days or now < self._delete_at:
                return
            serving = self._revisions[-1]
        store.delete_older(self.path, serving, now - days * 86400)
        self._delete_at = now + DELETE_INTERVAL_S
