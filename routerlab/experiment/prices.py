"""What a model charges: as the user says, or as `genai-prices` lists it."""

import contextlib
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from routerlab.errors import RouterlabError
from routerlab.experiment.inputs import as_builtin

# USD per million tokens as (input, output) or by `KINDS`; USD per call; or a listed model's name.
GivenPrice: TypeAlias = float | str | Sequence[float] | Mapping[str, float]
# A price for each model named, or "list" for every model's list price.
Prices: TypeAlias = Mapping[str, GivenPrice] | str
# From which count of input tokens each rate holds.
Tiers: TypeAlias = tuple[tuple[float, float], ...]

KINDS = ("input", "output", "cache_read", "cache_write")
FORMS = (
    "A price is (input, output) in USD per million tokens, {'call': USD}, the name of a listed "
    "model such as 'openai/gpt-4o-mini', or 0"
)


@dataclass(frozen=True)
class Price:
    rates: Mapping[str, Tiers]  # USD per million tokens, by kind
    call: float = 0.0
    listed: bool = False

    @property
    def by_token(self) -> bool:
        return any(rate for tiers in self.rates.values() for _, rate in tiers)

    def source(self, *, from_lengths: bool) -> str:
        basis = f"{'list' if self.listed else 'given'} prices"
        return (
            f"estimated from text lengths and {basis}" if from_lengths else f"estimated at {basis}"
        )

    def cost(
        self, input: ArrayLike, output: ArrayLike, read: ArrayLike = 0, written: ArrayLike = 0
    ) -> NDArray[np.float64]:
        """USD for calls with these tokens. Those read from or written to a cache are in `input`."""
        total = np.full(np.shape(input), self.call)
        if not self.by_token:
            return total
        counts = np.subtract(input, np.add(read, written)).clip(0), output, read, written
        for kind, tokens in zip(KINDS, counts, strict=True):
            starts, rates = np.transpose(self.rates.get(kind, self.rates["input"]))
            total = total + rates[np.searchsorted(starts, input) - 1] * np.asarray(tokens) / 1e6
        return total


def given_price(model: str, given: Any, *, tokens_known: bool) -> Price:
    given = as_builtin(given)
    if isinstance(given, str):
        if price := list_price(model if given == "list" else given):
            return price
        raise RouterlabError(f"No list price is known for {model!r} as {given!r}. {FORMS}.")
    if isinstance(given, Real):
        if given and tokens_known:
            raise RouterlabError(
                f"The price {given} of {model!r} could be per call or per million tokens. Write "
                f"{{'call': {given}}} or ({given}, {given})."
            )
        given = {"call": given}
    elif isinstance(given, Sequence) and len(given) == 2:
        given = dict(zip(KINDS, given, strict=False))
    if not (
        isinstance(given, Mapping)
        and given.keys() <= {*KINDS, "call"}
        and (given.keys() >= {"input", "output"} or given.keys() == {"call"})
        and all(isinstance(rate, Real) and 0 <= float(rate) < math.inf for rate in given.values())
    ):
        raise RouterlabError(f"The price of {model!r} is {given!r}. {FORMS}.")
    rates = {kind: ((-1, given[kind]),) for kind in KINDS if kind in given}
    return Price(rates, float(given.get("call", 0)))


def list_price(model: str, url: str | None = None) -> Price | None:
    """Today's price at this URL, or for a name such as `gpt-4o`, `openai/gpt-4o` or `openai:…`."""
    from genai_prices import Usage, calc_price

    provider, *rest = re.split("[:/](?:chat:|messages:|responses:)?", model, maxsplit=1)
    lookups: list[tuple[str, dict[str, Any]]] = [(model, {})]
    if url:
        lookups = [(model, {"provider_api_url": url})]
    elif rest:
        lookups = [(rest[0], {"provider_id": provider}), (model, {"provider_id": "openrouter"})]
    # Some providers charge less at night, and a result must not depend on the hour.
    noon = datetime.now(UTC).replace(hour=12, minute=0)
    for name, where in lookups:
        with contextlib.suppress(LookupError):
            listing = calc_price(Usage(), name, genai_request_timestamp=noon, **where).model_price
            rates = {kind: getattr(listing, f"{kind}_mtok") for kind in KINDS}
            if rates["input"] is not None and rates["output"] is not None:
                known = {kind: _tiers(rate) for kind, rate in rates.items() if rate is not None}
                return Price(known, float(_tiers(listing.requests_kcount or 0)[0][1]) / 1000, True)
    return None


def _tiers(rate: Any) -> Tiers:
    higher = ((tier.start, float(tier.price)) for tier in getattr(rate, "tiers", ()))
    return ((-1, float(getattr(rate, "base", rate))), *higher)
