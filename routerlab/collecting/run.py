"""Asking every model every input, and scoring the replies."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import pandas as pd
from tqdm.auto import tqdm

from routerlab.collecting.caller import Caller, CallOutcome, PlannedCall
from routerlab.collecting.inputs import PreparedInput
from routerlab.collecting.models import NamedModel
from routerlab.collecting.panel import Panel
from routerlab.collecting.results import billing_notes, logged_row, result_row, results_table
from routerlab.collecting.scoring import ReplyScorer
from routerlab.experiment.rows.failures import stop_notes
from routerlab.wire.reply import Reply


class ReplyToScore(NamedTuple):
    """A reply that is ready to be scored."""

    item: PreparedInput
    reply: Reply
    row: dict[str, Any]  # where the score goes


class CollectionRun:
    """One run of `collect`: it makes the calls, scores the replies, and counts what went wrong."""

    def __init__(
        self, caller: Caller, models: Sequence[NamedModel], scorer: ReplyScorer | Panel
    ) -> None:
        self.caller, self.models, self.scorer = caller, models, scorer
        self.judge_calls = scorer.calls_per_reply if isinstance(scorer, Panel) else []
        self.unfinished = 0  # inputs for which the cap stopped some call

    def results(self, items: Sequence[PreparedInput]) -> pd.DataFrame:
        """Make the calls, and return a scored row for each input and model."""
        calls = len(items) * len(self.models) * (1 + len(self.judge_calls))
        with tqdm(desc="Collecting", total=calls, unit="call", delay=1) as self.bar:
            rows = [row for block in self._blocks(items) for row in self._run_block(block)]
        return results_table(rows)

    def notes(self, rows: pd.DataFrame) -> tuple[str, ...]:
        """Return what the user should know about the run. The cap comes first."""
        notes, budget = [], self.caller.budget
        if self.caller.is_capped:
            notes.append(
                f"Collecting stopped at max_cost={budget.cap:g}, with ${budget.spent:.3g} spent "
                f"over all runs, and the {self.unfinished:,} inputs that it did not finish are "
                "left out. Raise max_cost and run it again to go on."
            )
        if isinstance(self.scorer, Panel):
            notes += self.scorer.notes()
        return (*notes, *stop_notes(rows), *billing_notes(rows))

    def _blocks(self, items: Sequence[PreparedInput]) -> Iterator[Sequence[PreparedInput]]:
        """Yield the inputs in blocks that the budget can finish, so a stop wastes few calls."""
        done = 0
        while done < len(items):
            size = max(self.caller.concurrency, done // 4)
            if not self.caller.is_capped:
                calls_per_input = [*self.models, *self.judge_calls * len(self.models)]
                size = int(max(1, min(size, self.caller.budget.rounds_left(calls_per_input))))
            yield items[done : done + size]
            done += size

    def _run_block(self, block: Sequence[PreparedInput]) -> list[dict[str, Any]]:
        """Return the scored rows of those inputs for which every call was made."""
        calls = [
            PlannedCall(model, item.row["id"], item.request)
            for model in self.models
            for item in block
        ]
        item_of_each_call = [*block] * len(self.models)
        outcomes = list(zip(item_of_each_call, calls, self._call_all(calls), strict=True))
        # A call that was never made is not a missing result, so its input takes no part.
        stopped = {call.input_id for _, call, made in outcomes if made is None}
        rows, replies = [], []
        for item, call, made in outcomes:
            if made and call.input_id not in stopped:
                rows.append(result_row(item, call, made))
                if not made.reply.error:
                    replies.append(ReplyToScore(item, made.reply, rows[-1]))
        for item in block:
            if item.logged and item.row["id"] not in stopped:
                rows.append(logged_row(item, item.logged))
                replies.append(ReplyToScore(item, item.logged.reply, rows[-1]))
        if isinstance(self.scorer, Panel):
            stopped |= self._judge(self.scorer, replies, len(calls) * len(self.judge_calls))
        else:
            for item, reply, row in replies:
                row["score"] = self.scorer(item, reply)
        self.unfinished += len(stopped)
        return [row for row in rows if row["id"] not in stopped]

    def _judge(self, panel: Panel, replies: Sequence[ReplyToScore], counted: int) -> set[str]:
        """Score the replies' rows, and return the ids for which the cap stopped a judge.

        Args:
            counted: How many calls the progress bar expects. Failed and equal replies need none.
        """
        calls_by_reply = [panel.calls(item, reply) for item, reply, _ in replies]
        calls = [call for own in calls_by_reply for call in own]
        outcomes, stopped = iter(self._call_all(calls)), set()
        self.bar.update(counted - len(calls))
        for (item, reply, row), own in zip(replies, calls_by_reply, strict=True):
            answers = [made.reply for made in islice(outcomes, len(own)) if made]
            if len(answers) < len(own):
                stopped.add(row["id"])
            else:
                row |= panel.score(item, reply, answers)
        panel.check_judges(self.caller.replies.path)
        return stopped

    def _call_all(self, calls: Sequence[PlannedCall]) -> list[CallOutcome]:
        """Make the calls, and show the progress and the money spent."""

        def on_done() -> None:
            self.bar.set_postfix_str(f"${self.caller.budget.spent:.4f} spent", refresh=False)
            self.bar.update()

        return self.caller.call_all(calls, on_done)
