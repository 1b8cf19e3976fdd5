"""Asking every model every input, and scoring the replies."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import pandas as pd
from tqdm.auto import tqdm

from routerlab.collecting.caller import Caller, CallOutcome, PlannedCall
from routerlab.collecting.inputs import PreparedInput
from routerlab.collecting.judge import Judge, rating_messages, read_rating
from routerlab.collecting.models import NamedModel
from routerlab.collecting.results import billing_notes, result_row, results_table
from routerlab.collecting.scoring import ScoreFunction, checked_score, references
from routerlab.errors import RouterlabError
from routerlab.experiment.rows.failures import stop_notes
from routerlab.wire.reply import Reply

MAX_UNREADABLE_RATINGS = 8  # after which a judge that never gave a readable one is given up


class ReplyToScore(NamedTuple):
    """A reply that is ready to be scored."""

    item: PreparedInput
    text: str  # without reasoning
    row: dict[str, Any]  # where the score goes


class CollectionRun:
    """One run of `collect`: it makes the calls, scores the replies, and counts what went wrong."""

    def __init__(
        self,
        caller: Caller,
        models: Sequence[NamedModel],
        score: ScoreFunction | Judge,
        panel: Sequence[NamedModel],
    ) -> None:
        self.caller, self.models, self.score, self.panel = caller, models, score, panel
        self.unreadable_counts: Counter[str] = Counter()  # by judge
        self.unreadable_example: dict[str, str] = {}  # an answer that could not be read, by judge
        self.judges_that_rated: set[str] = set()
        self.unfinished = 0  # inputs for which the cap stopped some call

    def results(self, items: Sequence[PreparedInput]) -> pd.DataFrame:
        """Make the calls, and return a scored row for each input and model."""
        calls = len(items) * len(self.models) * (1 + len(self.panel))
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
        if self.unreadable_counts:
            counts = ", ".join(
                f"{n:,} from {judge}" for judge, n in sorted(self.unreadable_counts.items())
            )
            notes.append(
                f"Some ratings failed or could not be read, and do not count: {counts}, such as "
                f"{self.unreadable_example[min(self.unreadable_counts)]}."
            )
        return (*notes, *stop_notes(rows), *billing_notes(rows))

    def _blocks(self, items: Sequence[PreparedInput]) -> Iterator[Sequence[PreparedInput]]:
        """Yield the inputs in blocks that the budget can finish, so a stop wastes few calls."""
        calls_per_input = [*self.models, *list(self.panel) * len(self.models)]
        done = 0
        while done < len(items):
            size = max(self.caller.concurrency, done // 4)
            if not self.caller.is_capped:
                size = int(max(1, min(size, self.caller.budget.rounds_left(calls_per_input))))
            yield items[done : done + size]
            done += size

    def _run_block(self, block: Sequence[PreparedInput]) -> list[dict[str, Any]]:
        """Return the scored rows of those inputs for which every call was made."""
        calls = [
            PlannedCall(model, item.row["id"], item.messages)
            for model in self.models
            for item in block
        ]
        item_of_each_call = [*block] * len(self.models)
        outcomes = list(zip(item_of_each_call, calls, self._call_all(calls), strict=True))
        # A call that was never made is not a missing result, so its input takes no part.
        stopped = {call.input_id for _, call, made in outcomes if made is None}
        rows, answers = [], []
        for item, call, made in outcomes:
            if made and call.input_id not in stopped:
                rows.append(result_row(item, call, made))
                if not made.reply.error:
                    answers.append(ReplyToScore(item, made.reply.answer, rows[-1]))
        if isinstance(self.score, Judge):
            stopped |= self._judge(self.score, answers)
            self.bar.update((len(calls) - len(answers)) * len(self.panel))
        else:
            for answer in answers:
                answer.row["score"] = checked_score(self.score, answer.text, answer.item.row)
        self.unfinished += len(stopped)
        return [row for row in rows if row["id"] not in stopped]

    def _judge(self, judge: Judge, answers: Sequence[ReplyToScore]) -> set[str]:
        """Score the answers' rows, and return the ids for which the cap stopped a rating."""
        material = [
            (row["id"], rating_messages(judge.rubric, item.messages, text, references(item.row)))
            for item, text, row in answers
        ]
        calls = [PlannedCall(member, *one) for member in self.panel for one in material]
        outcomes, stopped = self._call_all(calls), set()
        for position, answer in enumerate(answers):
            one_for_each_judge = outcomes[position :: len(answers)]
            replies = [made.reply for made in one_for_each_judge if made]
            if len(replies) < len(self.panel):
                stopped.add(answer.row["id"])
            elif ratings := [r for r in map(self._rating, self.panel, replies) if r is not None]:
                answer.row["score"] = fmean(ratings)
        for name, count in self.unreadable_counts.items():
            if count >= MAX_UNREADABLE_RATINGS and name not in self.judges_that_rated:
                raise RouterlabError(
                    f"The judge {name!r} gave no rating from 1 to 5 in {count} tries, such as "
                    f"{self.unreadable_example[name]}. Use another judge, or a rubric that asks "
                    "for no other scale or format. The replies so far are kept in "
                    f"{self.caller.replies.path}."
                )
        return stopped

    def _rating(self, judge: NamedModel, reply: Reply) -> float | None:
        """Return the rating in a judge's reply, or count it as unreadable and return None."""
        said = reply.error or reply.answer
        if reply.stop_reason == "length":
            said += " (cut off at the token limit)"
        elif not reply.error and (rating := read_rating(said)) is not None:
            self.judges_that_rated.add(judge.name)
            return rating
        self.unreadable_counts[judge.name] += 1
        self.unreadable_example[judge.name] = repr(said if len(said) <= 160 else f"…{said[-160:]}")
        return None

    def _call_all(self, calls: Sequence[PlannedCall]) -> list[CallOutcome]:
        """Make the calls, and show the progress and the money spent."""

        def on_done() -> None:
            self.bar.set_postfix_str(f"${self.caller.budget.spent:.4f} spent", refresh=False)
            self.bar.update()

        return self.caller.call_all(calls, on_done)
