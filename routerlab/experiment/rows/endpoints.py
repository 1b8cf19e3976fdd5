"""What a table of results tells an export: each model's price, and its id at its provider."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from routerlab.experiment.rows.column_names import PROVIDER_MODEL
from routerlab.providers.names import LABELLED
from routerlab.providers.prices import Price

# A `model_id` may as well be a database's key, which is a number, a word or a UUID.
MODEL_ID_PATTERN = r"(?![0-9a-fA-F-]+$)\S*[a-zA-Z]\S*[-/:]\S+"


def labelled_id(provider: str, model: str) -> str:
    """Return a model's id, with its provider in front if `model_id` knows how to take that off.

    The provider matters to an export, because a gateway such as OpenRouter wants it in the id.
    """
    label = f"{provider}:{model}"
    return label if LABELLED.fullmatch(label) else model


def model_ids(rows: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Return a mapping with `model` for each model whose rows agree on an id beside its name."""
    columns = rows.reindex(columns=[PROVIDER_MODEL, "model_id"]).astype("str")
    other = columns["model_id"]
    ids = columns[PROVIDER_MODEL].fillna(other.where(other.str.fullmatch(MODEL_ID_PATTERN)))
    return {
        str(name): {"model": own[0]}
        for name, own in ids.dropna().groupby(rows["model"]).unique().items()
        if len(own) == 1 and own[0] != name
    }


def with_prices(
    endpoints: Mapping[str, Mapping[str, Any]], prices: Mapping[str, Price]
) -> dict[str, Mapping[str, Any]]:
    """Return the endpoints with these prices in place of those that they had."""
    priced = {name: {**endpoints.get(name, {}), "price": price} for name, price in prices.items()}
    return {**endpoints, **priced}
