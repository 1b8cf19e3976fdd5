"""From any source to its calls, with a count of what could not be read."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.readers.contract import ReadOptions
from routerlab.experiment.rows.quoting import listed
from routerlab.traffic.call import LoggedCall
from routerlab.traffic.halves import WaitingHalves
from routerlab.traffic.readers.contract import BadRecord, HalfCall
from routerlab.traffic.readers.formats import READERS
from routerlab.traffic.readers.nesting import once_each
from routerlab.traffic.renaming import ColumnRenamer
from routerlab.traffic.sources.files import LogFiles, find_log_files
from routerlab.traffic.sources.json_files import PAGE_KEYS
from routerlab.traffic.sources.records import RecordStream, frame_records, python_record
from routerlab.wire.values import Json, objects

LogSource: TypeAlias = "pd.DataFrame | str | os.PathLike[str] | Iterable[Any]"

UNKNOWN_FORMAT = "in no known format"
MAX_CAUSES = 20
# What a reader raises when a field has a type that its format never gives it.
MALFORMED = (TypeError, ValueError, AttributeError, LookupError, OverflowError, RecursionError)


class LogReading:
    """One pass over a source.

    Attributes:
        bad_records: How many lines or rows could not be used, by cause.
    """

    def __init__(self, source: LogSource, options: ReadOptions) -> None:
        self.bad_records: Counter[str] = Counter()
        self._source, self._files = source, LogFiles(options)
        self._renamer = ColumnRenamer(options.columns)
        self._first_places: dict[str, str] = {}  # by cause
        self._lone_requests = self._lone_replies = 0

    def calls(self) -> Iterator[LoggedCall]:
        """Yield every call to a model."""
        with closing(WaitingHalves()) as halves:
            for stream in self._streams():
                for found in once_each(self._read_stream(stream)):
                    if call := halves.join(found) if isinstance(found, HalfCall) else found:
                        yield call
            self._lone_requests = halves.count_requests()
            for call in halves.replies():
                self._lone_replies += 1
                yield call
        self._renamer.check_all_found()

    def notes(self) -> list[str]:
        """Return a sentence for each thing that could not be read."""
        notes = [
            f"Skipped {number:,} {'record' if number == 1 else 'records'}: {cause} "
            f"({'' if number == 1 else 'the first is '}{self._first_places[cause]})."
            for cause, number in self.bad_records.most_common()
        ]
        if damaged := self._files.damaged:
            notes.append(
                f"Cut off or damaged, and read only as far as possible: {listed(damaged, 5)}."
            )
        if self._lone_replies:
            notes.append(
                f"Replies with no request: {self._lone_replies:,}. They count in the totals. To "
                "replay them, give the batch's input file too: rl.load_traffic([inputs, outputs])."
            )
        if self._lone_requests:
            notes.append(
                f"Requests with no reply: {self._lone_requests:,}. They are left out. Give the "
                "batch's output file too: rl.load_traffic([inputs, outputs])."
            )
        return notes

    def _streams(self) -> Iterator[RecordStream]:
        source = self._source
        is_one = isinstance(source, str | os.PathLike | pd.DataFrame | Mapping)
        if not (is_one or isinstance(source, Iterable)) or hasattr(source, "readline"):
            raise RouterlabError(
                f"A {type(source).__name__} cannot be loaded. Give the path of a file or a folder, "
                "a DataFrame, or a list of dicts."
            )
        paths: list[Path] = []
        items: Iterable[Any] = [source] if is_one else source  # type: ignore[assignment]
        for number, item in enumerate(items, 1):
            if isinstance(item, str | os.PathLike):
                paths += find_log_files(Path(item).expanduser())
            elif isinstance(item, pd.DataFrame):
                named_levels = [name for name in item.index.names if name and name not in item]
                frame = item.reset_index(named_levels) if named_levels else item
                yield RecordStream("the DataFrame", "row", frame_records(frame, count(1)))
            else:
                yield RecordStream("the list", "item", [(number, python_record(item))])
        yield from self._files.read(paths)

    def _read_stream(self, stream: RecordStream) -> Iterator[LoggedCall | HalfCall]:
        try:
            for number, record in stream.records:
                for found in self._read_record(record):
                    if isinstance(found, BadRecord):
                        self._count_bad(str(found), f"{stream.unit} {number:,} of {stream.place}")
                    else:
                        yield found
        except UnicodeError:
            raise RouterlabError(
                f"{stream.place} is not {self._files.options.encoding or 'UTF-8'} text. Save it as "
                "UTF-8, or name its encoding: encoding='cp1252' for Excel's CSV, encoding='utf-16' "
                "for its Unicode text."
            ) from None
        except (pyarrow.ArrowException, OSError):
            self._files.damaged.append(stream.place)

    def _read_record(self, record: Json | BadRecord) -> Iterator[LoggedCall | HalfCall | BadRecord]:
        if isinstance(record, BadRecord):
            yield record
            return
        record = self._renamer.rename(record)
        try:
            for reader in READERS:
                if reader.recognises(record):
                    yield from reader.read(record)
                    return
        except MALFORMED as error:
            yield error if isinstance(error, BadRecord) else BadRecord("a field of the wrong type")
            return
        page = next(filter(None, (objects(record.get(key)) for key in PAGE_KEYS)), None)
        if page is None:
            yield BadRecord(UNKNOWN_FORMAT)
        for item in page or ():
            yield from self._read_record(item)

    def _count_bad(self, cause: str, place: str) -> None:
        if cause not in self.bad_records and len(self.bad_records) >= MAX_CAUSES:
            cause = "other faults"
        self.bad_records[cause] += 1
        self._first_places.setdefault(cause, place)
