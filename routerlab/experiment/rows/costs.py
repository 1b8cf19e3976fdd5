"""Working out costs from prices, and keeping a record of which costs were estimated."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.rows.column_names import (
    CURRENCY,
    ESTIMATED_INPUT,
    HIDDEN_REASONING,
    REASONING_COLUMNS,
    TOKEN_COLUMNS,
)
from routerlab.experiment.rows.quoting import listed
from routerlab.providers.prices import PRICE_FORMS, Price, Prices, list_price, read_price
from routerlab.wire.tokens import estimate_tokens

REPORTED = "reported"


def find_prices(rows: pd.DataFrame, prices: Prices | None) -> dict[str, Price]:
    """Return the prices that `prices` gives, and list prices for models that reported no cost."""
    is_filled = rows.reindex(columns=["score", "cost", *TOKEN_COLUMNS]).notna()
    known = is_filled.groupby(rows["model"]).any()
    given = _by_model(prices, list(map(str, known.index)))
    found, unpriced = {}, []
    for name, has in known.iterrows():
        model, has_tokens = str(name), bool(has[TOKEN_COLUMNS].any())
        if model in given:
            found[model] = read_price(given[model], model, has_tokens=has_tokens)
        elif has["cost"]:
            continue
        elif has_tokens and (price := list_price(model)):
            found[model] = price
        elif has["score"]:
            unpriced.append(model)
    if unpriced:
        raise RouterlabError(
            f"The results have no cost for {listed(unpriced)}, and a missing cost is not zero. "
            f"Give prices={{{unpriced[0]!r}: PRICE, ...}}. {PRICE_FORMS}. If a column holds the "
            "cost, name it with columns={'cost': 'its name'}. To leave a model out, list the "
            "others in models=[...]."
        )
    return found


def with_costs(rows: pd.DataFrame, prices: Mapping[str, Price]) -> pd.DataFrame:
    """Return the rows with these models' costs worked out, and with each cost's source."""
    source = pd.Series(REPORTED, rows.index, dtype="str")
    if "cost_source" in rows:
        source = rows["cost_source"].astype("str").replace("", None).fillna(source)
    cost = rows["cost"].copy()
    currency = rows.reindex(columns=[CURRENCY])[CURRENCY].astype("str").replace("", None)
    for model, positions in rows.groupby("model").indices.items():
        if price := prices.get(str(model)):
            own = rows.iloc[positions]
            cost.loc[own.index], source.loc[own.index] = _estimate(str(model), own, price)
            currency.loc[own.index] = "USD"
    rows = rows.assign(cost=cost, cost_source=source.where(cost.notna()))
    return _in_one_currency(rows.drop(columns=CURRENCY, errors="ignore"), currency[cost > 0])


def cost_notes(rows: pd.DataFrame) -> tuple[str, ...]:
    """Return a sentence for each way in which costs were estimated, and for a foreign currency."""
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
            scope = "" if count.to_dict() == totals else f" for {models}"
            notes.append(f"Costs are {source}{scope}.")
    if CURRENCY in rows:
        notes.append(f"Costs are in {rows[CURRENCY].iloc[0]}, and are not converted.")
    return tuple(notes)


def _in_one_currency(rows: pd.DataFrame, currency: "pd.Series[str]") -> pd.DataFrame:
    """Return the rows with a column for their currency unless it is USD. Raise if they mix two."""
    model_by_currency = rows["model"].groupby(currency).first()
    if len(model_by_currency) > 1:
        uses = " and ".join(f"{name} for {model!r}" for name, model in model_by_currency.items())
        raise RouterlabError(
            f"Costs are in {uses}. Convert them to one currency, or give prices= for the models "
            "that are not in USD. Prices are always in USD."
        )
    name = next(iter(model_by_currency.index), "USD")
    return rows if name == "USD" else rows.assign(**{CURRENCY: name})


def _by_model(prices: Prices | None, models: list[str]) -> Mapping[str, object]:
    """Return the argument `prices` as a mapping, after checking the models that it names."""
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
    """Return each of one model's rows' cost at a price, and how that cost was worked out."""
    counts = rows.reindex(columns=TOKEN_COLUMNS)
    sent, received, total, *cached = (counts[column] for column in TOKEN_COLUMNS)
    has_hidden_reasoning = rows.reindex(columns=[HIDDEN_REASONING])[HIDDEN_REASONING].notna()
    if price.output and (has_hidden_reasoning & received.isna()).any():
        raise RouterlabError(
            f"{model!r} reasons before it answers, and its thinking was stripped from the results "
            "and not counted, so a price by the token would miss most of its cost. Divide the "
            "run's bill by its number of calls, and give that price as {'call': USD}."
        )
    is_guessed = (sent.isna() | received.isna()) & price.is_by_token
    if is_guessed.any():
        asked, replied = _tokens_from_lengths(rows)
        # A total may include a system prompt that the results do not hold.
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
    from_lengths = price.describe_estimate(from_lengths=True)
    from_counts = price.describe_estimate(from_lengths=False)
    return cost, np.where(is_guessed, from_lengths, from_counts)


def _tokens_from_lengths(rows: pd.DataFrame) -> tuple["pd.Series[float]", "pd.Series[float]"]:
    """Return each row's input and output tokens, as estimated from its texts."""
    asked, replied, *reasoned = (
        texts.astype("str").map(estimate_tokens, na_action="ignore").astype(float)
        for _, texts in rows.reindex(columns=["input", "reply", *REASONING_COLUMNS]).items()
    )
    whole_request = pd.to_numeric(rows.get(ESTIMATED_INPUT, asked), errors="coerce")
    return whole_request.fillna(asked), replied + sum(tokens.fillna(0) for tokens in reasoned)
