"""Which rows answer the same request.

A request is compared part by part, because a part may belong to the model and not to the input:
a system message that was written for one model, or the model's own earlier replies.
"""

from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from routerlab.text import message_words
from routerlab.wire.parts import Image, Message, OtherPart
from routerlab.wire.request import Request, text_digest


class Digests(NamedTuple):
    """The digest of a request, and of each of its parts. A part that it lacks has ""."""

    digest: str
    words_digest: str  # all that the user wrote
    system_digest: str
    tools_digest: str
    files_digest: str  # images, audio and documents
    turns_digest: str  # the whole conversation, with earlier replies and tool results


CONTEXT = "context_digest"  # of columns that may be part of the request, or of one run
DIGESTS = [*Digests._fields, CONTEXT]
SETUP = ("system_digest", "tools_digest", "files_digest")


def digests(request: Request) -> Digests:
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


def input_keys(rows: pd.DataFrame, ignoring: Collection[str] = ()) -> "pd.Series[str]":
    """Return a key for each row that is equal only for rows of the same input."""
    keys = rows["words_digest"]
    for part in SETUP:
        if part not in ignoring and not _is_set_by_model(rows[part], keys, rows["model"]):
            keys = keys + part + rows[part]
    for part in ("turns_digest", CONTEXT):
        keys = keys + rows[part].where(_is_shared(rows[part], keys, rows["model"]), "")
    return keys


def input_ids(rows: pd.DataFrame, keys: "pd.Series[str]") -> "pd.Series[str]":
    """Return an id for each key: the digest of its request, where that tells it from the others."""
    first = pd.DataFrame({"key": keys, "id": rows["digest"]}).sort_values("id")
    ids = first.drop_duplicates("key").set_index("key")["id"]
    clashing = ids.duplicated(keep=False)
    ids[clashing] = ids.index[clashing].map(text_digest)
    return keys.map(ids)


def _is_set_by_model(values: pd.Series, keys: pd.Series, models: pd.Series) -> bool:
    """Tell whether a part only tells models apart: none varies it, and no value is everyone's."""
    if not (given := values != "").any():
        return True
    is_common = models[given].groupby(values[given]).nunique().max() == models.nunique()
    return not is_common and bool(values.groupby([keys, models]).nunique().max() == 1)


def _is_shared(values: pd.Series, keys: pd.Series, models: pd.Series) -> "pd.Series[bool]":
    """Tell for each row whether this part divides its key into inputs that the models share.

    It does not where each model has a history of its own, as in the second turn of MT-bench.
    """
    runs = pd.DataFrame({"key": keys, "value": values, "model": models}).drop_duplicates()
    runs = runs[runs["key"].isin(runs["key"][runs.duplicated(["key", "model"])])]
    shared = runs.duplicated(["key", "value"], keep=False).groupby(runs["key"]).mean()
    return keys.isin(shared.index[shared > 0.5])
