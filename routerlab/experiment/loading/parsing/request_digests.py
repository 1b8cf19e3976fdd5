"""Digests of the request that each row answered, by which rows are later matched to inputs.

Each part of a request has a digest of its own, because a part may belong to the model and not to
the input: a system message that was written for one model, or the model's own earlier replies.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from routerlab.experiment.loading.tables.cells import as_text, parse_cell
from routerlab.experiment.loading.tables.columns import PARENT_KEYS, normalise_name
from routerlab.experiment.loading.tables.table import Table
from routerlab.experiment.rows.column_names import ESTIMATED_INPUT
from routerlab.text import Prompt, message_words
from routerlab.wire.chat import CHAT
from routerlab.wire.parts import Image, Message, OtherPart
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
CONTEXT_DIGEST = "context_digest"  # of columns that may be part of the request, or of one run


class Digests(NamedTuple):
    """The digest of a request, and of each of its parts. A part that it lacks has ""."""

    digest: str
    words_digest: str  # all that the user wrote
    system_digest: str
    tools_digest: str
    files_digest: str  # images, audio and documents
    turns_digest: str  # the whole conversation, with earlier replies and tool results


DIGEST_COLUMNS = [*Digests._fields, CONTEXT_DIGEST]


def digest_requests(table: Table, prompts: pd.Series, found: Mapping[str, str]) -> pd.DataFrame:
    """Return the digests of each row's request, and its size where it is more than one text."""
    frame = table.frame
    others = [column for column in table.columns if column not in found.values()]
    system, tools = (_joined(frame, [found[r]] if r in found else []) for r in ("system", "tools"))
    images = _joined(
        frame, [column for column in others if IMAGE_COLUMN.fullmatch(_base_name(column))]
    )
    context = _joined(frame, [c for c in others if CONTEXT_COLUMN.fullmatch(_base_name(c))])

    known: dict[tuple[object, ...], tuple[Any, ...]] = {}  # each request is read once
    rows = []
    for prompt, *beside in zip(prompts, system, tools, images, strict=True):
        key = (prompt if isinstance(prompt, str) else id(prompt), *beside)
        if key not in known:
            known[key] = _digests_and_size(prompt, *beside)
        rows.append(known[key])
    described = pd.DataFrame(rows, frame.index, [*Digests._fields, ESTIMATED_INPUT])
    described[CONTEXT_DIGEST] = [text and text_digest(text) for text in context]
    return described.dropna(axis="columns", how="all")


def _digests_and_size(prompt: Prompt, system: str, tools: str, image: str) -> tuple[Any, ...]:
    """Return a request's digests, and then its estimated tokens if it is more than one text."""
    if isinstance(prompt, str) and not (system or tools or image):
        return *text_digests(prompt), None
    request = _request(prompt, system, tools, image)
    asked = list(request.messages)
    while asked and asked[-1].role == "assistant":  # a stored reply
        asked.pop()
    request = Request(request.system, asked, request.tools)
    return *request_digests(request), request.estimated_tokens


def _request(prompt: Prompt, system: str, tools: str, image: str) -> Request:
    """Return the request that a prompt and the columns beside it make together."""
    turns: list[Mapping[str, Any]]
    turns = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)
    if image:
        turns.insert(0, {"role": "user", "content": [{"type": "image", "image": image}]})
    definitions = objects(parse_cell(tools)) or ([{"name": tools}] if tools else [])
    messages = [{"role": "system", "content": system}, *turns]
    return CHAT.read_request({"messages": messages, "tools": definitions})


def _base_name(column: str) -> str:
    """Return the name of a column, or of the object whose field it holds, as in `image.path`."""
    names = [name for name in column.split(".") if name not in (*PARENT_KEYS, "doc")]
    return normalise_name(names[0]) if names else ""


def _joined(frame: pd.DataFrame, columns: list[str]) -> list[str]:
    """Return each row's cells in these columns as one text, which is "" if they are empty."""
    if not columns:
        return [""] * len(frame)
    texts = (map(_as_text, frame[column].tolist()) for column in sorted(columns))
    return ["\n".join(filter(None, cells)) for cells in zip(*texts, strict=True)]


def _as_text(cell: Any) -> str:
    """Return any cell as a text that is equal for equal cells, and "" for an empty one."""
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


def request_digests(request: Request) -> Digests:
    """Return the digests of a request."""
    turns = [message for message in request.messages if message.role != "system"]
    later = (text for turn in request.messages if turn.role == "system" for text in turn.texts)
    system = [text for text in (*request.system, *later) if text.strip()]
    asked = [turn for turn in turns if turn.role == "user"]
    words = tuple(map(message_words, asked))
    files = tuple(p for turn in asked for p in turn.parts if isinstance(p, Image | OtherPart))
    return Digests(
        Request(system, turns, request.tools).digest,
        Request(messages=[Message("user", words)]).digest,
        Request(system).digest if system else "",
        Request(tools=request.tools).digest if request.tools else "",
        Request(messages=[Message("user", files)]).digest if files else "",
        Request(messages=turns).digest,
    )


def text_digests(text: str) -> Digests:
    """Return the digests of a request that is only one text."""
    digest = text_digest(text)
    return Digests(digest, digest, "", "", "", digest)
