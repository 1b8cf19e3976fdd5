"""The text and the id of each input."""

import ast
import contextlib
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from routerlab.experiment.loading.table import Table
from routerlab.text import Prompt, user_words
from routerlab.wire.values import as_builtin, valid_unicode

MAX_CHARACTERS = 4_000_000  # about a million tokens
_SHAREGPT = {"human": "user", "gpt": "assistant"}
_MESSAGES = re.compile(r"""\s*\[\s*\{\s*["']""")


def as_prompt(cell: Any) -> Prompt:
    """A cell as text or as chat messages, which a CSV holds as JSON or as Python wrote them."""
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
    """Spreadsheets and pandas store the whole number 7 as 7.0."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None or cell is pd.NA or cell != cell else str(cell)


def as_labels(cells: pd.Series) -> "pd.Series[str]":
    """Ids and names as text without padding, NaN where empty."""
    texts = cells if cells.dtype == "str" else cells.astype(object).map(as_text).astype("str")
    texts = texts.str.strip()
    return texts.where(texts != "")


def read_inputs(table: Table, column: str) -> pd.DataFrame:
    """For each row: the whole `prompt`, and the user's words as `input`."""
    cells = table.frame[column]
    if cells.dtype == "str":
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        values = distinct.tolist()
    else:
        codes, values = np.arange(len(cells)), cells.tolist()
    too_long = np.array([isinstance(v, str) and len(v) > MAX_CHARACTERS for v in values], bool)
    table.refuse(
        cells,
        pd.Series(too_long[codes], cells.index),
        f"It is longer than the limit of {MAX_CHARACTERS:,} characters. Shorten it.",
    )
    prompts = list(map(as_prompt, values))
    texts = [
        valid_unicode(p) if isinstance(p, str) else user_words(p)[:MAX_CHARACTERS] for p in prompts
    ]
    inputs = pd.DataFrame(
        {
            "prompt": pd.Series(prompts, dtype=object),
            "input": pd.Series([text if text.strip() else None for text in texts], dtype="str"),
        }
    )
    return inputs.take(codes).set_axis(cells.index)


def _messages(turns: Iterable[Any]) -> list[dict[str, Any]]:
    """The turns as chat messages, from that layout or from ShareGPT's; none if they are neither."""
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
