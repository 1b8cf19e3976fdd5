"""Tables with one row per input, and columns for each model."""

import re
from collections.abc import Iterable

from routerlab.experiment.columns import find_column, role_of

PER_MODEL = (
    *("score", "cost", "input_tokens", "output_tokens", "total_tokens"),
    *("latency", "reply", "error"),
)
_SEPARATORS = re.compile(r"[\s|_.:/(-]+")


def model_columns(columns: list[str], named: Iterable[str]) -> dict[str, dict[str, str]]:
    """For each model, its column for each role.

    A column such as `small|total_cost` or `score_small` names a model and a role. One that names
    only a model holds its scores, if another column or the user says that it is a model.
    """
    models: dict[str, dict[str, str]] = {}
    for column in columns:
        if not role_of(column) and (parts := _model_and_role(column)):
            model, role = parts
            models.setdefault(find_column(model, models) or model, {}).setdefault(role, column)
    for model in [*models, *named]:
        if bare := find_column(model, columns):
            models.setdefault(model, {}).setdefault("score", bare)
    return {model: roles for model, roles in models.items() if "score" in roles}


def _model_and_role(column: str) -> tuple[str, str] | None:
    cuts = [(column[: cut.start()], column[cut.end() :]) for cut in _SEPARATORS.finditer(column)]
    role_last = cuts
    role_first = [(after, before) for before, after in reversed(cuts)]
    # The longest name of a role comes first, so that `a_total_cost` is not the model `a_total`.
    for model, name in role_last + role_first:
        if model and (role := role_of(name)) in PER_MODEL:
            return model if "(" in model else model.rstrip(")"), str(role)
    return None
