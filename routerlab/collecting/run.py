"""Asking every model every input, block by block, and scoring the replies."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import pandas as pd

from routerlab.collecting.adaptive import Race
from routerlab.collecting.blocks import is_paid_for, score_block
from routerlab.collecting.caller import Caller, CallOutcome, PlannedCall
from routerlab.collecting.inputs import PreparedInput
from routerlab.collecting.models import NamedModel
from routerlab.collecting.panel import Panel
from routerlab.collecting.replies_file import StoredCall
from routerlab.collecting.results import billing_notes, results_table
from routerlab.collecting.scoring import ReplyScorer
from routerlab.experiment.rows.column_names import DROPPED
from routerlab.experiment.rows.failures import stop_notes
from routerlab.progress import ProgressBar


class CollectionRun:
    """One run of `collect`: it makes the calls, scores the replies, and counts what went wrong.

    Args:
        race: Decides which models to stop calling, if the run is adaptive.
    """

    def __init__(
        self,
        caller: Caller,
        models: Sequence[NamedModel],
        scorer: ReplyScorer | Panel,
        race: Race | None,
    ) -> None:
        self.caller, self.models, self.scorer, self.race = caller, models, scorer, race
        self.judge_calls = scorer.calls_per_reply if isinstance(scorer, Panel) else []
        self.checkpoints = race.checkpoints if race else []
        self.unfinished = 0  # inputs for which the cap stopped some call

    @property
    def running(self) -> list[NamedModel]:
        """The models that are still called."""
        dropped = self.race.dropped if self.race else {}
        return [model for model in self.models if model.name not in dropped]

    def results(self, items: Sequence[PreparedInput]) -> pd.DataFrame:
        """Make the calls, and return a scored row for each input and model."""
        rows = []
        with ProgressBar(desc="Collecting", total=len(items), unit="call") as self.bar:
            for start, end in self._blocks(len(items)):
                rows += self._run_block(items[start:end], len(items) - end)
                if self.race and end in self.checkpoints and not self.unfinished:
                    self.race.drop_losers(end)
        table = results_table(rows)
        if self.race and self.race.dropped:
            table[DROPPED] = table["model"].map(self.race.dropped)
        return table

    def notes(self, rows: pd.DataFrame) -> tuple[str, ...]:
        """Return what the user should know about the run. The cap comes first."""
        notes, budget = [], self.caller.budget
        if self.caller.is_capped:
            notes.append(
                f"Collecting stopped at max_cost={budget.cap:g}, with ${budget.spent:.3g} spent "
                f"over all runs, and the {self.unfinished:,} inputs that it did not finish are "
                "left out. Raise max_cost and run it again to go on."
            )
        if self.race:
            notes += self.race.notes()
        if isinstance(self.scorer, Panel):
            notes += self.scorer.notes(rows)
        return (*notes, *stop_notes(rows), *billing_notes(rows))

    def _blocks(self, count: int) -> Iterator[tuple[int, int]]:
        """Yield the bounds of blocks that the budget can finish, so a stop wastes few calls."""
        done, budget = 0, self.caller.budget
        while done < count:
            size = max(self.caller.concurrency, done // 4)
            if not self.caller.is_capped:
                # A judge may never be needed, if every reply equals the logged one.
                judge_calls = list(filter(budget.has_answered, self.judge_calls))
                calls_per_input = [*self.running, *judge_calls * len(self.running)]
                size = int(max(1, min(size, budget.rounds_left(calls_per_input))))
            end = min(done + size, count, *(each for each in self.checkpoints if each > done))
            yield done, end
            done = end

    def _run_block(self, block: Sequence[PreparedInput], later: int) -> list[dict[str, Any]]:
        """Return the scored rows of those inputs for which every call was made.

        Args:
            later: How many inputs come after these.
        """
        running, answers = self.running, self.caller.replies.answers
        calls = []
        for model in self.models:
            for item in block:
                call = PlannedCall(model, item.row["id"], item.request)
                if model in running or is_paid_for(item, call, self.scorer, answers):
                    calls.append(call)
        calls_per_reply = 1 + len(self.judge_calls)
        count_after = self.bar.n + len(calls) * calls_per_reply
        self.bar.total = count_after + later * len(running) * calls_per_reply
        rows, unfinished = score_block(block, calls, self.scorer, self._call_all)
        self.bar.update(count_after - self.bar.n)  # failed and equal replies needed no judge
        self.unfinished += len(unfinished)
        if isinstance(self.scorer, Panel):
            self.scorer.check_judges(self.caller.replies.path)
        if self.race:
            self.race.record(rows)
        return rows

    def _call_all(self, calls: Sequence[PlannedCall]) -> list[CallOutcome]:
        """Make the calls, and show the progress and the money spent."""

        def on_done() -> None:
            self.bar.set_postfix_str(f"${self.caller.budget.spent:.4f} spent", refresh=False)
            self.bar.update()

        return self.caller.call_all(calls, on_done)


def still_running(
    race: Race,
    items: Sequence[PreparedInput],
    models: Sequence[NamedModel],
    scorer: ReplyScorer | Panel,
    answers: Mapping[str, StoredCall],
) -> list[NamedModel]:
    """Run the race on the stored `answers` as far as they go, and return who is still in it."""
    # The run itself starts afresh, so it must not find results or unreadable answers counted.
    race = copy.deepcopy(race)
    if isinstance(scorer, Panel):
        scorer = type(scorer)(scorer.rubric, scorer.judges)

    def look_up(calls: Sequence[PlannedCall]) -> list[CallOutcome]:
        return [call.stored_answer(answers) for call in calls]

    for start, end in pairwise([0, *race.checkpoints]):
        block = items[start:end]
        calls = [PlannedCall(m, item.row["id"], item.request) for m in models for item in block]
        rows, unfinished = score_block(block, calls, scorer, look_up)
        if unfinished:
            break
        race.record(rows)
        race.drop_losers(end)
        models = [model for model in models if model.name not in race.dropped]
    return list(models)
