"""The scored results of some inputs, from their calls to the models and to the judges."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from routerlab.collecting.caller import CallOutcome, PlannedCall
from routerlab.collecting.inputs import PreparedInput
from routerlab.collecting.panel import Panel
from routerlab.collecting.replies_file import StoredCall
from routerlab.collecting.results import logged_row, result_row
from routerlab.collecting.scoring import ReplyScorer
from routerlab.wire.reply import Reply

CallAll: TypeAlias = Callable[[Sequence[PlannedCall]], list[CallOutcome]]


class ScoredBlock(NamedTuple):
    """What came of some inputs."""

    rows: list[dict[str, Any]]  # of the inputs for which every call was made
    unfinished: set[str]  # the ids of the others


class ReplyToScore(NamedTuple):
    """A reply that is ready to be scored."""

    item: PreparedInput
    reply: Reply
    row: dict[str, Any]  # where the score goes


def score_block(
    block: Sequence[PreparedInput],
    calls: Sequence[PlannedCall],
    scorer: ReplyScorer | Panel,
    call_all: CallAll,
) -> ScoredBlock:
    """Return the scored rows of these calls, and of any logged calls of their inputs."""
    items = {item.row["id"]: item for item in block}
    outcomes = list(zip(calls, call_all(calls), strict=True))
    # A call that was never made is not a missing result, so its input takes no part.
    unfinished = {call.input_id for call, made in outcomes if made is None}
    rows, replies = [], []
    for call, made in outcomes:
        if made and call.input_id not in unfinished:
            rows.append(result_row(items[call.input_id], call, made))
            if not made.reply.error:
                replies.append(ReplyToScore(items[call.input_id], made.reply, rows[-1]))
    for input_id, item in items.items():
        if item.logged and input_id not in unfinished:
            rows.append(logged_row(item, item.logged))
            replies.append(ReplyToScore(item, item.logged.reply, rows[-1]))
    if isinstance(scorer, Panel):
        unfinished |= _judge(scorer, replies, call_all)
    else:
        for item, reply, row in replies:
            row["score"] = scorer(item, reply)
    return ScoredBlock([row for row in rows if row["id"] not in unfinished], unfinished)


def is_paid_for(
    item: PreparedInput,
    call: PlannedCall,
    scorer: ReplyScorer | Panel,
    answers: Mapping[str, StoredCall],
) -> bool:
    """Tell whether a call's reply, and all of its judging, is among the stored `answers`."""
    if not (stored := call.stored_answer(answers)):
        return False
    judging = scorer.calls(item, stored.reply) if isinstance(scorer, Panel) else []
    return all(each.stored_answer(answers) for each in judging)


def _judge(panel: Panel, replies: Sequence[ReplyToScore], call_all: CallAll) -> set[str]:
    """Score the replies' rows, and return the ids for which a call to a judge was not made."""
    calls_by_reply = [panel.calls(item, reply) for item, reply, _ in replies]
    outcomes = iter(call_all([call for own in calls_by_reply for call in own]))
    unfinished = set()
    for (item, reply, row), own in zip(replies, calls_by_reply, strict=True):
        answers = [made.reply for made in islice(outcomes, len(own)) if made]
        if len(answers) < len(own):
            unfinished.add(row["id"])
        else:
            row |= panel.score(item, reply, answers)
    return unfinished
