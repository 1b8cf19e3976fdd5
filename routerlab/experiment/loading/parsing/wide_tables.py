"""Tables with one row per input, and columns for each model."""

import re
from collections.abc import Collection, Iterable

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.tables.columns import (
    Columns,
    find_column,
    normalise_name,
    role_of,
)
from routerlab.experiment.rows.column_names import COUNT_COLUMNS, PROPENSITY
from routerlab.experiment.rows.quoting import listed

PER_MODEL_ROLES = (
    "score",
    "cost",
    *COUNT_COLUMNS,
    "latency",
    PROPENSITY,
    "reply",
    "error",
    "grader_error",
    "stop_reason",
)
ACROSS_MODELS = re.compile("(total|sum|average|avg|mean|median|overall)")
_SEPARATORS = re.compile(r"[\s|_.:/(-]+")


def model_columns(
    columns: list[str], named: Collection[str], chosen: Columns
) -> dict[str, dict[str, str]]:
    """Return each model's column for each role.

    A column such as `small|total_cost` or `score_small` names a model and a role. One that names
    only a model holds its scores, if another column or the user says that it is a model.
    """
    candidates: dict[str, dict[str, dict[str, str]]] = {}  # by model, role and the role's name
    for column in columns:
        if not role_of(column) and (parts := _split(column, chosen)):
            model, role, name = parts
            roles = candidates.setdefault(find_column(model, candidates) or model, {})
            roles.setdefault(role, {}).setdefault(name, column)
    for model in [*candidates, *named]:
        if bare := find_column(model, columns):
            candidates.setdefault(model, {}).setdefault("score", {"score": bare})
    return {
        model: {role: _choose(role, by_name, chosen, named) for role, by_name in roles.items()}
        for model, roles in candidates.items()
        if "score" in roles
        and (model in named or not ACROSS_MODELS.fullmatch(normalise_name(model)))
    }


def roles_named_in(columns: Iterable[str], chosen: Columns) -> set[str]:
    """Return the roles for which `columns=` gives a name that several models' columns carry."""
    parts = [split for column in columns if (split := _split(column, chosen))]
    named = [role for _, role, name in parts if name == normalise_name(chosen.get(role) or "")]
    return {role for role in named if named.count(role) > 1}


def _choose(role: str, by_name: dict[str, str], chosen: Columns, named: Collection[str]) -> str:
    """Return one of a model's columns for a role: the user's choice, or the plainest name."""
    if column := by_name.get(normalise_name(chosen.get(role) or "")) or by_name.get(
        normalise_name(role)
    ):
        return column
    first, *others = by_name.values()
    if others and role in ("score", "cost") and not any(c in named for c in by_name.values()):
        raise RouterlabError(
            f"Each of {listed(by_name.values())} could be that model's {role}. Choose one for all "
            f"models, as in columns={{{role!r}: {next(iter(by_name))!r}}}."
        )
    return first


def _split(column: str, chosen: Columns) -> tuple[str, str, str] | None:
    """Return the model and the role that a column names, and its name for the role."""
    model_first = [
        (column[: cut.start()], column[cut.end() :]) for cut in _SEPARATORS.finditer(column)
    ]
    role_first = [(after, before) for before, after in reversed(model_first)]
    given = {normalise_name(name): role for role, name in chosen.items() if name}
    # The longest name of a role comes first, so that `a_total_cost` is not the model `a_total`.
    for model, name in model_first + role_first:
        role = given.get(normalise_name(name)) or role_of(name)
        if model and role in PER_MODEL_ROLES and chosen.get(role, "") is not None:
            return model if "(" in model else model.rstrip(")"), role, normalise_name(name)
    return None
