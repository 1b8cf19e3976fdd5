"""Finding a log's files, unpacking them as they are read, and telling what each one holds."""

import codecs
import glob
import io
import lzma
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import IO, Any

from fsspec.compression import compr
from fsspec.utils import infer_compression

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.readers import workbook
from routerlab.experiment.loading.readers.contract import (
    CSV_SUFFIXES,
    JSON_SUFFIXES,
    PARQUET_SIGNATURE,
    ReadOptions,
)
from routerlab.progress import byte_progress
from routerlab.traffic.sources.json_files import read_json
from routerlab.traffic.sources.records import RecordStream
from routerlab.traffic.sources.table_files import read_csv, read_parquet, read_workbook

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

LOG_SUFFIXES = {*JSON_SUFFIXES, *CSV_SUFFIXES, *workbook.SUFFIXES, ".parquet", ".log", ".zip"}
HIDDEN = (".", "~$", "__MACOSX")
SQLITE_SIGNATURE = b"SQLite format 3\0"
DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, ZstdError, zipfile.BadZipFile)
CHUNK_BYTES = 2**18


def find_log_files(path: Path) -> list[Path]:
    """Return the files that a file's path, a folder or a pattern stands for."""
    if path.is_dir():
        files = [file for file in path.rglob("*") if _is_log_name(file.relative_to(path))]
    elif path.exists():
        return [path]
    else:
        files = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not (files := sorted(filter(Path.is_file, files))):
        raise RouterlabError(f"There is no log at {path.absolute()}. Check the path.")
    return files


def _is_log_name(name: PurePath) -> bool:
    """Tell whether a file of a folder or an archive is named as logs are, like `app.log.2.gz`."""
    is_hidden = any(part.startswith(HIDDEN) for part in name.parts)
    return not is_hidden and not LOG_SUFFIXES.isdisjoint(map(str.lower, name.suffixes))


class LogFiles:
    """Reads files one after another, with a progress bar.

    Attributes:
        damaged: The files that could not be read to their end.
    """

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.damaged: list[str] = []

    def read(self, paths: Iterable[Path]) -> Iterator[RecordStream]:
        """Yield each file's records, which must be used up before the next are asked for."""
        paths = list({path.resolve(): path for path in paths}.values())
        with byte_progress("Reading", sum(path.stat().st_size for path in paths)) as bar:
            for path in paths:
                try:
                    if path.suffix.lower() in workbook.SUFFIXES:
                        yield from read_workbook(path, self.options.columns)
                        continue
                    with io.BufferedReader(_CountedFile(path, bar), CHUNK_BYTES) as file:
                        yield from self._unpack(file, path.name, str(path))
                except OSError as error:
                    raise RouterlabError(f"{path} could not be read: {error.strerror}.") from None

    def _unpack(self, file: IO[bytes], name: str, place: str) -> Iterator[RecordStream]:
        compression = infer_compression(name)
        if compression != "zip":
            yield self._read_content(compr[compression](file, mode="rb"), name, place)
            return
        try:
            with zipfile.ZipFile(file) as archive:
                members = [each for each in archive.namelist() if not each.endswith("/")]
                for member in [m for m in members if _is_log_name(PurePath(m))] or members:
                    with archive.open(member) as inner:
                        yield from self._unpack(inner, member, f"{member} in {place}")
        except (zipfile.BadZipFile, RuntimeError):  # the second is for a password
            self.damaged.append(place)

    def _read_content(self, file: IO[bytes], name: str, place: str) -> RecordStream:
        if name.lower().endswith(".parquet"):
            return RecordStream(place, "row", read_parquet(file))
        content = io.BufferedReader(_Chunks(self._utf8_chunks(file, place)), CHUNK_BYTES)
        head = content.peek()
        if head.startswith(SQLITE_SIGNATURE):
            raise RouterlabError(
                f"{place} is a database. If it holds the records of a routerlab endpoint, open it "
                "with rl.load_records: records keep no whole requests to replay. Otherwise, export "
                "its calls as JSON Lines or CSV."
            )
        if head.startswith(PARQUET_SIGNATURE):
            return RecordStream(place, "row", read_parquet(file))
        if _is_json(name, head):
            return read_json(content, head, place)
        return RecordStream(place, "line", read_csv(content, self.options.columns))

    def _utf8_chunks(self, file: Any, place: str) -> Iterator[bytes]:
        chunks = self._chunks(file, place)
        if self.options.encoding is None:
            return chunks
        return (text.encode() for text in codecs.iterdecode(chunks, self.options.encoding))

    def _chunks(self, file: Any, place: str) -> Iterator[bytes]:
        """Yield a file's bytes in large chunks, up to its end or to where it is damaged."""
        chunk = b""
        try:
            while piece := file.read1(CHUNK_BYTES - len(chunk)):  # `read` loses a last piece
                chunk += piece
                if len(chunk) == CHUNK_BYTES:
                    yield chunk
                    chunk = b""
        except DAMAGE:
            self.damaged.append(place)
        yield chunk


def _is_json(name: str, head: bytes) -> bool:
    """Tell whether a file's suffixes, or else its first lines, say that it is JSON."""
    suffixes = set(PurePath(name.lower()).suffixes)
    if suffixes & {*JSON_SUFFIXES, *CSV_SUFFIXES}:
        return suffixes.isdisjoint(CSV_SUFFIXES)
    return bool(re.search(rb'(?:^(?:\xef\xbb\xbf)?[\s\[]*|\n)\{\s*"', head))


class _CountedFile(io.FileIO):
    """A file that moves a progress bar as it is read."""

    def __init__(self, path: Path, bar: Any) -> None:
        super().__init__(path)
        self._bar = bar

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer) or 0
        self._bar.update(count)
        return count


class _Chunks(io.RawIOBase):
    """Chunks of bytes as a file."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._unread = filter(None, chunks), b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        unread = self._unread or next(self._chunks, b"")
        count = min(len(buffer), len(unread))
        buffer[:count], self._unread = unread[:count], unread[count:]
        return count
