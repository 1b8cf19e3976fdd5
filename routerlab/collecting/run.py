"""Asking every model every input, and scoring the replies."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import pandas as pd
from tqdm.auto import tqdm

from routerlab.collecting.caller import Caller, Outcome, PlannedCall
from routerlab.collecting.judge import Judge, read_rating
from routerlab.collecting.models import NamedModel
from routerlab.collecting.prompts import Item
from routerlab.collecting.results import billing_notes, result_row, results_table
from routerlab.collecting.scoring import ScoreFunction, checked_score, references
from routerlab.errors import RouterlabError
from routerlab.experiment.loading.failures import stop_notes
from routerlab.wire.reply import Reply

MAX_UNREADABLE_AT_FIRST = 8  # answers, after which a judge that gave no readable one is given up


class Answer(NamedTuple):
    """A reply that is ready to be scored."""

    item: Item
    text: str  # without reasoning
    row: dict[str, Any]  # where the score goes


class Run:
    def __init__(
        self,
        caller: Caller,
        models: Sequence[NamedModel],
        score: ScoreFunction | Judge,
        panel: Sequence[NamedModel],
    ) -> None:
        self.caller, self.models, self.score, self.panel = caller, models, score, panel
        self.unread: Counter[str] = Counter()  # by judge
        self.sample: dict[str, str] = {}  # an answer that could not be read, by judge
        self.readable: set[str] = set()  # the judges that have given a rating
        self.unfinished = 0  # inputs for which the cap stopped some call

    def results(self, items: Sequence[Item]) -> pd.DataFrame:
        """Make the calls, and return a scored row for each input and model."""
        calls = len(items) * len(self.models) * (1 + len(self.panel))
        with tqdm(desc="Collecting", total=calls, unit="call", delay=1) as self.bar:
            return results_table([row for block in self._blocks(items) for row in self._run(block)])

    def notes(self, rows: pd.DataFrame) -> tuple[str, ...]:
        """Return what the user should know about the run. The cap comes first."""
        notes, budget = [], self.caller.budget
        if self.caller.is_capped:
            notes.append(
                f"Collecting stopped at max_cost={budget.cap:g}, with ${budget.spent:.3g} spent "
                f"over all runs, and the {self.unfinished:,} inputs that it did not finish are "
                "left out. Raise max_cost and run it again to go on."
            )
        if self.unread:
            counts = ", ".join(f"{n:,} from {judge}" for judge, n in sorted(self.unread.items()))
            notes.append(
                f"Some ratings failed or could not be read, and do not count: {counts}, such as "
                f"{self.sample[min(self.unread)]}."
            )
        return (*notes, *stop_notes(rows), *billing_notes(rows))

    def _blocks(self, items: Sequence[Item]) -> Iterator[Sequence[Item]]:
        """Each block is finished before the next, so that a stop leaves complete inputs."""
        calls_per_input = [*self.models, *list(self.panel) * len(self.models)]
        done = 0
        while done < len(items):
            size = max(self.caller.concurrency, done // 4)
            if not self.caller.is_capped:
                size = int(max(1, min(size, self.caller.budget.rounds_left(calls_per_input))))
            yield items[done : done + size]
            done += size

    def _run(self, block: Sequence[Item]) -> list[dict[str, Any]]:
        calls = [
            PlannedCall(model, item.row["id"], item.messages)
            for model in self.models
            for item in block
        ]
        settled = list(zip([*block] * len(self.models), calls, self._call_all(calls), strict=True))
        # A call that was never made is not a missing result, so its input takes no part.
        stopped = {call.input_id for _, call, made in settled if made is None}
        rows, answers = [], []
        for item, call, made in settled:
            if made and call.input_id not in stopped:
                rows.append(result_row(item, call, made))
                if not made.reply.error:
                    answers.append(Answer(item, made.reply.answer, rows[-1]))
        if isinstance(self.score, Judge):
            stopped |= self._judge(self.score, answers)
            self.bar.update((len(calls) - len(answers)) * len(self.panel))
        else:
            for answer in answers:
                answer.row["score"] = checked_score(self.score, answer.text, answer.item.row)
        self.unfinished += len(stopped)
        return [row for row in rows if row["id"] not in stopped]

    def _judge(self, judge: Judge, answers: Sequence[Answer]) -> set[str]:
        """Score the answers' rows, and return the ids for which the cap stopped a rating."""
        material = [
            (row["id"], judge.messages(item.messages, text, references(item.row)))
            for item, text, row in answers
        ]
        calls = [PlannedCall(member, *one) for member in self.panel for one in material]
        outcomes, stopped = self._call_all(calls), set()
        for position, answer in enumerate(answers):
            replies = [made.reply for made in outcomes[position :: len(answers)] if made]
            if len(replies) < len(self.panel):
                stopped.add(answer.row["id"])
            elif ratings := [r for r in map(self._rating, self.panel, replies) if r is not None]:
                answer.row["score"] = fmean(ratings)
        for name, count in self.unread.items():
            if count >= MAX_UNREADABLE_AT_FIRST and name not in self.readable:
                raise RouterlabError(
                    f"The judge {name!r} gave no rating from 1 to 5 in {count} tries, such as "
                    f"{self.sample[name]}. Use another judge, or a rubric that asks for no other "
                    f"scale or format. The replies so far are kept in {self.caller.store.path}."
                )
        return stopped

    def _rating(self, judge: NamedModel, reply: Reply) -> float | None:
        said = reply.error or reply.answer
        if reply.stop_reason == "length":
            said += " (cut off at the token limit)"
        elif not reply.error and (rating := read_rating(said)) is not None:
            self.readable.add(judge.name)
            return rating
        self.unread[judge.name] += 1
        self.sample[judge.name] = repr(said if len(said) <= 160 else f"…{said[-160:]}")
        return None

    def _call_all(self, calls: Sequence[PlannedCall]) -> list[Outcome]:
        def tick() -> None:
            self.bar.set_postfix_str(f"${self.caller.budget.spent:.4f} spent", refresh=False)
            self.bar.update()

        return self.caller.call_all(calls, tick)
