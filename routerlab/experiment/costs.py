"""Costs from prices, and a record of which costs were estimated."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.numbers import TOKENS
from routerlab.experiment.table import listed
from routerlab.providers.prices import PRICE_FORMS, Price, Prices, list_price, read_price
from routerlab.wire.tokens import estimate_tokens

REPORTED = "reported"
CURRENCY = "cost_currency"


def with_costs(rows: pd.DataFrame, prices: Prices | None) -> pd.DataFrame:
    """Cost the models that `prices` names, and at list prices those that reported no cost."""
    source = pd.Series(REPORTED, rows.index, dtype="str")
    if "cost_source" in rows:
        source = rows["cost_source"].astype("str").replace("", None).fillna(source)
    cost = rows["cost"].copy()
    currency = rows.reindex(columns=[CURRENCY])[CURRENCY].astype("str").replace("", None)
    models = rows.groupby("model")
    given = _by_model(prices, list(map(str, models.size().index)))
    unpriced = []
    for name, positions in models.indices.items():
        model = str(name)
        if model not in given and cost.iloc[positions].notna().any():
            continue
        own = rows.iloc[positions]
        counted = own[own.columns.intersection(TOKENS)].notna().to_numpy().any()
        price: Price | None
        if model in given:
            price = read_price(given[model], model, has_tokens=bool(counted))
        else:
            price = list_price(model) if counted else None
        if price:
            cost.loc[own.index], source.loc[own.index] = _estimate(model, own, price)
            currency.loc[own.index] = "USD"
        elif own["score"].notna().any():
            unpriced.append(model)
    if unpriced:
        raise RouterlabError(
            f"The results have no cost for {listed(unpriced)}, and a missing cost is not zero. "
            f"Give prices={{{unpriced[0]!r}: PRICE, ...}}. {PRICE_FORMS}. If a column holds the "
            "cost, name it with columns={'cost': 'its name'}. To leave a model out, list the "
            "others in models=[...]."
        )
    rows = rows.assign(cost=cost, cost_source=source.where(cost.notna()))
    return _in_one_currency(rows.drop(columns=CURRENCY, errors="ignore"), currency[cost > 0])


def cost_notes(rows: pd.DataFrame) -> tuple[str, ...]:
    """One sentence for each way in which costs were estimated, and for another currency."""
    if "cost_source" not in rows:
        return ()
    counts = rows.groupby(["cost_source", "model"]).size().unstack(fill_value=0)
    totals, notes = counts.sum().to_dict(), []
    for source, count in counts.iterrows():
        if str(source).startswith("estimated"):
            models = ", ".join(
                str(model) if n == totals[model] else f"{model} ({n:,} of {totals[model]:,})"
                for model, n in count[count > 0].items()
            )
            notes.append(
                f"Costs are {source}{'' if count.to_dict() == totals else f' for {models}'}."
            )
    if CURRENCY in rows:
        name = rows[CURRENCY].iloc[0]
        notes.append(f"Costs are in {name} and are not converted, so read every $ as {name}.")
    return tuple(notes)


def _in_one_currency(rows: pd.DataFrame, currency: "pd.Series[str]") -> pd.DataFrame:
    """The rows, with a column that names their currency unless it is USD."""
    users = rows["model"].groupby(currency).first()
    if len(users) > 1:
        uses = " and ".join(f"{name} for {model!r}" for name, model in users.items())
        raise RouterlabError(
            f"Costs are in {uses}. Convert them to one currency, or give prices= for the models "
            "that are not in USD. Prices are always in USD."
        )
    name = next(iter(users.index), "USD")
    return rows if name == "USD" else rows.assign(**{CURRENCY: name})


def _by_model(prices: Prices | None, models: list[str]) -> Mapping[str, object]:
    if prices == "list":
        return dict.fromkeys(models, "list")
    if not isinstance(prices, Mapping | None):
        raise RouterlabError(
            f"prices is {prices!r}. Give 'list', or a price by model. {PRICE_FORMS}."
        )
    if unknown := [model for model in prices or {} if model not in models]:
        raise RouterlabError(f"prices= names {listed(unknown)}. The models are {listed(models)}.")
    return prices or {}


def _estimate(model: str, rows: pd.DataFrame, price: Price) -> tuple[Any, Any]:
    """Each row's cost and its source. Tokens that were not counted follow from the texts."""
    sent, received, total, *cached = (c for _, c in rows.reindex(columns=TOKENS).items())
    sent, received = sent.fillna(total - received), received.fillna(total - sent)
    guessed = (sent.isna() | received.isna()) & price.is_by_token
    if guessed.any():
        asked, replied = (
            texts.astype("str").map(estimate_tokens, na_action="ignore").astype(float)
            for _, texts in rows.reindex(columns=["input", "reply"]).items()
        )
        # A total includes the system prompt, which the input's text does not.
        received = received.fillna(replied.clip(upper=total)).fillna((total - asked).clip(lower=0))
        sent = sent.fillna(total - received).fillna(asked)
    cost = price.cost(sent, received, *(count.fillna(0) for count in cached))
    if not price.is_by_token:
        cost = cost.fillna(price.call)
    if np.isnan(cost).all():
        raise RouterlabError(
            f"{model!r} is priced by the token, and its results hold no token counts or replies. "
            "Name them with columns={'input_tokens': ..., 'output_tokens': ...}, or give its "
            "price as {'call': USD}."
        )
    return cost, np.where(
        guessed, *(price.describe_estimate(from_lengths=g) for g in (True, False))
    )
