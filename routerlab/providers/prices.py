"""What a model charges, and so what a call costs."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from numbers import Real
from typing import Any, TypeAlias

import pydantic
from pydantic import Field

from routerlab.errors import RouterlabError
from routerlab.providers.settings import Amount, Settings
from routerlab.wire.usage import Usage
from routerlab.wire.values import as_builtin

# A price as a user writes it. `PRICE_FORMS` lists the ways.
GivenPrice: TypeAlias = float | str | Sequence[float] | Mapping[str, Any]
# A price for each model named, or "list" for every model's list price.
Prices: TypeAlias = Mapping[str, GivenPrice] | str

PRICE_FORMS = (
    "A price is (input, output) in USD per million tokens, {'call': USD}, the name of a listed "
    "model such as 'openai/gpt-4o-mini', or 0"
)
ONE_HOUR_CACHE_FACTOR = 2  # Anthropic charges this many times its rate for input


class Rates(Settings):
    """USD per million tokens. The prompt cache's tokens cost as input unless they have a rate."""

    input: Amount
    output: Amount
    cache_read: Amount | None = None
    cache_write: Amount | None = None
    cache_write_1h: Amount | None = None

    def charge(self, input: Any, output: Any, read: Any, written: Any, written_1h: Any) -> Any:
        """Return the USD for these tokens at these rates."""
        read_rate = self.input if self.cache_read is None else self.cache_read
        write_rate = self.input if self.cache_write is None else self.cache_write
        one_hour_rate = self.cache_write_1h
        if one_hour_rate is None:
            one_hour_rate = ONE_HOUR_CACHE_FACTOR * self.input if self.cache_write else write_rate
        uncached = input - read - written
        millionths = (
            uncached * (uncached > 0) * self.input
            + read * read_rate
            + (written - written_1h) * write_rate
            + written_1h * one_hour_rate
            + output * self.output
        )
        return millionths / 1e6


class Tier(Rates):
    """The rates for all tokens of a call whose input is longer than `above`."""

    above: int


class Price(Rates):
    """All that a model charges: its rates, any tiers for long inputs, and a fee per call."""

    call: Amount = 0  # USD for each call, on top of its tokens
    tiers: tuple[Tier, ...] = ()
    is_listed: bool = Field(default=False, exclude=True)  # looked up, and not given by the user

    @property
    def is_by_token(self) -> bool:
        """Whether the cost of a call depends on its tokens."""
        return bool(self.input or self.output or self.cache_read or self.cache_write or self.tiers)

    def cost(
        self,
        input: Any,
        output: Any,
        cache_read: Any = 0,
        cache_write: Any = 0,
        cache_write_1h: Any = 0,
    ) -> Any:
        """Return the USD for one call, or for many if the counts are arrays.

        The counts are those of `Usage`, so `input` includes the prompt cache's tokens.

        >>> Price(input=1, output=4, cache_read=0.1).cost(10_000, 100, cache_read=9_000)
        0.0023
        """
        tokens = (input, output, cache_read, cache_write, cache_write_1h)
        cost = self.charge(*tokens)
        for tier in sorted(self.tiers, key=lambda tier: tier.above):
            cost = cost * (input <= tier.above) + tier.charge(*tokens) * (input > tier.above)
        return cost + self.call

    def describe_estimate(self, *, from_lengths: bool) -> str:
        """Return the `cost_source` of a cost that was worked out at this price."""
        basis = f"{'list' if self.is_listed else 'given'} prices"
        if from_lengths and self.is_by_token:
            return f"estimated from text lengths and {basis}"
        return f"estimated at {basis}"

    def as_keys(self) -> dict[str, Any]:
        """Return the price as a config spells it."""
        return self.model_dump(mode="json", exclude_defaults=True)


def call_cost(usage: Usage, price: Price | None) -> float | None:
    """Return what a call cost in USD: what was billed, or else its tokens at the price."""
    billed = billed_cost(usage, price)
    return estimated_cost(usage, price) if billed is None else billed


def billed_cost(usage: Usage, price: Price | None) -> float | None:
    """Return what the provider says it charged, if that can be believed.

    Gateways report 0 for a model whose price they do not know, so a price overrules a free answer.
    """
    if usage.billed == 0 and usage.output_tokens != 0 and price and price.cost(1, 1):
        return None
    return usage.billed


def estimated_cost(usage: Usage, price: Price | None) -> float | None:
    """Return a call's tokens at a price, or None if either is unknown."""
    if price is None:
        return None
    if not price.is_by_token:
        return price.call
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    cached = (usage.cache_read_tokens, usage.cache_write_tokens, usage.cache_write_1h_tokens)
    counts = (count or 0 for count in cached)
    return float(price.cost(usage.input_tokens, usage.output_tokens, *counts))


def read_price(given: object, model: str, *, has_tokens: bool = True) -> Price:
    """Return the price that a user gave for a model, in any of the `PRICE_FORMS`.

    A bare number is taken as USD per call only where no tokens were counted.
    """
    if isinstance(given, Price):
        return given
    given = as_builtin(given)
    if isinstance(given, str):
        if price := list_price(model if given == "list" else given):
            return price
        raise RouterlabError(f"No list price is known for {model!r} as {given!r}. {PRICE_FORMS}.")
    keys: Any = given
    if isinstance(given, Real):
        if given and has_tokens:
            raise RouterlabError(
                f"The price {given} of {model!r} could be per call or per million tokens. Write "
                f"{{'call': {given}}} or ({given}, {given})."
            )
        keys = {"call": given}
    elif isinstance(given, list) and len(given) == 2:
        keys = {"input": given[0], "output": given[1]}
    if isinstance(keys, dict) and keys.keys() == {"call"}:
        keys = keys | {"input": 0, "output": 0}
    try:
        return Price.model_validate(keys)
    except pydantic.ValidationError:
        raise RouterlabError(
            f"The price of {model!r} is {given!r}. {PRICE_FORMS}. A mapping has input and output, "
            "and may have cache_read, cache_write and cache_write_1h."
        ) from None


def list_price(model: str, url: str | None = None) -> Price | None:
    """Return today's price at this URL, or for a name like `gpt-4o`, `openai/…` or `openai:…`."""
    import genai_prices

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
            listing = genai_prices.calc_price(
                genai_prices.Usage(), name, genai_request_timestamp=noon, **where
            ).model_price
            if listing.input_mtok is not None and listing.output_mtok is not None:
                return _read_listing(listing)
    return None


def _read_listing(listing: Any) -> Price:
    """Turn a listing, which has tiers within each rate, into a price with rates in each tier."""
    listed = {kind: getattr(listing, f"{kind}_mtok", None) for kind in Rates.model_fields}
    rates = {kind: rate for kind, rate in listed.items() if rate is not None}

    def rates_above(tokens: int) -> dict[str, float]:
        return {kind: _rate_above(rate, tokens) for kind, rate in rates.items()}

    starts = {tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ())}
    return Price.model_validate(
        rates_above(-1)
        | {
            "tiers": [rates_above(start) | {"above": start} for start in sorted(starts)],
            "call": _rate_above(listing.requests_kcount or 0, -1) / 1000,
            "is_listed": True,
        }
    )


def _rate_above(rate: Any, tokens: int) -> float:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= tokens]
    return float(reached[-1] if reached else getattr(rate, "base", rate))
