"""Joining requests to replies that a log keeps apart, as a batch's two files do."""

import sqlite3
from collections.abc import Iterator
from dataclasses import replace

from routerlab.traffic.call import LoggedCall
from routerlab.traffic.packing import PackedCall, pack, unpack
from routerlab.traffic.readers.contract import HalfCall

SCHEMA = """
CREATE TABLE waiting (id BLOB, is_request INTEGER, body BLOB, rest BLOB);
CREATE INDEX by_id ON waiting (id, is_request);
"""


class WaitingHalves:
    """The halves whose other half has not come yet, kept on disk.

    Ids may repeat from batch to batch, so the first request with an id gets the first reply.
    """

    def __init__(self) -> None:
        # With no name, SQLite makes a private temporary file, which goes when it is closed.
        self._database = sqlite3.connect("")
        self._database.executescript(SCHEMA)

    def join(self, half: HalfCall) -> LoggedCall | None:
        """Return the whole call if this half completes one. Otherwise keep the half."""
        key, is_request = half.id.encode(errors="replace"), half.call.request is not None
        found = self._database.execute(
            "SELECT rowid, body, rest FROM waiting WHERE id = ? AND is_request = ? "
            "ORDER BY rowid LIMIT 1",
            (key, not is_request),
        ).fetchone()
        if found is None:
            row = (key, is_request, *pack(half.call))
            self._database.execute("INSERT INTO waiting VALUES (?, ?, ?, ?)", row)
            return None
        self._database.execute("DELETE FROM waiting WHERE rowid = ?", found[:1])
        other = unpack(PackedCall(*found[1:]))
        asked, answered = (half.call, other) if is_request else (other, half.call)
        return replace(
            answered,
            request=asked.request,
            model=asked.model or answered.model,
            timestamp=answered.timestamp or asked.timestamp,
            session=asked.session or answered.session,
            is_batched=asked.is_batched or answered.is_batched,
            labels={**asked.labels, **answered.labels},
        )

    def count_requests(self) -> int:
        """Count the requests that have no reply."""
        query = "SELECT count(*) FROM waiting WHERE is_request"
        return int(self._database.execute(query).fetchone()[0])

    def replies(self) -> Iterator[LoggedCall]:
        """Yield the replies that have no request."""
        rows = self._database.execute("SELECT body, rest FROM waiting WHERE NOT is_request")
        return (unpack(PackedCall(*row)) for row in rows)

    def close(self) -> None:
        """Delete what is still waiting."""
        self._database.close()
