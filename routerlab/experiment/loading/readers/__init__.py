"""From whatever the user has to tables. A file's content decides which reader takes it."""

import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from backports.zstd import zipfile

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.columns import Columns, recognise
from routerlab.experiment.loading.readers import inspect_ai, lm_eval, promptfoo
from routerlab.experiment.loading.readers.delimited import read_delimited
from routerlab.experiment.loading.readers.frame import read_frame
from routerlab.experiment.loading.readers.records import flattened, parse_json, read_records
from routerlab.experiment.loading.readers.totals import without_totals
from routerlab.experiment.loading.readers.workbook import read_workbook
from routerlab.experiment.loading.table import Table, listed

Source: TypeAlias = "pd.DataFrame | str | os.PathLike[str] | Sequence[Any] | Mapping[str, Source]"

MAX_BYTES = 2 * 2**30  # of one file, unpacked
DELIMITED = (".csv", ".tsv")
JSON = (".json", ".jsonl", ".ndjson")
IN_FOLDERS = (*DELIMITED, *JSON, ".parquet", ".xlsx", ".xls", ".ods", ".eval")
# Hidden files, Excel's lock files, and the lists that Inspect keeps beside its logs.
NOT_RESULTS = (".", "~$", "logs.json", "listing.json", "eval-set.json")


@dataclass(frozen=True)
class Reading:
    columns: Columns
    encoding: str | None = None
    sheet: str | None = None


def read(source: Source, how: Reading) -> list[Table]:
    if isinstance(source, pd.DataFrame):
        tables = [without_totals(read_frame(source, "the DataFrame"), how.columns)]
    elif isinstance(source, str | os.PathLike):
        tables = _read_files(_files(Path(source).expanduser()), how)
    elif isinstance(source, Mapping):
        tables = [_of(model, t, how) for model, own in source.items() for t in read(own, how)]
    elif isinstance(source, Iterable) and not hasattr(source, "read"):
        tables = _read_several(list(source), how)
    else:
        raise RouterlabError(
            f"A {type(source).__name__} cannot be loaded. Give a DataFrame or a file's path."
        )
    if not (filled := [table for table in tables if len(table.frame)]):
        place = tables[0].place if tables else "the source"
        raise RouterlabError(f"There are no rows in {place}. Check that it is the right one.")
    return filled


def _read_several(sources: list[Any], how: Reading) -> list[Table]:
    if all(isinstance(one, Mapping) for one in sources):
        return [without_totals(read_records(sources, "the list"), how.columns)]
    if all(isinstance(one, str | os.PathLike) for one in sources):
        return _read_files([f for one in sources for f in _files(Path(one).expanduser())], how)
    return [table for one in sources for table in read(one, how)]


def _of(model: str, table: Table, how: Reading) -> Table:
    """The table as the results of the model that the user named for it."""
    column = recognise(table, how.columns, ["model"]).get("model", "model")
    if column in table.frame and len(held := table.frame[column].dropna().unique()) > 1:
        raise RouterlabError(
            f"{table.place} is given as the results of {model!r}, and holds {listed(held)}. "
            "Give the sources as a list to keep those names."
        )
    return replace(table, frame=table.frame.assign(**{column: str(model)}))


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        files = [
            file
            for file in path.rglob("*")
            if file.suffix.lower() in IN_FOLDERS
            and file.is_file()
            and not any(part.startswith(NOT_RESULTS) for part in file.relative_to(path).parts)
        ]
    else:
        files = [path] if path.exists() else list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not files:
        raise RouterlabError(f"There is no file of results at {path.absolute()}. Check the path.")
    return sorted(file for file in files if len(files) == 1 or not lm_eval.is_summary(file))


def _read_files(files: list[Path], how: Reading) -> list[Table]:
    """With one file per model, a file's name is the model's, or else its folder's is."""
    files = list({file.resolve(): file for file in files}.values())
    distinct = len({file.stem for file in files}) == len(files)
    tables = []
    for file in files:
        name = None if len(files) == 1 else file.stem if distinct else file.absolute().parent.name
        try:
            for table in _read_file(file, how):
                named = replace(table, name=table.name or name)
                tables.append(without_totals(named, how.columns) if table.is_plain else named)
        except UnicodeError as error:
            raise RouterlabError(
                f"{file} is not {how.encoding or 'UTF-8'} text. Save it as UTF-8, or name its "
                "encoding: encoding='cp1252' for Excel's CSV, encoding='utf-16' for its Unicode "
                "text."
            ) from error
        except (KeyError, TypeError, AttributeError) as error:
            raise RouterlabError(
                f"{file} is not laid out as its kind of file should be ({error!r}). Write it "
                "again, or save the results as a plain table."
            ) from error
        except (OSError, ValueError, LookupError, RecursionError, zipfile.BadZipFile) as error:
            raise RouterlabError(f"{file} could not be read: {error}") from error
    return tables


def _read_file(path: Path, how: Reading) -> list[Table]:
    _check_size(path, path.stat().st_size)
    with path.open("rb") as file:
        start, suffix = file.read(4), path.suffix.lower()
    if suffix in (".pkl", ".pickle"):
        raise RouterlabError(
            f"{path} is a pickle, which can run code when opened. If you trust it, pass "
            "pd.read_pickle(path) instead."
        )
    if suffix in (".gz", ".bz2", ".xz", ".zst"):
        raise RouterlabError(f"{path} is compressed. Unpack it first.")
    if start == b"PAR1":
        frame = pd.read_parquet(path, "pyarrow", to_pandas_kwargs={"maps_as_pydicts": "lossy"})
        table = read_frame(frame, str(path))
        return [replace(table, frame=flattened(table.frame))]
    if start == b"PK\x03\x04":
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
            if inspect_ai.is_archive(archive):
                return [inspect_ai.read_archive(archive, path)]
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return read_workbook(path, how.columns, how.sheet)
    with path.open(encoding=how.encoding or "utf-8-sig", newline="") as text:
        opens_as_json = text.read(1000).lstrip().startswith(("{", "["))
        text.seek(0)
        if suffix in DELIMITED or not (suffix in JSON or opens_as_json):
            return [read_delimited(text, str(path), how.columns)]
        values = parse_json(text.read(), path)
    for tool in (promptfoo, inspect_ai, lm_eval):
        if tool.wrote(values[0]):
            return list(tool.read(values, path))
    return [read_records(values, str(path))]


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise RouterlabError(
            f"{path} holds {size / 2**30:.1f} GiB, and the limit for one file is "
            f"{MAX_BYTES // 2**30} GiB. Split it, or drop the columns that routing does not need."
        )
