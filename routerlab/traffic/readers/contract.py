"""What a reader of one format of log must provide.

A record is one JSON object of a file, or one row of a table. A row's cells may be JSON inside a
text, and an empty cell is left out.
"""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from routerlab.traffic.call import LoggedCall
from routerlab.wire.values import Json


class BadRecord(ValueError):
    """A record of a known format that cannot be used. Its message names the cause, and no value."""


class HalfCall(NamedTuple):
    """The request or the reply of a call whose other half is in another record, as in a batch."""

    id: str  # which the two halves share
    call: LoggedCall  # with a `request`, or else with the reply


class LogReader(Protocol):
    """A module that reads one format."""

    @property
    def NAME(self) -> str:
        """The format, as a user calls it."""

    def recognises(self, record: Json) -> bool:
        """Tell whether a record is in this format, whether or not it is a call to a model."""

    def read(self, record: Json) -> Iterable[LoggedCall | HalfCall]:
        """Return the calls to a model in a record, or raise `BadRecord`.

        A record of anything else, such as a trace's parent span or an embedding, gives none.
        """
