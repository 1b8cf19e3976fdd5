"""Counting a call once where two layers traced it, as a framework and the SDK below it do."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from routerlab.traffic.readers.logged.calls import TracedCall
from routerlab.traffic.readers.logged.replies import with_usage

Item = TypeVar("Item")
WINDOW = 100  # calls; the spans of one call end at the same moment, so they lie close together


def once_each(items: Iterable[Item]) -> Iterator[Item | TracedCall]:
    """Yield the items, but only one call for a span of a call and the span directly inside it."""
    held: OrderedDict[str, TracedCall] = OrderedDict()  # by span id
    latest_child: dict[str, str] = {}  # by the parent's span id
    for item in items:
        if not (isinstance(item, TracedCall) and item.span_id):
            yield item
            continue
        call: TracedCall = item
        child = held.get(latest_child.get(call.span_id, ""))
        if child and _is_same_call(call, child):
            del latest_child[call.span_id]
            call = _merge(call, held.pop(child.span_id))
        parent = held.get(call.parent_id)
        if parent and _is_same_call(parent, call):
            held[parent.span_id] = _merge(parent, call)
            continue
        if earlier := held.pop(call.span_id, None):  # ids need only be unique within a trace
            yield earlier
        held[call.span_id] = call
        latest_child[call.parent_id] = call.span_id
        if len(held) > WINDOW:
            _, oldest = held.popitem(last=False)
            if latest_child.get(oldest.parent_id) == oldest.span_id:
                del latest_child[oldest.parent_id]
            yield oldest
    yield from held.values()


def _is_same_call(outer: TracedCall, inner: TracedCall) -> bool:
    """Tell the same call from another that was made meanwhile, such as a tool's or a failed try."""
    written = {call.reply.usage.output_tokens for call in (outer, inner)} - {None}
    return len(written) <= 1 and bool(outer.reply.error) == bool(inner.reply.error)


def _merge(outer: TracedCall, inner: TracedCall) -> TracedCall:
    """Return the call with the inner span's texts if it has them, as it is nearer the provider."""
    best, other = (inner, outer) if inner.request else (outer, inner)
    return replace(
        outer,
        request=best.request,
        reply=with_usage(best.reply, other.reply.usage),
        model=best.model or other.model,
        cost=best.cost or other.cost,
        labels={**inner.labels, **outer.labels},
    )
