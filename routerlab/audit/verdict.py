"""Whether routing paid, in plain words."""

from dataclasses import dataclass
from typing import NamedTuple

from routerlab.audit.control import MIN_CONVERSATIONS, ArmComparison
from routerlab.audit.feedback import Measure
from routerlab.audit.quality import MIN_RATED, TOLERANCE, Quality
from routerlab.audit.totals import Totals
from routerlab.lab.wording import gain, money, points

PAID = "Routing paid."
LIMIT = f"{100 * TOLERANCE:g} points"


class Words(NamedTuple):
    """How one measure of quality is spoken of."""

    figure: str  # as the heading of a figure
    feedback: str  # what users send
    harm: str  # a loss on it, in a headline
    finding: str  # the same, as a sentence


WORDS: dict[Measure, Words] = {
    "failure": Words(
        "Tasks failed", "acceptance", "more of its work failed", "More routed tasks failed."
    ),
    "correction": Words(
        "Corrected by hand",
        "correction",
        "more of its work was corrected",
        "More routed tasks were corrected by hand.",
    ),
    "score": Words("Mean score", "score", "its work scored lower", "Routed tasks scored lower."),
}
ONE_SIDED_FIGURES = {
    ("failure", "complaints"): "Conversations with a rejection",
    ("failure", "praise"): "Conversations with an acceptance",
    ("correction", "complaints"): "Conversations with a complaint",
    ("correction", "praise"): "Conversations with no correction needed",
    ("score", "complaints"): "Conversations with a low score",
    ("score", "praise"): "Conversations with a full score",
}


@dataclass(frozen=True, repr=False)
class AuditVerdict:
    """Whether routing paid. As a string, it is the headline, the reasons and the notes."""

    routing_paid: bool  # against the control, it cost less and its quality is shown to hold
    headline: str
    reasons: str
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join([f"{self.headline} {self.reasons}", *self.notes])


def write_verdict(totals: Totals, arms: ArmComparison | None, has_control: bool) -> AuditVerdict:
    """Put the totals and the comparison of the arms into words."""
    if not totals.conversations:
        reason = "No request has been routed yet."
        return AuditVerdict(False, "Nothing to audit.", reason, tuple(_error_notes(totals)))
    reasons: list[str] = []
    notes = [*_error_notes(totals), *_cost_notes(totals), *_feedback_notes(totals, arms)]
    if totals.fail_opens:
        is_most = 2 * totals.fail_opens >= totals.decisions
        (reasons if is_most else notes).insert(0, _failing_open(totals))
    if arms:
        reasons += [_cost(arms), *_quality_in_both_arms(arms), *_finding_on_quality(arms)]
    elif has_control:
        reasons.append(
            f"It takes {MIN_CONVERSATIONS} routed conversations, as many in the control group, "
            "and known costs."
        )
    else:
        reasons.append("Set control_share in the config to compare routing with the default route.")
    headline = _headline(totals, arms)
    return AuditVerdict(headline == PAID, headline, " ".join(reasons), tuple(notes))


def figure_name(quality: Quality) -> str:
    """Return the heading for a measure's figures."""
    if quality.one_sided:
        return ONE_SIDED_FIGURES[quality.measure, quality.one_sided]
    return WORDS[quality.measure].figure


def figure(quality: Quality, value: float) -> str:
    """Write one arm's figure: a score in points, and anything else as a percentage."""
    is_score = quality.measure == "score" and not quality.one_sided
    return points(value) if is_score else f"{value:.1%}"


def _words(quality: Quality) -> Words:
    words = WORDS[quality.measure]
    if quality.one_sided == "praise":  # work that drew no praise has not necessarily failed
        return words._replace(harm="it drew less praise", finding="Routed work drew less praise.")
    return words


def _headline(totals: Totals, arms: ArmComparison | None) -> str:
    if totals.fail_opens and totals.fail_opens == totals.decisions:
        return "Nothing was routed: every decision failed open."
    if not arms:
        return "No saving has been measured."
    if arms.finding != "saves":
        return "Routing cost more." if arms.finding == "costs more" else "No saving is shown."
    if arms.quality_holds:
        return PAID
    for quality in arms.quality:
        if quality.finding == "worse":
            return f"Routing spent less, and {_words(quality).harm}."
    if any(quality.contrast for quality in arms.quality):
        return "Routing spent less, but its quality is not shown to hold."
    return "Routing spent less, on work of unknown quality."


def _failing_open(totals: Totals) -> str:
    return (
        f"{totals.fail_opens:,} of {totals.decisions:,} decisions failed open: the decider gave no "
        "answer, so the default route was used. The endpoint's log and /router/health say why."
    )


def _cost(arms: ArmComparison) -> str:
    value, low, high = (100 * share for share in arms.saving)
    change = f"{value:z.0f}% less (95%: {low:z,.0f} to {high:z.0f})"
    if value < 0:
        change = f"{-value:,.0f}% more (95%: {-high:z,.0f} to {-low:z,.0f})"
    sentence = (
        f"Each {arms.unit} cost {money(arms.cost.routed)} with routing and "
        f"{money(arms.cost.control)} in the control group: {change}."
    )
    if arms.finding == "unclear" and (low > 0 or high < 0):
        return f"{sentence} The costs that are unknown could undo that."
    return sentence


def _quality_in_both_arms(arms: ArmComparison) -> list[str]:
    return [
        f"{figure_name(quality)}: {figure(quality, contrast.routed)} with routing and "
        f"{figure(quality, contrast.control)} in the control group, {gain(contrast.difference)}."
        for quality in arms.quality
        if (contrast := quality.contrast)
    ]


def _finding_on_quality(arms: ArmComparison) -> list[str]:
    """Say that quality holds or that it is worse, or else what it would take to tell."""
    if arms.quality_holds:
        return [f"A loss of {LIMIT} or more is ruled out."]
    if worse := [quality for quality in arms.quality if quality.finding == "worse"]:
        return [_words(quality).finding for quality in worse]
    return _missing_evidence(arms)


def _missing_evidence(arms: ArmComparison) -> list[str]:
    if not arms.has_two_sided_feedback:
        return [
            "To tell whether quality holds, send feedback on both good and bad work to "
            f"/router/feedback, for {MIN_RATED} conversations in each arm at the very least."
        ]
    missing = []
    for quality in arms.quality:
        feedback, coverage = WORDS[quality.measure].feedback, quality.coverage
        if quality.finding in ("too few", "uneven"):
            missing.append(
                f"Feedback on {feedback} covers {coverage.routed:.1%} of routed conversations and "
                f"{coverage.control:.1%} of the control group. Send it for both alike, and for at "
                f"least {MIN_RATED} of each."
            )
    if needed := max((quality.needed or 0 for quality in arms.quality), default=0):
        present = sum(arms.conversations)
        missing.append(f"A loss of {LIMIT} or more is not ruled out.")
        missing.append(
            f"If the arms are equally good, about {round(needed, 2 - len(str(needed))):,} "
            f"conversations like these {present:,} would show it."
            if needed > 1.1 * present
            else "The loss may be close to that, which only more conversations can settle."
        )
    return missing


def _error_notes(totals: Totals) -> list[str]:
    if not totals.errors:
        return []
    return [f"{totals.errors:,} of {totals.requests:,} requests ended in an error."]


def _cost_notes(totals: Totals) -> list[str]:
    if not totals.unknown_costs:
        return []
    return [
        f"The cost of {totals.unknown_costs:,} of {totals.calls:,} calls is unknown, and is "
        "missing from every sum. A call needs a price and reported usage, or a billed cost."
    ]


def _feedback_notes(totals: Totals, arms: ArmComparison | None) -> list[str]:
    notes = []
    if totals.tasks and (covered := totals.feedback_coverage or 0) < 1:
        percent = int(round(100 * covered, 6))  # rounded down, so that it never reads as all
        share = f"{percent}%" if percent else "under 1%"
        others = " The others count as cost, and never as accepted." if totals.accepted else ""
        notes.append(f"Feedback covers {share} of conversations.{others}")
    if totals.one_sided:
        notes.append(
            f"Feedback is one-sided, with {totals.one_sided} and little else, so it cannot show "
            "how often work goes wrong."
        )
    if not totals.accepted or (arms and arms.unit == "conversation"):
        notes.append("Cost per accepted task needs more acceptances, sent to /router/feedback.")
    if totals.unmatched_feedback:
        notes.append(
            f"Left out: feedback on {totals.unmatched_feedback:,} requests or conversations that "
            "are not in these records."
        )
    return notes
