"""Asking every model every input, and scoring the replies."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from statistics import fmean
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from routerlab.errors import RouterlabError
from routerlab.experiment.collecting.caller import Caller, Outcome, Question
from routerlab.experiment.collecting.endpoint import Endpoint
from routerlab.experiment.collecting.judge import Judge, read_rating
from routerlab.experiment.collecting.prompts import Item
from routerlab.experiment.collecting.scoring import (
    ScoreFunction,
    answer_of,
    checked_score,
    references,
)
from routerlab.experiment.collecting.store import Call
from routerlab.experiment.match import FIRST
from routerlab.experiment.numbers import NUMBERS

# Columns of a result, which an input's own columns must not be taken for.
RESULT = ("model", *NUMBERS, "cost_source", "reply", "cut_off", "error", "variant")
UNREAD_AT_FIRST = 8  # answers, after which a judge that gave no readable one is given up


class Run:
    def __init__(
        self,
        caller: Caller,
        endpoints: Sequence[Endpoint],
        score: ScoreFunction | Judge,
        panel: Sequence[Endpoint],
    ) -> None:
        self.caller, self.endpoints, self.score, self.panel = caller, endpoints, score, panel
        self.unread: Counter[str] = Counter()  # by judge
        self.sample: dict[str, str] = {}  # an answer that could not be read, by judge
        self.readable: set[str] = set()  # the judges that have given a rating
        self.unfinished = 0  # inputs for which the cap stopped some call

    def results(self, items: Sequence[Item]) -> pd.DataFrame:
        calls = len(items) * len(self.endpoints) * (1 + len(self.panel))
        with ExitStack() as stack:
            self.bar = stack.enter_context(
                tqdm(desc="Collecting", total=calls, unit="call", delay=1)
            )
            for endpoint in (*self.endpoints, *self.panel):
                stack.enter_context(endpoint.client)
            rows = pd.DataFrame([row for block in self._blocks(items) for row in self._run(block)])
        rows = rows.astype(dict.fromkeys(rows.columns.intersection(NUMBERS), float))
        rows = rows.reindex(columns=[*FIRST, *rows.columns.difference(FIRST, sort=False)])
        return rows.drop(columns=[c for c in rows.columns[len(FIRST) :] if rows[c].isna().all()])

    def notes(self, rows: pd.DataFrame) -> tuple[str, ...]:
        notes = []
        if self.caller.capped:
            notes.append(
                f"Collecting stopped at max_cost={self.caller.budget.cap:g}, with "
                f"${self.caller.store.spent:.3g} spent over all runs, and the "
                f"{self.unfinished:,} inputs that it did not finish are left out. "
                "Raise max_cost and run it again to go on."
            )
        if self.unread:
            counts = ", ".join(f"{n:,} from {judge}" for judge, n in sorted(self.unread.items()))
            notes.append(
                f"Some ratings failed or could not be read, and do not count: {counts}, such as "
                f"{self.sample[min(self.unread)]}."
            )
        if "cut_off" in rows and len(cut := rows["model"][rows["cut_off"].eq(True)]):
            counts = ", ".join(f"{n:,} of {model}" for model, n in cut.value_counts().items())
            notes.append(f"Some replies were cut off at the token limit: {counts}.")
        return tuple(notes)

    def _blocks(self, items: Sequence[Item]) -> Iterator[Sequence[Item]]:
        """Each block is finished before the next, so that a stop leaves complete inputs."""
        calls = [e.name for e in (*self.endpoints, *list(self.panel) * len(self.endpoints))]
        done = 0
        while done < len(items):
            size = max(self.caller.concurrency, done // 4)
            if not self.caller.capped:
                size = int(max(1, min(size, self.caller.budget.affords(calls))))
            yield items[done : done + size]
            done += size

    def _run(self, block: Sequence[Item]) -> list[dict[str, Any]]:
        pairs = [(endpoint, item) for endpoint in self.endpoints for item in block]
        outcomes = self._ask([Question(e, item.row["id"], item.messages) for e, item in pairs])
        rows = [_row(*pair, outcome) for pair, outcome in zip(pairs, outcomes, strict=True)]
        # A call that was never made is not a missing result, so its input takes no part.
        stopped = {r["id"] for r, outcome in zip(rows, outcomes, strict=True) if outcome is None}
        answered = [
            (row, item)
            for row, (_, item) in zip(rows, pairs, strict=True)
            if "reply" in row and row["id"] not in stopped
        ]
        if isinstance(self.score, Judge):
            stopped |= self._judge(self.score, answered)
            self.bar.update((len(rows) - len(answered)) * len(self.panel))
        else:
            for row, item in answered:
                row["score"] = checked_score(self.score, answer_of(row["reply"]), item.row)
        self.unfinished += len(stopped)
        return [row for row in rows if row["id"] not in stopped]

    def _judge(self, judge: Judge, answered: Sequence[tuple[dict[str, Any], Item]]) -> set[str]:
        """Score the rows, and return the ids for which the cap stopped a rating."""
        material = [
            (
                row["id"],
                judge.messages(item.messages, answer_of(row["reply"]), references(item.row)),
            )
            for row, item in answered
        ]
        outcomes = self._ask([Question(member, *one) for member in self.panel for one in material])
        stopped = set()
        for position, (row, _) in enumerate(answered):
            own = outcomes[position :: len(answered)]
            if None in own:
                stopped.add(row["id"])
            elif ratings := [r for r in map(self._rating, self.panel, own) if r is not None]:
                row["score"] = fmean(ratings)
        for name, count in self.unread.items():
            if count >= UNREAD_AT_FIRST and name not in self.readable:
                raise RouterlabError(
                    f"The judge {name!r} gave no rating from 1 to 5 in {count} tries, such as "
                    f"{self.sample[name]}. Use another judge, or a rubric that asks for no other "
                    f"scale or format. The replies so far are kept in {self.caller.store.path}."
                )
        return stopped

    def _rating(self, judge: Endpoint, outcome: Outcome) -> float | None:
        said = str(outcome)
        if isinstance(outcome, Call):
            said = answer_of(outcome.reply)
            if outcome.cut_off:
                said += " (cut off at the token limit)"
            elif (rating := read_rating(said)) is not None:
                self.readable.add(judge.name)
                return rating
        self.unread[judge.name] += 1
        self.sample[judge.name] = repr(said if len(said) <= 160 else f"…{said[-160:]}")
        return None

    def _ask(self, questions: Sequence[Question]) -> list[Outcome]:
        def tick() -> None:
            self.bar.set_postfix_str(f"${self.caller.store.spent:.4f} spent", refresh=False)
            self.bar.update()

        return self.caller.ask(questions, tick)


def _row(endpoint: Endpoint, item: Item, outcome: Outcome) -> dict[str, Any]:
    row = {f"{k} (unused)" if k in RESULT else k: value for k, value in item.row.items()}
    row |= {"model": endpoint.name, "score": math.nan, "cost": math.nan}
    if not isinstance(outcome, Call):
        return row | {"error": outcome}
    cost, source = endpoint.cost(item.messages, outcome)
    return row | asdict(outcome) | {"cost": cost, "cost_source": source}
