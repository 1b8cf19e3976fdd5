"""Whether the inputs that were left out could have changed the verdict."""

from collections.abc import Iterator

import numpy as np

from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.lift import Mix, Results, lift
from routerlab.routers.forecast import Forecast
from routerlab.routers.policy import Estimates, Floats


def extreme_cases(
    comparison: Comparison, ceiling: float, *, by_oracle: bool = False
) -> Iterator[tuple[float, Floats]]:
    """The lift, and the models' scores, if missing results had favoured or hurt each model.

    Missing results tend to be the hard inputs, so they are not assumed to be like the others.
    They are routed by the fitted router or, to bound what it could have learned, `by_oracle`.
    """
    experiment, trial = comparison.experiment, comparison.trial
    if not experiment.left_out:
        return
    rows = experiment.rows
    score, cost = (
        rows.pivot(index="id", columns="model", values=column).reindex(columns=experiment.models)
        for column in Results._fields
    )
    # An input that no model answered says nothing about which is better.
    lacking = (score.isna() | cost.isna()).any(axis="columns")
    answered = (lacking & score.notna().any(axis="columns")).to_numpy()
    if not answered.any():
        return
    texts = rows.groupby("id")["input"].first().loc[score.index[answered]]
    router = comparison.router(comparison.point)
    forecast = router.forecast(router.read(texts))
    costs = np.where(cost.isna(), trial.fixed.cost, cost)[answered]
    share = len(texts) / (len(texts) + len(experiment))

    def with_left_out(complete: Results, left_out: Results) -> Results:
        return Results(*((1 - share) * np.array(complete) + share * np.array(left_out)))

    curve = trial.means(comparison.nested.curve.choose(comparison.weights))
    only = np.eye(len(experiment.models))
    for assumed in (*only, *(1 - only)):
        scores = np.where(score.isna(), assumed, score)[answered]
        fixed = with_left_out(trial.fixed, Results(scores.mean(axis=0), costs.mean(axis=0)))
        if by_oracle:
            forecast = Forecast(policy=router.policy, estimates=Estimates(scores, costs))
        chosen = np.arange(len(texts)), np.array([forecast.choose(w) for w in comparison.weights])
        routed = Results(scores[chosen].mean(axis=1), costs[chosen].mean(axis=1))
        yield (
            lift(with_left_out(curve, routed), Mix.of(fixed), comparison.reach, ceiling),
            fixed.score,
        )
