"""The advice as users get it: a few attributes for programs, and plain words for people."""

from dataclasses import dataclass, replace

from routerlab.evaluation.advice.rated import JudgeStanding
from routerlab.evaluation.advice.result import Action, Advice
from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.figures import Figures
from routerlab.evaluation.selection import Point
from routerlab.lab.sentences import Sentences


@dataclass(frozen=True, repr=False, kw_only=True)
class Verdict:
    """What to run. As a string, it says so in plain words.

    Attributes:
        action: "keep" the model in use, "switch" to another, "route", or "unsure".
        model: The single model most worth using or, if that is unsure, most worth trying.
        monthly_saving: Of the recommended point, against the model in use: `.value`, and `.low`
            and `.high` for its 95% interval. None without a volume.
        figures: That point's score, cost, latency and shares. `.current` has its differences from
            the model in use.
        nested: The same figures for making the whole choice without each fifth of the inputs, and
            applying it to that fifth. Having been picked as the best does not flatter these.
        routing_helps: Whether the nested, paired interval of `lift` lies above zero.
        lift: The leading router's score above the best random mix of fixed models, averaged over
            budgets.
    """

    action: Action
    model: str
    monthly_saving: Interval | None
    figures: Figures
    nested: Figures
    routing_helps: bool
    lift: Interval
    # The words, in the order in which they are shown.
    advice: str
    reasons: str
    alternatives: tuple[str, ...]
    risks: tuple[str, ...]
    details: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        paragraphs = [
            [self.advice, self.reasons],
            self.alternatives,
            self.risks,
            [*self.details, *self.notes],
        ]
        return "\n\n".join(" ".join(sentences) for sentences in paragraphs if sentences)


def write_verdict(comparison: Comparison, advice: Advice, judge: JudgeStanding | None) -> Verdict:
    """Return the verdict that gives this advice."""
    words = Sentences(comparison.experiment, advice, judge)
    return Verdict(
        action=advice.action,
        model=advice.model,
        monthly_saving=advice.monthly_saving(advice.figures),
        figures=advice.figures,
        nested=advice.nested,
        routing_helps=advice.gain.is_shown,
        lift=advice.gain.lift,
        advice=words.headline(),
        reasons=" ".join(filter(None, [words.outcome(), words.doubt()])),
        alternatives=(*words.alternatives(), *words.limit_costs()),
        risks=(*words.judge(), *words.risks()),
        details=tuple(words.details()),
        notes=comparison.notes,
    )


def with_own_point(verdict: Verdict, words: Sentences, point: Point, figures: Figures) -> Verdict:
    """Return a verdict that also tells of the point that the user has moved to."""
    own = (
        f"Your own point ({point}) {words.effect(figures)}. It was chosen after looking, which "
        "flatters it."
    )
    return replace(verdict, risks=(own, *verdict.risks))
