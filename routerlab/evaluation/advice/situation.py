"""The user's situation: the model in use, the volume, and the limits that advice must keep."""

from dataclasses import dataclass, replace
from numbers import Integral

from routerlab.errors import RouterlabError
from routerlab.evaluation.columns import MAX_LABEL_VALUES, input_labels, label_columns
from routerlab.experiment import Experiment
from routerlab.experiment.loading.tables.columns import find_column
from routerlab.routers.arguments import check_amount
from routerlab.wire.values import as_builtin

DEFAULT_TOLERANCE = 0.02


@dataclass(frozen=True)
class Situation:
    """The arguments of `compare` that the advice depends on. Its docstring explains them."""

    current: str | None = None
    monthly_requests: float | None = None
    tolerance: float = DEFAULT_TOLERANCE
    protect: str | None = None
    max_latency: float | None = None
    max_models: int | None = None
    models: tuple[str, ...] | None = None


def wider_tolerance(tolerance: float) -> float:
    """Return the tolerance at which the verdict says what the user's own one costs."""
    return max(2 * tolerance, DEFAULT_TOLERANCE)


def check_situation(given: Situation, experiment: Experiment) -> Situation:
    """Return the situation in plain values, completed by what the experiment knows, or raise."""
    known = list(experiment.models)
    if given.current not in (None, *known):
        raise RouterlabError(f"current is {given.current!r}. Name one of {known}.")
    if check_amount("tolerance", given.tolerance) >= 1:
        raise RouterlabError(
            f"tolerance is {given.tolerance!r}. Give it from 0 to 1, such as 0.02 for 2 points."
        )
    count = given.max_models
    if count is not None and (not isinstance(count, Integral) or int(count) < 1):
        raise RouterlabError(f"max_models is {count!r}. Give a whole number, 1 or more.")
    models = as_builtin(given.models)
    is_list = isinstance(models, list) and models and all(name in known for name in models)
    if models is not None and not is_list:
        raise RouterlabError(f"models is {given.models!r}. List some of {known}.")
    if given.max_latency is not None and "latency" not in experiment.rows:
        raise RouterlabError(
            "max_latency needs each call's seconds, and the results have none. Add a column "
            "'latency', or leave max_latency out."
        )
    monthly = given.monthly_requests
    return replace(
        given,
        current=given.current or (experiment.current if experiment.current in known else None),
        monthly_requests=(
            experiment.monthly_requests
            if monthly is None
            else check_amount("monthly_requests", monthly)
        ),
        tolerance=float(given.tolerance),
        protect=None if given.protect is None else _check_protect(given.protect, experiment),
        max_latency=(
            None if given.max_latency is None else check_amount("max_latency", given.max_latency)
        ),
        max_models=None if count is None else int(count),
        models=models and tuple(name for name in known if name in models),
    )


def _check_protect(name: object, experiment: Experiment) -> str:
    """Return the column that `protect` names, or raise unless it sorts inputs into a few kinds."""
    rows = experiment.rows
    column = find_column(name, map(str, rows)) if isinstance(name, str) else None
    is_of_inputs = column and rows[column].astype("str").groupby(rows["id"]).nunique().max() <= 1
    if column and is_of_inputs and input_labels(experiment, column).nunique() <= MAX_LABEL_VALUES:
        return column
    usable = list(label_columns(experiment))
    raise RouterlabError(
        f"protect is {name!r}. Name a column that sorts the inputs into at most "
        f"{MAX_LABEL_VALUES} kinds" + (f": one of {usable}." if usable else ", and add one first.")
    )
