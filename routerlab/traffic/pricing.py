"""What a logged call cost, and how that is known."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from routerlab.errors import RouterlabError
from routerlab.providers.prices import (
    PRICE_FORMS,
    Price,
    Prices,
    billed_cost,
    estimated_cost,
    list_price,
    read_price,
)
from routerlab.traffic.call import LoggedCall
from routerlab.wire.tokens import estimate_tokens
from routerlab.wire.usage import Usage

BATCH_DISCOUNT = 0.5


class CallCost(NamedTuple):
    """The cost of one call."""

    usd: float | None
    estimate: str | None = None  # how it was estimated, if it was not reported


class PriceList:
    """The user's prices, and the list prices behind them.

    Attributes:
        unused: The names in `prices` that no call has had so far.
    """

    def __init__(self, prices: Prices | None) -> None:
        if not (prices == "list" or isinstance(prices, Mapping | None)):
            raise RouterlabError(
                f"prices is {prices!r}. Give 'list', or a price by model. {PRICE_FORMS}."
            )
        given = prices if isinstance(prices, Mapping) else {}
        self._given = {name: read_price(price, name) for name, price in given.items()}
        self._prefers_list = prices == "list"
        self._list_price = lru_cache(maxsize=4096)(list_price)
        self.unused = set(self._given)

    def cost(self, call: LoggedCall, model: str) -> CallCost:
        """Return a call's cost: at the user's price, or as reported, or at the list price."""
        reported_name, usage = call.reply.model or model, call.reply.usage
        if self.unused:
            self.unused -= {model, reported_name}
        price = self._given.get(model) or self._given.get(reported_name)
        if price is None and call.cost is not None and not self._prefers_list:
            return CallCost(call.cost)
        is_replaced = price is not None or self._prefers_list
        price = price or self._list_price(reported_name) or self._list_price(model)
        reported = billed_cost(usage, price) if call.cost is None else call.cost
        if price is None or (reported is not None and not is_replaced):
            return CallCost(reported)
        estimate = _estimate(call, price)
        return CallCost(reported) if estimate.usd is None else estimate


def _estimate(call: LoggedCall, price: Price) -> CallCost:
    usage = call.reply.usage
    is_uncounted = usage.input_tokens is None or usage.output_tokens is None
    if is_uncounted and call.reply.error:
        return CallCost(None)
    usd = estimated_cost(_usage_from_lengths(call) if is_uncounted else usage, price)
    if usd is None:
        return CallCost(None)
    discount = BATCH_DISCOUNT if call.is_batched else 1
    return CallCost(usd * discount, price.describe_estimate(from_lengths=is_uncounted))


def _usage_from_lengths(call: LoggedCall) -> Usage:
    """Return a call's usage, with the counts that it lacks estimated from the texts that it has."""
    reply, usage = call.reply, call.reply.usage
    if usage.input_tokens is None and call.request and call.request.content.messages:
        usage = usage._replace(input_tokens=call.request.content.estimated_tokens)
    if usage.output_tokens is None and reply.parts:
        usage = usage._replace(output_tokens=estimate_tokens(reply.reasoning + reply.transcript))
    return usage
