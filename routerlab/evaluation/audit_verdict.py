"""Whether routing paid, in plain words."""

from dataclasses import dataclass

from routerlab.evaluation.audit import Totals
from routerlab.evaluation.audit_control import FEWEST_CONVERSATIONS, Trial
from routerlab.evaluation.wording import gain, money


@dataclass(frozen=True, repr=False)
class AuditVerdict:
    routing_paid: bool  # measured against the control, per accepted task
    headline: str
    reasons: str
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join([f"{self.headline} {self.reasons}", *self.notes])


def conclude(totals: Totals, trial: Trial | None, has_control: bool) -> AuditVerdict:
    notes = tuple(_notes(totals, trial))
    if not totals.conversations:
        return AuditVerdict(False, "Nothing to audit.", "No request has been routed yet.", ())
    if not trial:
        remedy = (
            f"It takes {FEWEST_CONVERSATIONS} routed conversations, as many in the control group, "
            "and known costs."
            if has_control
            else "Set control_share in the config to compare routing with the default route."
        )
        return AuditVerdict(False, "No saving has been measured.", remedy, notes)

    value, low, high = (100 * share for share in trial.saving)
    change = f"{value:z.0f}% less (95%: {low:z,.0f} to {high:z.0f})"
    if value < 0:
        change = f"{-value:,.0f}% more (95%: {-high:z,.0f} to {-low:z,.0f})"
    reasons = (
        f"Each {trial.unit} cost {money(trial.cost.routed)} with routing and "
        f"{money(trial.cost.control)} in the control group: {change}."
    )
    paid = trial.finding == "saves" and trial.unit == "accepted task"
    worse = trial.failure is not None and trial.failure.difference.low > 0
    caveat = "and more of its work failed" if worse else "on work of unknown quality"
    headline = {
        "saves": "Routing paid." if paid else f"Routing spent less, {caveat}.",
        "costs more": "Routing cost more.",
        "unclear": "No saving is shown.",
    }[trial.finding]
    if trial.finding == "unclear" and (low > 0 or high < 0):
        reasons += " The costs that are unknown could undo that."
    for what, rate in (("failed", trial.failure), ("were corrected by hand", trial.correction)):
        if rate and rate.difference.low > 0:
            reasons += f" More routed tasks {what}: {gain(rate.difference)}."
    return AuditVerdict(paid, headline, reasons, notes)


def _notes(totals: Totals, trial: Trial | None) -> list[str]:
    notes = []
    if totals.unknown_costs:
        notes.append(
            f"The cost of {totals.unknown_costs:,} of {totals.calls:,} calls is unknown, and is "
            "missing from every sum. A call needs a price and reported usage, or a billed cost."
        )
    if not totals.accepted or (trial and trial.unit == "conversation"):
        notes.append("Cost per accepted task needs more acceptances, sent to /router/feedback.")
    elif (covered := totals.feedback_coverage or 0) < 1:
        notes.append(
            f"Feedback covers {int(100 * covered)}% of conversations. The others count as cost, "
            "and never as accepted."
        )
    if totals.unmatched_feedback:
        notes.append(
            f"Left out: feedback on {totals.unmatched_feedback:,} requests or conversations that "
            "are not in these records."
        )
    return notes
