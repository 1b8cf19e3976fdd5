"""Putting a call together from the fields that every logging tool has under some name."""

from collections.abc import Mapping
from dataclasses import dataclass

from routerlab.traffic.call import LoggedCall
from routerlab.traffic.readers.logged.replies import with_usage
from routerlab.traffic.readers.logged.values import has_lost_content
from routerlab.traffic.readers.roles import read_amount, read_timestamp
from routerlab.wire.reply import Reply
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.usage import Usage
from routerlab.wire.values import first_text

FAILED = "the call failed"  # where a log does not say why


@dataclass(frozen=True, slots=True, kw_only=True)
class TracedCall(LoggedCall):
    """A call with its place in a trace, by which two spans of one call are known."""

    span_id: str = ""
    parent_id: str = ""


def assemble_call(
    request: ClientRequest | None,
    reply: Reply | None,
    *,
    usage: Usage,
    error: str,
    model: object,
    start: object,
    end: object,
    cost: object,
    session: str,
    labels: Mapping[str, object],
    span_id: object = "",
    parent_id: object = "",
) -> TracedCall:
    """Return a call, without its texts unless the log has both the request and the reply whole.

    Args:
        usage: The tool's counts, which serve where the reply has none of the provider's.
        error: Empty unless the call failed.
        cost: Tools write 0 for a model whose price they do not know, so 0 is taken as unknown.
    """
    is_reply_kept = reply is not None and not has_lost_content(reply.transcript)
    reply = with_usage(reply or Reply(), usage)
    if error:
        reply = Reply(usage=reply.usage, error=error, model=reply.model)
    elif not is_reply_kept:
        request, reply = None, reply._replace(parts=())
    elif request and reply.tool_calls and not request.content.tools:
        request = None  # the tools that it offered were not logged
    began, ended = read_timestamp(start), read_timestamp(end)
    return TracedCall(
        request=request,
        reply=reply,
        model=first_text(model, reply.model) or None,
        timestamp=began,
        cost=read_amount(cost) or None,
        latency=ended - began if began and ended and ended >= began else None,
        session=session or None,
        labels={name: value for name, value in labels.items() if first_text(value)},
        span_id=first_text(span_id),
        parent_id=first_text(parent_id),
    )
