"""From a row's prompt, and the columns beside it, to the request that the model answered."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from routerlab.experiment.loading.columns import NESTS, plain
from routerlab.experiment.loading.costs import ESTIMATED_INPUT
from routerlab.experiment.loading.identity import CONTEXT, Digests, digests, text_digests
from routerlab.experiment.loading.inputs import as_text, parse_cell
from routerlab.experiment.loading.table import Table
from routerlab.text import Prompt
from routerlab.wire.chat import CHAT
from routerlab.wire.request import Request, text_digest
from routerlab.wire.values import as_builtin, objects

IMAGE_COLUMN = re.compile(
    "(input)?(image|img|photo|picture|screenshot)s?"
    "(url|uri|path|file|filename|name|id|base64|b64|data|bytes)?s?[0-9]?"
)
# These may be part of the request, or belong to one run, as retrieved passages do.
CONTEXT_COLUMN = re.compile(
    "(context|passage|document|article|paragraph|choice|option|instruction|question|query)s?"
    "|(chat|conversation)?history|messages|text|table|schema|responseformat|persona"
    "|(file|audio|video|attachment|pdf)s?(url|path|file|name|id)?|(option|choice)[a-e1-5]"
)


def identify(table: Table, prompts: pd.Series, found: Mapping[str, str]) -> pd.DataFrame:
    """Return the digests of each row's request, and its size where it is more than one text."""
    frame = table.frame
    others = [column for column in table.columns if column not in found.values()]
    system, tools = (_joined(frame, [found[r]] if r in found else []) for r in ("system", "tools"))
    images = _joined(frame, [column for column in others if IMAGE_COLUMN.fullmatch(_name(column))])
    context = _joined(frame, [c for c in others if CONTEXT_COLUMN.fullmatch(_name(c))])

    known: dict[tuple[object, ...], tuple[Any, ...]] = {}  # each request is read once
    rows = []
    for prompt, *beside in zip(prompts, system, tools, images, strict=True):
        key = (prompt if isinstance(prompt, str) else id(prompt), *beside)
        if key not in known:
            known[key] = _describe(prompt, *beside)
        rows.append(known[key])
    described = pd.DataFrame(rows, frame.index, [*Digests._fields, ESTIMATED_INPUT])
    described[CONTEXT] = [text and text_digest(text) for text in context]
    return described.dropna(axis="columns", how="all")


def _describe(prompt: Prompt, system: str, tools: str, image: str) -> tuple[Any, ...]:
    if isinstance(prompt, str) and not (system or tools or image):
        return *text_digests(prompt), None
    request = _request(prompt, system, tools, image)
    asked = list(request.messages)
    while asked and asked[-1].role == "assistant":  # a stored reply
        asked.pop()
    request = Request(request.system, asked, request.tools)
    return *digests(request), request.estimated_tokens


def _request(prompt: Prompt, system: str, tools: str, image: str) -> Request:
    turns: list[Mapping[str, Any]]
    turns = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)
    if image:
        turns.insert(0, {"role": "user", "content": [{"type": "image", "image": image}]})
    definitions = objects(parse_cell(tools)) or ([{"name": tools}] if tools else [])
    messages = [{"role": "system", "content": system}, *turns]
    return CHAT.read_request({"messages": messages, "tools": definitions})


def _name(column: str) -> str:
    """Return the name of a column, or of the object whose field it holds, as in `image.path`."""
    names = [name for name in column.split(".") if name not in (*NESTS, "doc")]
    return plain(names[0]) if names else ""


def _joined(frame: pd.DataFrame, columns: list[str]) -> list[str]:
    """Return each row's cells in these columns as one text, which is "" if they are empty."""
    if not columns:
        return [""] * len(frame)
    texts = (map(_as_text, frame[column].tolist()) for column in sorted(columns))
    return ["\n".join(filter(None, cells)) for cells in zip(*texts, strict=True)]


def _as_text(cell: Any) -> str:
    if not isinstance(cell, bytes) and pd.api.types.is_scalar(cell):
        text = as_text(cell).strip()
    else:
        text = json.dumps(cell, sort_keys=True, default=_as_json, ensure_ascii=False)
    return "" if text in ("[]", "{}", "null") else text


def _as_json(value: Any) -> object:
    """Stand in for what JSON cannot hold. A picture is known by its bytes."""
    if hasattr(value, "tolist"):
        return as_builtin(value)
    data = value.tobytes() if hasattr(value, "tobytes") else value
    return hashlib.sha256(data).hexdigest() if isinstance(data, bytes) else str(value)
