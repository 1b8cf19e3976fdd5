"""Which column means what."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from routerlab.errors import RouterlabError
from routerlab.experiment.table import Table, listed

# From a role to the user's name for its column; None says that no column has that role.
Columns: TypeAlias = Mapping[str, str | None]

# The usual names for each role, spelled as `plain` leaves them.
USUAL_NAMES = {
    "input": "(user)?(input|prompt|question|query|instruction)s?(text)?"
    "|messages|conversations?|text",
    "model": "(model|llm)(name|id)?|providedmodelname",
    "score": "(judge|eval|quality)?score[0-9]*(to[0-9]+)?|accuracy|acc|(is)?correct(ness)?"
    "|pass(ed|fail)?|grade|rating|quality|performance|reward|exactmatch",
    "cost": "(total|estimated)?cost(in)?(usd|dollars|eur)?|usd(cost)?",
    "task": "task(name)?|evalname",
    "id": "(input|prompt|question|query|sample|example|item|test|case|doc)?id",
    "group": "group(id)?",
    "variant": "(prompt)?variant|prompt(version|template|name|label)",
    "input_tokens": "(input|prompt|in)tokens|tokens(in|input)",
    "output_tokens": "(output|completion|out)tokens|tokens(out|output)",
    "total_tokens": "(total)?tokens|tokennum",
    "cache_read_tokens": "(cacheread|cached)(input)?tokens",
    "cache_write_tokens": "cache(write|creation)(input)?tokens",
    "cache_write_1h_tokens": "(cachewrite|ephemeral)1h(input)?tokens",
    "latency": "(latency|duration|responsetime|executiontime)(ms|s|sec|seconds)?",
    "reply": "reply|(model)?(response|output)|completion",
    "error": "error(message|msg)?|exception",
    "reference": "reference(answer)?|expected(answer|output)?|answer|target|groundtruth",
    "system": "system(prompt|message)?",
}
# With two candidates for one of these, no choice is made and no harm is done.
DISPENSABLE = ("latency", "reply", "task")
# What nested JSON records keep their fields under.
NESTS = ("usage", "usage_details", "metadata", "metrics", "input", "inputs", "vars", "result")
SCORE_NESTS = ("scores", "feedback")
_PATTERNS = {role: re.compile(names) for role, names in USUAL_NAMES.items()}


def plain(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).casefold())


def role_of(column: str) -> str | None:
    if column.startswith(tuple(f"{nest}." for nest in SCORE_NESTS)):
        return "score"
    name = plain(_field(column))
    return next((role for role, names in _PATTERNS.items() if names.fullmatch(name)), None)


def find_column(name: str, columns: Iterable[str]) -> str | None:
    """The column that the user means, whatever its case, spacing or nest."""
    columns = list(columns)
    matches = (
        *(column for column in columns if column == name),
        *(column for column in columns if plain(column) == plain(name)),
        *(column for column in columns if plain(_field(column)) == plain(name)),
    )
    return matches[0] if matches else None


def check_columns(columns: Columns, tables: Iterable[Table]) -> None:
    present = dict.fromkeys(column for table in tables for column in table.columns)
    for role, name in columns.items():
        if role not in USUAL_NAMES:
            raise RouterlabError(
                f"columns= has the key {role!r}. It maps a role to your column, as in "
                f"columns={{'score': 'my column'}}, and the roles are {', '.join(USUAL_NAMES)}."
            )
        if name is not None and not find_column(str(name), present):
            raise RouterlabError(
                f"columns= gives {name!r} as the {role}, and there is no such column. "
                f"The columns are {listed(present)}."
            )


def recognise(table: Table, columns: Columns, roles: Iterable[str]) -> dict[str, str]:
    """The table's column for each of these roles that it has one for."""
    chosen = {
        role: column
        for role, name in columns.items()
        if name is not None and (column := find_column(str(name), table.columns))
    }
    free = {column: role_of(column) for column in table.columns if column not in chosen.values()}
    for role in roles:
        if role in chosen or columns.get(role, "") is None:
            continue
        candidates = [column for column, its_role in free.items() if its_role == role]
        # A column named after the role itself beats its synonyms.
        candidates = [name for name in candidates if plain(name) == plain(role)] or candidates
        cells = [table.frame[name] for name in candidates]
        if cells and all(cells[0].equals(other) for other in cells[1:]):
            chosen[role] = candidates[0]
        elif cells and role not in DISPENSABLE:
            raise RouterlabError(
                f"In {table.place}, each of {listed(candidates)} could be the {role}. "
                f"Choose one, as in columns={{{role!r}: {candidates[0]!r}}}."
            )
    return chosen


def require(role: str, found: Mapping[str, str], table: Table, otherwise: str = "") -> None:
    if role not in found:
        raise RouterlabError(
            f"No column of {table.place} is known to hold the {role}. Its columns are "
            f"{listed(table.columns)}. Name it with columns={{{role!r}: 'its name'}}."
            f"{otherwise}"
        )


def _field(column: str) -> str:
    nest, dot, field = column.partition(".")
    return field if dot and nest in (*NESTS, *SCORE_NESTS) else column
