"""The kernel's side of the review. `view.js` is the browser's.

The two talk by messages alone, so no user's text is ever part of the state that a notebook saves.
"""

from dataclasses import replace
from pathlib import Path
from typing import cast

import anywidget
from IPython.display import display

from routerlab.errors import RouterlabError
from routerlab.evaluation.judge_check import JudgedPair, count_distinct, fair_sample
from routerlab.experiment.ratings import add_rating
from routerlab.lab import pages
from routerlab.lab.review.pairs import blind_view, pairs_to_review, score_of
from routerlab.lab.working_point import WorkingPoint
from routerlab.wire.values import Json

# Someone who saw the verdict after each rating could stop just when chance favours them.
RATINGS_PER_VERDICT = 50
# A saved notebook shows this line. Its style hides it beside the live widget, and otherwise hides
# the widget's output, which would be an error.
SAVED_LINE = """<style>
.jp-OutputArea-child:has(.rl-review) + :has(.rl-saved-review),
.jp-OutputArea-child:not(:has(.rl-review)):has(+ * .rl-saved-review) {{ display: none; }}
</style><p class="rl-saved-review">{}</p>"""


class Review(anywidget.AnyWidget):
    """The result of `Study.review`. It shows one blind pair at a time, and saves each rating."""

    _esm = Path(__file__).with_name("view.js").read_text("utf-8")
    _css = Path(__file__).with_name("view.css").read_text("utf-8")

    def __init__(self, working: WorkingPoint) -> None:
        pairs_to_review(working)  # raises if there is nothing to rate
        super().__init__()
        self._working, self._experiment = working, working.comparison.experiment
        self._file = cast(Path, self._experiment.ratings_file)
        self._shown: JudgedPair | None = None
        # An answer names the turn that it is for, so a late or doubled one rates no other pair.
        self._turn = 0
        self._goal = RATINGS_PER_VERDICT  # the count of ratings at which the next verdict is due
        self.on_msg(self._on_message)

    def _on_message(self, _widget: object, message: Json, _buffers: object) -> None:
        try:
            self._act(message)
        except RouterlabError as error:  # raised in a callback, it would go unseen
            self.send({"error": str(error)})

    def _act(self, message: Json) -> None:
        is_timely = message.get("turn") == self._turn
        match message.get("action"):
            case "left" | "right" | "tie" as preference if is_timely and self._shown:
                add_rating(self._file, self._shown.digest, score_of(self._shown, preference))
                if self._show_next():
                    self._show_verdict()
            case "undo" if is_timely:
                self._take_back()
                self._show_next()
            case "verdict":
                self._show_verdict()
            case _:
                self._show_next()

    def _take_back(self) -> None:
        """Withdraw the latest rating of these pairs, even one from before a restart."""
        own = {pair.digest for pair in pairs_to_review(self._working)}
        if rated := [pair for pair in self._working.ratings if pair in own]:
            add_rating(self._file, rated[-1], None)

    def _show_next(self) -> bool:
        """Send the first pair that is unrated, and tell whether a verdict is due."""
        # Another widget may have rated some, and an explorer may have changed the advice.
        pairs = pairs_to_review(self._working)
        sample = fair_sample(pairs, self._working.ratings)
        self._shown, self._turn = next(iter(pairs[len(sample) :]), None), self._turn + 1
        rated, total = count_distinct(sample), count_distinct(pairs)
        goal = min(total, (rated // RATINGS_PER_VERDICT + 1) * RATINGS_PER_VERDICT)
        view = self._shown and blind_view(self._experiment, self._shown)
        self.send({"turn": self._turn, "pair": view, "rated": rated, "goal": goal, "total": total})
        # The count can jump past a goal, over pairs that were rated for another point.
        is_due, self._goal = rated >= self._goal, goal
        return is_due

    def _show_verdict(self) -> None:
        verdict = replace(self._working.recommended_verdict, details=(), notes=())
        self.send({"verdict": str(pages.STYLE + pages.verdict(verdict))})
        self._working.notify()

    def __repr__(self) -> str:
        return "Run this cell in JupyterLab to rate pairs of replies."

    def _ipython_display_(self) -> None:
        bundle, _ = self._repr_mimebundle_() or ({}, {})
        display(bundle | {"text/plain": ""}, raw=True)
        display({"text/plain": repr(self), "text/html": SAVED_LINE.format(repr(self))}, raw=True)
