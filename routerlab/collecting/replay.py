"""The requests of a log as inputs, and the logged replies as one model's results."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

from routerlab.collecting.inputs import PreparedInput
from routerlab.collecting.replies_file import complete_usage
from routerlab.collecting.same import is_prose
from routerlab.config.schema import Route
from routerlab.errors import RouterlabError
from routerlab.experiment.rows.checks import MIN_INPUTS
from routerlab.providers.prices import PRICE_FORMS, Price, call_cost
from routerlab.text import latest_words
from routerlab.traffic.call import LoggedCall
from routerlab.traffic.traffic import Traffic
from routerlab.wire.request import Request
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.values import dig, objects

# Fields about how the logged reply was delivered, kept or billed, and not about what it said.
DELIVERY_FIELDS = {
    *("model", "stream", "stream_options", "background", "store", "service_tier"),
    *("user", "safety_identifier", "metadata", "prompt_cache_key", "prompt_cache_retention"),
}
# Built-in tools whose calls come back to the client. A provider runs any other by itself.
CLIENT_TOOLS = ("bash", "text_editor", "computer", "memory", "local_shell", "apply_patch")
TOOL_FIELDS = ("mcp_servers", "web_search_options", "plugins", "search_parameters")
STATE_FIELDS = ("previous_response_id", "conversation", "prompt", "container")
OWN_COLUMNS = ("id", "input", "group", "kind")
MAX_PROSE_SHARE = 0.1  # of the logged replies, before a note says that "same" is the wrong tool


class Replay(NamedTuple):
    """The logged model's requests that can be sent again."""

    model: str
    route_keys: dict[str, Any]  # its address and price for an export, as far as they were given
    items: list[PreparedInput]  # in a random order
    monthly_requests: float | None  # of such requests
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
    obstacles = [_obstacle(call.request) for call in own if call.request]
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
    items = _as_inputs([_with_cost(call, price) for call in calls])
    return Replay(traffic.model, keys, items, monthly, tuple(notes))


def same_notes(replay: Replay) -> list[str]:
    """Return what score="same" cannot show about this traffic."""
    notes = [
        f"A reply counts only if it gives {replay.model}'s answer, which understates a model that "
        "corrects it."
    ]
    prose_share = fmean(is_prose(item.logged_reply) for item in replay.items)
    if prose_share > MAX_PROSE_SHARE:
        notes.append(
            f"{prose_share:.0%} of the logged replies are prose, for which score='same' is the "
            "wrong tool: other words count as another answer. Use an rl.Judge for those."
        )
    return notes


def _obstacle(request: ClientRequest) -> str | None:
    """Return why a request must not be sent again, or None if it may be."""
    body = request.body
    built_in = [tool.parameters for tool in request.content.tools if tool.kind == "built_in"]
    has_provider_tool = not all(
        str(dig(tool, "type")).startswith(CLIENT_TOOLS) for tool in built_in
    )
    if has_provider_tool or any(body.get(field) is not None for field in TOOL_FIELDS):
        return "offer tools that the provider would run"
    has_reference = any(item.get("type") == "item_reference" for item in objects(body.get("input")))
    if has_reference or any(body.get(field) for field in STATE_FIELDS):
        return "build on what the provider has stored"
    return None


def _with_cost(call: LoggedCall, price: Price | None) -> LoggedCall:
    """Return a call with its cost, which is worked out at the price if the log had none."""
    if call.cost is not None:
        return call
    if price is None:
        raise RouterlabError(
            f"The log has no cost for {call.model!r}, and a missing cost is not zero. Load it "
            f"with prices={{{call.model!r}: PRICE}}. {PRICE_FORMS}."
        )
    usage = complete_usage(
        call.reply, call.request.content.estimated_tokens if call.request else None
    )
    return replace(call, cost=call_cost(usage, price))


def _as_inputs(calls: Sequence[LoggedCall]) -> list[PreparedInput]:
    """Return an input for each call. A repeated request stays repeated, as it is paid for again."""
    # With a handful of sessions, the field names something larger than a conversation.
    has_sessions = (
        len({call.session or position for position, call in enumerate(calls)}) >= MIN_INPUTS
    )
    items, repeats = [], Counter[str]()
    for call in calls:
        assert call.request
        sent = call.request
        body = {name: value for name, value in sent.body.items() if name not in DELIVERY_FIELDS}
        request = ClientRequest(sent.protocol, body)
        digest = request.content.digest
        repeats[digest] += 1
        row = {
            "id": digest if repeats[digest] == 1 else f"{digest}-{repeats[digest]}",
            "input": latest_words(request.content),
            "group": (has_sessions and call.session) or _opening(request.content),
            "kind": call.kind,
            "reference": call.reply.answer,
        }
        # The request is not kept twice.
        items.append(
            PreparedInput(row | _labels(call.labels), request, replace(call, request=None))
        )
    return items


def _opening(request: Request) -> str:
    """Return a name that all requests of one conversation share: that of its first message."""
    return Request(request.system, request.messages[:1]).digest


def _labels(labels: Mapping[str, object]) -> dict[str, Any]:
    return {f"{name} (unused)" if name in OWN_COLUMNS else name: labels[name] for name in labels}
