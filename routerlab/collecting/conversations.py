"""Telling which of a log's requests belong to one conversation, so they are held out together."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from routerlab.digests import digest
from routerlab.experiment.rows.checks import MIN_INPUTS
from routerlab.wire.request import Request

MAX_SHARED_MESSAGES = 40  # of the examples with which an application starts every conversation
MIN_BRANCHES = 8  # an opening that is continued in this many ways is no one conversation's own


def conversations(requests: Sequence[Request], sessions: Sequence[str | None]) -> list[str]:
    """Return a name for each request's conversation: its session, or else how it opens."""
    # With a handful of sessions, the field names something larger than a conversation.
    distinct = {session or position for position, session in enumerate(sessions)}
    if len(distinct) < MIN_INPUTS:
        return _openings(requests)
    openings = iter(_openings([r for r, s in zip(requests, sessions, strict=True) if not s]))
    return [session or next(openings) for session in sessions]


def _openings(requests: Sequence[Request]) -> list[str]:
    """Return a digest of each request as far as its first message that is not a shared one.

    Worked examples and greetings open many conversations alike. They end where the requests branch.
    """
    paths = list(map(_prefix_digests, requests))
    branches: defaultdict[str, set[str]] = defaultdict(set)
    for path in paths:
        for prefix, longer in pairwise(path):
            branches[prefix].add(longer)
    openings = []
    for path in paths:
        forks = [n for n, prefix in enumerate(path[:-1]) if len(branches[prefix]) >= MIN_BRANCHES]
        openings.append(path[forks[-1] + 1] if forks else path[0])
    return openings


def _prefix_digests(request: Request) -> list[str]:
    """Return a digest of the request up to its first message, up to its second, and so on."""
    digests = [Request(request.system, request.messages[:1]).digest]
    for message in request.messages[1 : MAX_SHARED_MESSAGES + 1]:
        digests.append(digest(digests[-1], Request(messages=[message]).digest))
    return digests
