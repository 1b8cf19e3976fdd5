"""Deciding which rows answer the same input, by their ids or by the digests of their requests."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.parsing.request_digests import CONTEXT_DIGEST, DIGEST_COLUMNS
from routerlab.experiment.loading.tables.columns import Columns
from routerlab.experiment.near_duplicates.words import count_words, read_wording
from routerlab.experiment.rows.checks import MIN_INPUTS
from routerlab.experiment.rows.column_names import MAIN_COLUMNS, PROPENSITY
from routerlab.experiment.rows.quoting import quoted
from routerlab.wire.request import text_digest

SETUP_DIGESTS = ("system_digest", "tools_digest", "files_digest")
TEXTS_COMPARED = 100
PAIRED_SHARE = 0.8  # between the half that a random split gives, and all


def match_inputs(rows: pd.DataFrame, columns: Columns, input_column: str) -> pd.DataFrame:
    """Return the rows with one id and one text for every input, and without the digests."""
    keys = input_keys(rows)
    has_ids = ids_name_inputs(rows, keys)
    _check_shared(rows, has_ids, input_column)
    if not has_ids:
        rows = rows.rename(columns={"id": "row_id"}).assign(id=input_ids(rows, keys))
    else:
        pooled = columns.get("variant", "") is None
        _check_requests(rows, input_keys(rows, ignoring=["system_digest"]) if pooled else keys)
    if "group" in rows:
        rows = rows.assign(
            group=rows["group"].fillna(rows.groupby("id")["group"].transform("first"))
        )
    spellings = rows.drop_duplicates(["id", "input"]).sort_values("input")
    if spellings["id"].duplicated().any():
        same = ["id", "words_digest"]
        texts = spellings.drop_duplicates(same).set_index(same)["input"]
        rows = rows.assign(input=rows[same].join(texts, on=same)["input"])
    return rows[[*MAIN_COLUMNS, *rows.columns.drop([*MAIN_COLUMNS, *DIGEST_COLUMNS])]]


def ids_name_inputs(rows: pd.DataFrame, keys: "pd.Series[str]") -> bool:
    """Tell whether the ids name inputs. Ids that models do not share may only number the rows."""
    if "id" not in rows or rows["id"].isna().any():
        return False
    return _count_shared(rows["id"], rows["model"]) > 0 or not _count_shared(keys, rows["model"])


def _count_shared(values: pd.Series, models: pd.Series) -> int:
    """Return how many of the values more than one model has."""
    pairs = pd.DataFrame({"value": values, "model": models}).drop_duplicates()
    return pairs["value"][pairs["value"].duplicated()].nunique()


def _check_shared(rows: pd.DataFrame, has_ids: bool, input_column: str) -> None:
    """Refuse a column that is the model's or the judge's own text, and only named like an input."""
    texts = rows["words_digest"]
    shared, second_most = _count_shared(texts, rows["model"]), 0
    if len(counts := texts.groupby(rows["model"]).nunique().nlargest(2)) == 2:
        second_most = counts.iloc[1]
    if shared >= second_most / 2:
        return
    # The models of an A/B test share no text either, but their texts do not come in pairs.
    may_be_paired = not has_ids and shared < MIN_INPUTS and PROPENSITY not in rows
    if (has_ids and _ids_hold_several(rows)) or (
        may_be_paired and _come_in_pairs(rows, *counts.index)
    ):
        raise RouterlabError(
            f"{'Hardly any' if shared else 'No'} text is shared between the models, so "
            f"{input_column!r} is probably not the input. It may be a judge's prompt, which quotes "
            "each reply. Name the column with the user's words, as in columns={'input': 'its "
            "name'}, or add one. If it is the input, run the models on the same inputs, or for an "
            "A/B test add a `propensity` column."
        )


def _ids_hold_several(rows: pd.DataFrame) -> bool:
    """Tell whether most ids have more than one text."""
    return bool((rows.groupby("id")["input"].nunique() > 1).mean() > 0.5)


def _come_in_pairs(rows: pd.DataFrame, model: str, other: str) -> bool:
    """Tell whether a model's texts are each more like one of another's than like any of its own."""
    own, others = (rows["input"][rows["model"] == name].unique() for name in (model, other))
    wordings = [read_wording(text, keep_stamps=True).words for text in (*own, *others)]
    words = count_words(wordings)
    rare_words = words.counts.sign().multiply(1 / words.usage).tocsr()
    sample = np.random.default_rng(0).permutation(len(own))[:TEXTS_COMPARED]
    likeness = (rare_words[sample] @ rare_words.T).toarray()
    likeness[np.arange(len(sample)), sample] = 0
    nearest_own, nearest_other = (part.max(axis=1) for part in np.hsplit(likeness, [len(own)]))
    return bool((nearest_other > nearest_own).mean() > PAIRED_SHARE)


def _check_requests(rows: pd.DataFrame, keys: "pd.Series[str]") -> None:
    """Refuse an id under which one model answered two requests that end in the same words."""
    runs = rows[["id", "model", "input"]].assign(key=keys).drop_duplicates()
    if len(clashing := runs["id"][runs.duplicated(["id", "model", "input"])].unique()):
        raise RouterlabError(
            f"{len(clashing):,} of the ids, such as {quoted(clashing[0])}, name requests that "
            "differ in their system message, tools, files or earlier turns. These are not repeats. "
            "Correct the ids, or give columns={'id': None} to make each request an input."
        )


def input_keys(rows: pd.DataFrame, ignoring: Collection[str] = ()) -> "pd.Series[str]":
    """Return a key for each row that is equal only for rows of the same input."""
    keys = rows["words_digest"]
    for part in SETUP_DIGESTS:
        if part not in ignoring and not _is_set_by_model(rows[part], keys, rows["model"]):
            keys = keys + part + rows[part]
    for part in ("turns_digest", CONTEXT_DIGEST):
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
