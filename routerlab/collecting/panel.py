"""Putting replies before a panel of judges, and turning their answers into scores."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import Any, ClassVar

import pandas as pd

from routerlab.collecting.caller import PlannedCall
from routerlab.collecting.inputs import PreparedInput
from routerlab.collecting.models import NamedModel
from routerlab.collecting.pairwise import comparison_messages, read_preference
from routerlab.collecting.rating import rating_messages, read_rating
from routerlab.collecting.same import is_equal
from routerlab.collecting.scoring import references
from routerlab.digests import digest
from routerlab.errors import RouterlabError
from routerlab.experiment.rows.column_names import BETTER, FLIPPED, PAIR, TIED, WORSE
from routerlab.wire.chat import CHAT
from routerlab.wire.reply import Reply
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.values import Json

MAX_UNREADABLE = 8  # answers, after which a judge that never gave a readable one is given up
FLIPS_BY_CHANCE = 0.5  # the share of comparisons in which a judge that guesses changes sides


class Panel(ABC):
    """The judges of one run. It counts their answers that cannot be read."""

    questions_per_reply: ClassVar[int]  # to each judge, at most
    wanted: ClassVar[str]  # what a judge's answer must hold

    def __init__(self, rubric: str, judges: Sequence[NamedModel]) -> None:
        self.rubric, self.judges = rubric, judges
        self._unreadable: Counter[str] = Counter()  # by judge
        self._unreadable_example: dict[str, str] = {}
        self._understood: set[str] = set()

    @property
    def calls_per_reply(self) -> list[NamedModel]:
        """The judge of each call that one reply may take."""
        return [judge for judge in self.judges for _ in range(self.questions_per_reply)]

    def calls(self, item: PreparedInput, reply: Reply) -> list[PlannedCall]:
        """Return the calls that score a reply, one judge after the other."""
        requests = [ClientRequest(CHAT, {"messages": each}) for each in self._ask(item, reply)]
        return [
            PlannedCall(judge, item.row["id"], request)
            for judge in self.judges
            for request in requests
        ]

    def score(self, item: PreparedInput, reply: Reply, answers: Sequence[Reply]) -> dict[str, Any]:
        """Return a result's `score` and other columns, from the answers to its `calls`."""
        readings = list(map(self._read_or_count, self.calls_per_reply, answers))
        return self._combine(item, reply, readings)

    def own_reply_notes(self, model_ids: Collection[str | None]) -> list[str]:
        """Return a sentence for each judge that is also among the models with these ids."""
        return [
            f"The judge {judge.name} is also one of the models. It is not told which replies are "
            "its own, but judges tend to favour those."
            for judge in self.judges
            if judge.model.model in model_ids
        ]

    def check_judges(self, kept_in: object) -> None:
        """Raise if a judge has answered several times, and never in a way that could be read."""
        for name, count in self._unreadable.items():
            if count >= MAX_UNREADABLE and name not in self._understood:
                raise RouterlabError(
                    f"The judge {name!r} gave no {self.wanted} in {count} tries, such as "
                    f"{self._unreadable_example[name]}. Use another judge, or a rubric that asks "
                    f"for no other scale or format. The replies so far are kept in {kept_in}."
                )

    def notes(self, rows: pd.DataFrame) -> list[str]:
        """Return what the user should know about the judges' answers, which scored these rows."""
        if not self._unreadable:
            return []
        counts = ", ".join(f"{n:,} from {judge}" for judge, n in sorted(self._unreadable.items()))
        return [
            f"Some ratings failed or could not be read, and do not count: {counts}, such as "
            f"{self._unreadable_example[min(self._unreadable)]}."
        ]

    @abstractmethod
    def _ask(self, item: PreparedInput, reply: Reply) -> list[list[Json]]:
        """Return the messages of each question that a judge is asked about a reply."""

    @abstractmethod
    def _read(self, answer: str) -> float | None:
        """Return the number that a judge's answer stands for, or None if it is not plain."""

    @abstractmethod
    def _combine(
        self, item: PreparedInput, reply: Reply, readings: Sequence[float | None]
    ) -> dict[str, Any]:
        """Return a result's columns. Without a `score`, it is unrated."""

    def _read_or_count(self, judge: NamedModel, answer: Reply) -> float | None:
        said = answer.error or answer.answer
        if answer.stop_reason == "length":
            said += " (cut off at the token limit)"
        elif not answer.error and (reading := self._read(said)) is not None:
            self._understood.add(judge.name)
            return reading
        self._unreadable[judge.name] += 1
        self._unreadable_example[judge.name] = repr(said if len(said) <= 160 else f"…{said[-160:]}")
        return None


class RatingPanel(Panel):
    """Rates each reply by itself. The score is the mean of the ratings that can be read."""

    questions_per_reply, wanted = 1, "rating from 1 to 5"

    def _ask(self, item: PreparedInput, reply: Reply) -> list[list[Json]]:
        return [rating_messages(self.rubric, item.request, reply.answer, references(item.row))]

    def _read(self, answer: str) -> float | None:
        return read_rating(answer)

    def _combine(
        self, item: PreparedInput, reply: Reply, readings: Sequence[float | None]
    ) -> dict[str, Any]:
        ratings = [rating for rating in readings if rating is not None]
        return {"score": fmean(ratings)} if ratings else {}


class PairwisePanel(Panel):
    """Compares each reply with the logged one in both orders, so that a liking for one cancels."""

    questions_per_reply, wanted = 2, "choice of A, B or tie"

    def notes(self, rows: pd.DataFrame) -> list[str]:
        flipped = rows.reindex(columns=[FLIPPED])[FLIPPED].dropna().astype(float)
        if not flipped.any():
            return super().notes(rows)
        note = (
            f"The judge changed sides when the two replies were swapped in {flipped.sum():,.0f} of "
            f"{len(flipped):,} comparisons ({flipped.mean():.0%}). Those count as ties."
        )
        if flipped.mean() >= FLIPS_BY_CHANCE:
            note += " Guessing would do as well, so a tie here shows nothing. Use another judge."
        return [*super().notes(rows), note]

    def _ask(self, item: PreparedInput, reply: Reply) -> list[list[Json]]:
        if is_equal(reply, item.logged_reply):
            return []
        new, logged = reply.answer, item.logged_reply.answer
        return [
            comparison_messages(self.rubric, item.request.content, first, second)
            for first, second in ((new, logged), (logged, new))
        ]

    def _read(self, answer: str) -> float | None:
        return read_preference(answer)

    def _combine(
        self, item: PreparedInput, reply: Reply, readings: Sequence[float | None]
    ) -> dict[str, Any]:
        if not readings:
            return {"score": TIED}
        pair = {PAIR: digest(item.request.content.digest, item.logged_reply.answer, reply.answer)}
        # Each judge's votes for the new reply. One order alone would carry the judge's bias.
        votes = [
            (as_first, -as_second)
            for as_first, as_second in zip(readings[::2], readings[1::2], strict=True)
            if as_first is not None and as_second is not None
        ]
        if not votes:
            return pair
        lead = sum(map(sum, votes))
        return pair | {
            "score": BETTER if lead > 0 else WORSE if lead < 0 else TIED,
            FLIPPED: float(all(one * other < 0 for one, other in votes)),
        }
