"""Reading single cells as text, labels, prompts or objects."""

import ast
import contextlib
import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from routerlab.text import Prompt
from routerlab.wire.values import as_builtin

_SHAREGPT = {"human": "user", "gpt": "assistant"}
_MESSAGES = re.compile(r"""\s*\[\s*\{\s*["']""")
# What scripts and SDKs leave where a reply should be. "TypeError" may be a real answer.
ERROR_TEXT = (
    r"(?i)\s*(\$error\$|[\[<(]\s*(api[ _])?(error|timeout)\s*[\]>):]|(api[ _])?error\s*$"
    r"|(api[ _]?(call )?|http )error\b|error code:? ?[45]\d\d|\{\s*[\"']error[\"']\s*:"
    r"|(error: )?((openai|anthropic|litellm|httpx|requests)\.[\w.]*(error|timeout)"
    r"|(ratelimit|api\w*|authentication|badrequest|internalserver|serviceunavailable)error"
    r"|request (timed out|failed)|rate limit (reached|exceeded)|connection error)"
    r"|error: .{0,80}(\b[45]\d\d\b|rate.?limit|timed? ?out|overloaded|quota))"
)


def as_prompt(cell: Any) -> Prompt:
    """Return a cell as text or as chat messages, which a CSV holds as JSON or as Python's repr."""
    if isinstance(cell, str) and _MESSAGES.match(cell):
        parsed = parse_cell(cell)
        return (isinstance(parsed, list) and _messages(parsed)) or cell
    if isinstance(cell, Mapping | list | tuple | np.ndarray):
        cell = json.loads(json.dumps(as_builtin(cell), default=str))
        if messages := _messages([cell] if isinstance(cell, Mapping) else cell):
            return messages
        if isinstance(cell, list) and all(isinstance(turn, str) for turn in cell):
            return "\n".join(cell)
        return json.dumps(cell, ensure_ascii=False)
    return as_text(cell)


def parse_cell(cell: object) -> Any:
    """Return the list or object that a text spells, as JSON or as Python. Leave other cells."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError):
                return parse(cell)
    return cell


def as_text(cell: object) -> str:
    """Return a cell as text: "" if it is empty, and "7" for the 7.0 that spreadsheets store."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None or cell is pd.NA or cell != cell else str(cell)


def as_labels(cells: pd.Series) -> "pd.Series[str]":
    """Return ids or names as text without padding, and NaN where they are empty."""
    texts = cells if cells.dtype == "str" else cells.astype(object).map(as_text).astype("str")
    texts = texts.str.strip()
    return texts.where(texts != "")


def _messages(turns: Iterable[Any]) -> list[dict[str, Any]]:
    """Return OpenAI's or ShareGPT's turns as chat messages, or [] if they are neither."""
    messages = []
    for turn in turns:
        match turn:
            case {"role": _}:
                messages.append(dict(turn))
            case {"from": str(speaker), "value": content}:
                messages.append({"role": _SHAREGPT.get(speaker, speaker), "content": content})
            case _:
                return []
    return messages


def is_blank(cells: pd.Series) -> "pd.Series[bool]":
    """Tell for each cell whether it is empty or holds only spaces."""
    if cells.dtype == "str":
        return cells.fillna("").str.strip() == ""
    if cells.dtype == object:
        return cells.isna() | cells.map(lambda c: isinstance(c, str) and not c.strip()).astype(bool)
    return cells.isna()


def fold_name(name: str) -> str:
    """Return a model's name in a form that is equal for spellings that differ only in case."""
    return unicodedata.normalize("NFKC", name).casefold()


def is_among(name: str, models: Collection[str]) -> bool:
    """Tell whether a name is one of these models', in any case."""
    return fold_name(name) in map(fold_name, models)
