"""The sentences of a verdict. Each says one thing that the advice has worked out."""

import math
from collections.abc import Iterator

from routerlab.evaluation.advice.alternatives import Role
from routerlab.evaluation.advice.doubts import Doubt
from routerlab.evaluation.advice.rated import JudgeStanding
from routerlab.evaluation.advice.result import Advice, Alternative
from routerlab.evaluation.advice.situation import wider_tolerance
from routerlab.evaluation.figures import Figures
from routerlab.evaluation.judge_check import MIN_RATINGS
from routerlab.experiment import Experiment
from routerlab.lab.wording import (
    adding_up,
    count_points,
    excerpt,
    gain,
    joined,
    money,
    per_thousand,
    relative_cost,
    score_change,
    seconds,
    share,
)

MODELS_NAMED = 4  # in the headline; the rest are counted
# On public data, routers that gain nothing from 300 inputs often do gain from this many.
GROUPS_TO_SHOW_A_GAIN = 1000
NOTICEABLE_SHARE = 0.005  # of today's bill: a limit that costs less costs nothing
NOTICEABLE_SCORE = 0.005


class Sentences:
    """Puts one advice in words."""

    def __init__(self, experiment: Experiment, advice: Advice, judge: JudgeStanding | None) -> None:
        self._experiment, self._advice, self._judge = experiment, advice, judge
        self._currency, self._monthly = experiment.currency, advice.situation.monthly_requests
        self._tolerance = count_points(advice.situation.tolerance)
        self._is_a_change = advice.point.only_model != advice.current
        self._cost_today = advice.figures.cost.value - advice.figures.current.cost.value

    def headline(self) -> str:
        """Say what to do."""
        advice = self._advice
        if not self._is_a_change:
            what = f"keep {advice.current}"
        elif advice.point.only_model:
            what = f"switch to {advice.point.only_model}"
        else:
            what = f"route: {self._split(advice.figures)}"
        if advice.doubt is Doubt.NO_OPTION:
            return f"Nothing keeps all of your limits. The nearest is to {what}."
        if advice.doubt:
            return f"Unsure. The best guess is to {what}."
        return f"{what[0].upper()}{what[1:]}."

    def outcome(self) -> str:
        """Say what that does to the bill, the score and the wait."""
        advice = self._advice
        which = "" if advice.situation.current else ", the best model"
        if not self._is_a_change:
            outcome = f"It costs {self._amount(self._cost_today)}."
            if which:
                outcome = f"It is the best model, and costs {self._amount(self._cost_today)}."
            if not advice.doubt:
                outcome += (
                    f" Within {self._tolerance} of it, no other model or router is shown to save "
                    "enough."
                )
        else:
            outcome = f"Against {advice.current}{which}, that {self.effect(advice.figures)}."
        if latency := advice.figures.latency:
            outcome += f" 95% of replies take at most {seconds(latency.p95)}"
            before = advice.latency_today if self._is_a_change else None
            outcome += f", against {seconds(before.p95)}." if before else "."
        return outcome

    def effect(self, figures: Figures) -> str:
        """Say what a point does against the model in use, to follow its name."""
        value, low, high = (-each for each in figures.current.cost)
        size = relative_cost(figures.cost.value, self._cost_today)
        if value >= 0:
            bill = f"saves {self._amount(value)}{self._range(high, low)}"
        else:
            bill = f"adds {self._amount(-value)}{self._range(-low, -high)}"
        return f"{bill}, at {size}, and {self._quality(figures)}"

    def doubt(self) -> str:
        """Say why the advice is only a guess, and what would settle it."""
        advice, judge = self._advice, self._judge
        subject = "that" if self._is_a_change else advice.model
        where = f" in every {advice.situation.protect}" if advice.situation.protect else ""
        match advice.doubt:
            case Doubt.FEW_INPUTS:
                is_grouped = self._experiment.group_count <= 0.9 * len(self._experiment)
                more = "inputs, each in a new group," if is_grouped else "inputs"
                beats_mix = " and beats a random mix of models" * (not advice.point.only_model)
                return (
                    f"About {advice.more_inputs:,} more {more} should show whether {subject} stays "
                    f"within {self._tolerance}{where}{beats_mix}."
                )
            case Doubt.MISSING_RESULTS:
                return (
                    f"Too many results are missing to tell whether {subject} stays within "
                    f"{self._tolerance}{where}. Fill them in."
                )
            case Doubt.UNEVEN_COSTS:
                return "The costs are so uneven that the bill could also rise. Add inputs."
            case Doubt.FAILS_VALIDATION:
                return (
                    f"Made afresh without each fifth of the inputs, the choice lost more than "
                    f"{self._tolerance} on that fifth. Add inputs."
                )
            case Doubt.NO_OPTION:
                return "Relax a limit, or add a model."
            case Doubt.ERRATIC_JUDGE if judge:
                return (
                    f"The judge changed sides on {share(judge.flipped)} of these pairs when they "
                    "were swapped, so its ties say little. Use a stronger one, or rate them."
                )
            case Doubt.FEW_RATINGS if judge:
                remedy = "Even all the pairs may be too few: collect more, or accept a larger loss."
                if judge.more_ratings:
                    remedy = f"About {judge.more_ratings:,} more should settle it."
                return f"Your ratings do not yet show a loss within {self._tolerance}. {remedy}"
        return ""

    def alternatives(self) -> Iterator[str]:
        """Say what else could be done, and why it is not advised."""
        return map(self._alternative, self._advice.alternatives)

    def limit_costs(self) -> Iterator[str]:
        """Say what each of the user's limits costs."""
        situation = self._advice.situation
        limits = {
            "protect": f"Protecting every {situation.protect}",
            "max_latency": f"The limit of {seconds(situation.max_latency or 0)}",
            "max_models": f"Keeping to {situation.max_models} of the models",
            "models": "Keeping to the models that you named",
        }
        for name, (saving, score) in self._advice.limit_costs.items():
            prices = [self._amount(saving)] if saving > NOTICEABLE_SHARE * self._cost_today else []
            if name == "tolerance":
                wider = count_points(wider_tolerance(situation.tolerance))
                amount = joined(prices) or "nothing"
                yield f"Accepting a loss of up to {wider} would save {amount} more."
                continue
            prices += [count_points(score)] if score > NOTICEABLE_SCORE else []
            yield f"{limits[name]} costs {joined(prices) or 'nothing'}."

    def judge(self) -> Iterator[str]:
        """Say whether the judge has been checked, and what the check found."""
        if not (judge := self._judge):
            return
        if not (check := judge.check):
            needed = min(MIN_RATINGS, judge.pairs)
            so_far = f" You have rated {judge.rated} of the first {needed}." if judge.rated else ""
            yield f"The judge is unchecked: rate some pairs with study.review().{so_far}"
            return
        agreement = f"The judge agrees with {share(check.agreement)} of your {check.rated} ratings"
        if judge.point == self._advice.point:
            yield f"{agreement}, and that change in quality is corrected by them."
        else:
            worse, better = map(share, check.judged)
            yield (
                f"{agreement}. Corrected by them, {judge.point.only_model or 'the router'} is "
                f"worse on {worse} and better on {better}, so it {score_change(check.score)}."
            )
        if judge.is_overruled:
            yield "That overturns the advice that the judge would have given."
        yield "All other scores are the judge's alone."

    def risks(self) -> Iterator[str]:
        """Name a segment that clearly loses, and an input that dominates the cost."""
        if segment := self._advice.losing_segment:
            yield (
                f"Where {segment.column} is {excerpt(segment.value, 80)!r} ({segment.inputs:,} "
                f"inputs), it {score_change(segment.score)}. Protecting every "
                f"{segment.column} would prevent that (protect={segment.column!r})."
            )
        if dominant := self._advice.dominant_input:
            yield (
                f"One input makes up {share(dominant.share)} of the cost, so the amounts rest on "
                f"how often its like comes: {excerpt(' '.join(dominant.text.split()), 80)!r}."
            )

    def details(self) -> Iterator[str]:
        """Give the lift, and how the whole choice did under nested validation."""
        advice, budgets = self._advice, "budgets"
        if math.isfinite(advice.gain.max_budget):
            budgets += f" up to {per_thousand(advice.gain.max_budget, self._currency)}"
        reversible = ", but the missing results could remove that" * advice.gain.is_reversible
        yield (
            f"Against the best random mix of fixed models, the router ({advice.point.setting}) "
            f"scores {gain(advice.gain.lift)}, averaged over {budgets}{reversible}."
        )
        if not advice.gain.is_shown and self._experiment.group_count < GROUPS_TO_SHOW_A_GAIN:
            yield f"A router's gain often takes {GROUPS_TO_SHOW_A_GAIN:,} inputs to show."
        if self._is_a_change and not (self._judge and self._judge.check):
            nested = advice.nested
            yield (
                "As a check, the whole choice was made again without each fifth of the inputs. On "
                f"that fifth it {score_change(nested.current.score)}, at "
                f"{relative_cost(nested.cost.value, self._cost_today)}."
            )

    def _alternative(self, other: Alternative) -> str:
        advice, name, figures = self._advice, other.point.only_model, other.figures
        size = relative_cost(figures.cost.value, self._cost_today)
        saved, saved_by_advice = -figures.current.cost.value, -advice.figures.current.cost.value
        match other.role:
            case Role.SINGLE if name == advice.current:
                return "No cheaper model is shown to do by itself, so the saving needs the router."
            case Role.SINGLE:
                return (
                    f"With no router, {name} {self._quality(figures)} at {size}, so the router "
                    f"adds {self._amount(saved_by_advice - saved)} to the saving."
                )
            case Role.UNSETTLED | Role.UNSETTLED_ROUTER:
                is_said = advice.doubt is not None
                more = f": about {other.more_inputs:,} more inputs should settle it" * (not is_said)
                sentence = (
                    f"{f'{name} alone' if name else 'A router'} {self._quality(figures)} at "
                    f"{size}, and would save {self._amount(saved)}. It is worth trying, but not "
                    f"yet shown to keep your limits{more}."
                )
                if not advice.point.only_model and saved_by_advice > saved:
                    rest = self._amount(saved_by_advice - saved)
                    sentence += f" If it does, the router adds only {rest}."
                return sentence
            case Role.QUICK:
                wait = seconds(figures.latency.p95 if figures.latency else math.nan)
                return f"{name} answers 95% within {wait}, and {self._quality(figures)} at {size}."
            case Role.ROUTER:
                extra = self._amount(saved - saved_by_advice)
                return f"Routing would add only {extra} to the saving, which is not worth a router."
            case Role.BARGAIN:
                return (
                    f"For a lower cost, {name} {self._quality(figures)} at {size}, and would "
                    f"save {self._amount(saved)}."
                )
            case Role.BETTER:
                how = name or f"the router at cost weight {other.point.cost_weight:g}"
                return f"For a higher score, {how} {self._quality(figures)} at {size}."

    def _split(self, figures: Figures) -> str:
        """Say which share of the requests goes to which model, the largest first."""
        shares = adding_up(figures.shares)
        used = sorted(((part, name) for name, part in shares.items() if part), reverse=True)
        named = used if len(used) <= MODELS_NAMED else used[: MODELS_NAMED - 1]
        phrases = [f"{share(part)} to {name}" for part, name in named]
        if others := used[len(named) :]:
            phrases.append(f"{share(sum(part for part, _ in others))} to {len(others)} others")
        return f"send {joined(phrases)}"

    def _quality(self, figures: Figures) -> str:
        change = score_change(figures.current.score)
        if not figures.judged or self._advice.current != self._experiment.judged_against:
            return change
        worse, better = map(share, figures.judged)
        return f"is worse on {worse} and better on {better}, so it {change}"

    def _amount(self, cost: float) -> str:
        """Write a cost per request as one for a month, if the volume is known."""
        if self._monthly is None:
            return per_thousand(cost, self._currency)
        return f"{money(cost * self._monthly, self._currency)} a month"

    def _range(self, low: float, high: float) -> str:
        """Write the interval of an amount, unless both of its ends read the same."""
        requests = 1000 if self._monthly is None else self._monthly
        least, most = (money(each * requests, self._currency) for each in (low, high))
        return "" if least == most else f" (95%: {least} to {most})"
