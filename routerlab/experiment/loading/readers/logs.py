"""Telling a user who gave a log of calls, in place of results, where to take it."""

import contextlib
import re
from collections.abc import Callable, Mapping
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, cast

import pandas as pd
import pyarrow.parquet
from fsspec.compression import compr
from fsspec.utils import infer_compression

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.readers import workbook
from routerlab.experiment.loading.readers.contract import ReadOptions, ResultsFile
from routerlab.experiment.loading.readers.delimited import SEPARATORS
from routerlab.experiment.loading.readers.files import find_files
from routerlab.experiment.loading.tables.columns import normalise_name, role_of

Loader = TypeVar("Loader", bound=Callable[..., Any])

HEAD_BYTES = 2**18
# Fields of batch files, and of the exports of Langfuse, LangSmith, LiteLLM and tracers.
LOG_FIELDS = re.compile(
    "customid|traceid|runtype|responsecost|calltype|resourcespans|(context)?spanid"
)
# Those of Inspect AI, promptfoo and lm-evaluation-harness, whose results have traces too.
RESULT_FIELDS = {"eval", "evalid", "testcase", "docid"}
REMEDY = "read it with rl.load_traffic, which needs no scores and opens compressed files"


def pointing_logs_to_traffic(load: Loader) -> Loader:
    """Return a loader whose error names `load_traffic` if its source seems to be a log."""

    @wraps(load)
    def load_or_point(source: object, **options: Any) -> Any:
        try:
            return load(source, **options)
        except RouterlabError as error:
            names = _field_names(source)
            plain_names, roles = set(map(normalise_name, names)), set(map(role_of, names))
            if plain_names & RESULT_FIELDS:
                raise
            if {"request", "response"} <= plain_names or any(
                map(LOG_FIELDS.fullmatch, plain_names)
            ):
                message = f"This looks like a log of calls, so {REMEDY}. As results: {error}"
            elif "score" not in roles and roles & {"reply", "model"}:
                message = f"{error} If this is a log of calls, {REMEDY}."
            else:
                raise
            raise RouterlabError(message) from None

    return cast(Loader, load_or_point)


def refuse_log(source: object) -> None:
    """Raise if a source of inputs has both requests and responses, and so is a log."""
    if {"request", "response"} <= set(map(normalise_name, _field_names(source))):
        raise RouterlabError(
            "This looks like a log of calls. Give rl.load_traffic(source) in its place, so that "
            "the logged replies take part."
        )


def _field_names(source: object) -> list[str]:
    """Return the names of the columns or fields at the start of a source."""
    if isinstance(source, list | tuple) and source:
        source = source[0]
        if isinstance(source, Mapping):
            return list(map(str, source))
    if isinstance(source, pd.DataFrame):
        return list(map(str, source.columns))
    if isinstance(source, str | PathLike):
        with contextlib.suppress(Exception):  # the loader's own error says what is wrong with it
            path = Path(source).expanduser()
            packed = sorted(file for file in path.glob("*") if infer_compression(file.name))
            return _field_names_in_file((packed or find_files(path))[0])
    return []


def _field_names_in_file(path: Path) -> list[str]:
    if path.suffix == ".parquet":
        return list(pyarrow.parquet.read_schema(path).names)
    if path.suffix in workbook.SUFFIXES:
        return workbook.read(ResultsFile(path, ReadOptions({})))[0].columns
    with path.open("rb") as file:
        content = compr[infer_compression(path.name)](file, mode="rb")
        head = content.read(HEAD_BYTES).decode(errors="replace")
    if re.search(r'^\W*\{\s*"', head, re.MULTILINE):
        return list(set(re.findall(r'"([\w .]+)"\s*:', head)))
    return re.split(f"[{SEPARATORS}]", head.partition("\n")[0])
