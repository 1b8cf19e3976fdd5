"""The requests of a log as inputs, and the logged replies as one model's results."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

from routerlab.collecting.conversations import conversations
from routerlab.collecting.inputs import PreparedInput
from routerlab.collecting.resending import find_obstacle, for_resending
from routerlab.collecting.same import is_prose
from routerlab.config.schema import Route
from routerlab.errors import RouterlabError
from routerlab.experiment.grid import Experiment
from routerlab.experiment.rows.checks import MIN_INPUTS
from routerlab.providers.prices import PRICE_FORMS, Price
from routerlab.text import latest_words
from routerlab.traffic.call import LoggedCall
from routerlab.traffic.pricing import PriceList
from routerlab.traffic.traffic import Traffic

OWN_COLUMNS = ("id", "input", "group", "kind")
MAX_PROSE_SHARE = 0.1  # of the logged replies, before a note says that "same" is the wrong tool


class Replay(NamedTuple):
    """The logged model's requests that can be sent again."""

    model: str
    route_keys: dict[str, Any]  # its address and price for an export, as far as they were given
    items: list[PreparedInput]  # in a random order
    monthly_requests: float | None  # of such requests
    mean_cost: float  # of one, in the whole log
    notes: tuple[str, ...]


def prepare_replay(traffic: Traffic, models: object) -> Replay:
    """Return the sampled requests of the traffic's model, without those that are unsafe to send.

    Args:
        models: The argument of `collect`, which may give that model's address and price.
    """
    given = models.get(traffic.model) if isinstance(models, Mapping) else None
    keys = dict(given) if isinstance(given, Mapping) else {"target": given} if given else {}
    price = Route.check({"model": traffic.model} | keys, f"The model {traffic.model!r}").price
    own = [call for call in traffic.sample if call.model == traffic.model]
    obstacles = [find_obstacle(call.request) for call in own if call.request]
    calls = [call for call, obstacle in zip(own, obstacles, strict=True) if not obstacle]
    notes = [
        f"{count:,} of {len(own):,} requests are not replayed, and no saving is claimed for them, "
        f"as they {obstacle}."
        for obstacle, count in Counter(filter(None, obstacles)).items()
    ]
    if len(calls) < MIN_INPUTS:
        raise RouterlabError(
            f"Routing needs at least {MIN_INPUTS} requests with their replies, and the log has "
            f"{len(calls)} of {traffic.model}. {' '.join([*notes, 'Load a longer log.'])}"
        )
    if others := sorted(traffic.answered.keys() - {traffic.model}):
        notes.append(
            f"These are the requests to {traffic.model}. For another of the log's models, load it "
            f"with model={others[0]!r}."
        )
    if any(call.is_batched for call in calls):
        notes.append(
            f"{traffic.model} was called in batches, at half price. The other models are at the "
            "prices that you gave, so halve those if you would batch them too."
        )
    monthly = traffic.monthly_requests and traffic.monthly_requests * len(calls) / len(own)
    priced = _with_costs(calls, traffic.model, price)
    mean_cost = _mean_cost(priced)
    totals = traffic.by_model[traffic.model]
    if _mean_cost(own) and not (totals.unknown_costs or totals.answered == len(own)):
        mean_cost *= totals.cost / totals.answered / _mean_cost(own)
    return Replay(traffic.model, keys, _as_inputs(priced), monthly, mean_cost, tuple(notes))


def cost_factor(replay: Replay, experiment: Experiment) -> float:
    """Return how much dearer the logged model's requests are than those in an experiment."""
    if replay.model not in experiment.models:
        return 1.0
    sampled = float(experiment.cost[:, experiment.models.index(replay.model)].mean())
    is_other = sampled and not math.isclose(replay.mean_cost, sampled)
    return replay.mean_cost / sampled if is_other else 1.0


def same_notes(replay: Replay) -> list[str]:
    """Return what score="same" cannot show about this traffic."""
    notes = [
        f"A reply counts only if it gives {replay.model}'s answer, which understates a model that "
        "corrects it."
    ]
    prose_share = fmean(is_prose(item.logged_reply) for item in replay.items)
    if prose_share > MAX_PROSE_SHARE:
        notes.append(
            f"{prose_share:.0%} of the logged replies hold prose, for which score='same' is the "
            "wrong tool: other words count as another answer. Use an rl.Judge for those."
        )
    return notes


def _mean_cost(calls: Sequence[LoggedCall]) -> float:
    return fmean(call.cost or 0 for call in calls)


def _with_costs(calls: Sequence[LoggedCall], model: str, price: Price | None) -> list[LoggedCall]:
    """Return the calls at the user's price, where the log has no cost or only the list price's."""
    given, listed = PriceList({model: price.as_keys()} if price else None), PriceList(None)
    priced = []
    for call in calls:
        cost = call.cost
        if price and (cost is None or _is_list_price(call, model, listed)):
            cost = given.cost(call, model).usd
        if cost is None:
            raise RouterlabError(
                f"The log has no cost for {model!r}, and a missing cost is not zero. Load it with "
                f"prices={{{model!r}: PRICE}}. {PRICE_FORMS}."
            )
        priced.append(replace(call, cost=cost))
    return priced


def _is_list_price(call: LoggedCall, model: str, listed: PriceList) -> bool:
    """Tell whether a call's cost is just its tokens at the list price, whoever worked that out."""
    cost, estimate = listed.cost(replace(call, cost=None), model)
    return bool(estimate and cost and call.cost and math.isclose(cost, call.cost))


def _as_inputs(calls: Sequence[LoggedCall]) -> list[PreparedInput]:
    """Return an input for each call. A repeated request stays repeated, as it is paid for again."""
    requests = [for_resending(call.request) for call in calls if call.request]
    groups = conversations([each.content for each in requests], [call.session for call in calls])
    items, repeats = [], Counter[str]()
    for call, request, group in zip(calls, requests, groups, strict=True):
        digest = request.content.digest
        repeats[digest] += 1
        row = {
            "id": digest if repeats[digest] == 1 else f"{digest}-{repeats[digest]}",
            "input": latest_words(request.content),
            "group": group,
            "kind": call.kind,
            "reference": call.reply.answer,
        }
        without_request = replace(call, request=None)  # so that it is not kept twice
        items.append(PreparedInput(row | _labels(call.labels), request, without_request))
    return items


def _labels(labels: Mapping[str, object]) -> dict[str, Any]:
    return {f"{name} (unused)" if name in OWN_COLUMNS else name: labels[name] for name in labels}
