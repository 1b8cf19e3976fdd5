"""Finding which of a table's columns has which role, such as the input or the score."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.tables.table import Table
from routerlab.experiment.rows.quoting import listed

# From a role to the user's name for its column; None says that no column has that role.
Columns: TypeAlias = Mapping[str, str | None]

_DETAILS = "((prompt|input|completion|output)tokensdetails)?"
# The usual names for each role, spelled as `normalise_name` leaves them.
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
    "input_tokens": "(num)?(input|prompt|in)token(s|count)|tokens(in|input|prompt)",
    "output_tokens": "(num)?(output|completion|out|candidates)token(s|count)"
    "|tokens(out|output|completion)",
    "total_tokens": "(total)?tokens|tokennum|totaltokencount",
    "cache_read_tokens": f"{_DETAILS}(prompt|input|num)?(cacheread|cached|cachehit)"
    "(input|prompt|content)?token(s|count)|inputtokendetailscacheread|inputtokenscacheread",
    "cache_write_tokens": f"{_DETAILS}cache(write|creation)(input)?tokens"
    "|inputtokendetailscachecreation|inputtokenscachewrite",
    "cache_write_1h_tokens": r"(cachewrite|\w*ephemeral)1h(input)?tokens",
    "cache_write_5m_tokens": "(cachecreation)?ephemeral5m(input)?tokens",
    "reasoning_tokens": f"{_DETAILS}(reasoning|thinking|thoughts?)token(s|count)"
    "|outputtokendetailsreasoning",
    "latency": "(latency|duration|responsetime|executiontime)(ms|s|sec|seconds)?",
    "propensity": "propensity(score)?",
    "reply": "reply|(model)?(response|output)|completion",
    "error": "error(s|message|msg)?|exception",
    "grader_error": "(judge|grader|grading|eval|evaluator|scorer|scoring)"
    "(error(message|msg)?|failed|exception)",
    "stop_reason": "(stop|finish|done)reason",
    "reference": "reference(answer)?|expected(answer|output)?|answer|target|groundtruth",
    "system": "system(prompt|message|instructions?)?|developer(prompt|message)",
    "tools": "tools|functions|tool(definitions|schemas)",
}
# If two columns could have one of these roles, neither is used, and no error is raised.
OPTIONAL_ROLES = ("latency", "reply", "task", "stop_reason", "tools")
# What nested JSON records keep their fields under.
PARENT_KEYS = ("metadata", "metrics", "input", "inputs", "vars", "result", "request")
SCORE_PARENT_KEYS = ("scores", "feedback")
# What a provider's reply, and the usage object in it, are kept under.
_REPLY = r"(?:(?:response|body|result|output|raw|completion|(?:response_)?metadata)\.)*"
_USAGE = re.compile(
    rf"{_REPLY}(?:token_?)?usage(?:_?details|_?metadata)?(?:\.(.*))?", re.IGNORECASE
)
_SHORT_COUNTS = ("input", "prompt", "output", "completion", "total", "cached", "reasoning")
_PATTERNS = {role: re.compile(names) for role, names in USUAL_NAMES.items()}


def normalise_name(name: object) -> str:
    """Return a name in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", str(name).casefold())


def role_of(column: str) -> str | None:
    """Return the role that a column with this name usually has, if any."""
    if column.startswith(tuple(f"{parent}." for parent in SCORE_PARENT_KEYS)):
        return "score"
    name = normalise_name(_field(column))
    if usage_field(column) and name in _SHORT_COUNTS:
        name += "tokens"
    elif _PATTERNS["stop_reason"].fullmatch(normalise_name(reply_field(column))):
        return "stop_reason"
    return next((role for role, names in _PATTERNS.items() if names.fullmatch(name)), None)


def is_usage(column: str) -> bool:
    """Tell whether a column holds a call's usage object, or a field of one."""
    return bool(_USAGE.fullmatch(column))


def usage_field(column: str) -> str:
    """Return a column's path inside a call's usage object, or "" if it is not in one."""
    found = _USAGE.fullmatch(column)
    return (found and found[1]) or ""


def reply_field(column: object) -> str:
    """Return a column's name without the objects that hold a reply, such as `response.body.`."""
    return re.sub(f"^{_REPLY}", "", str(column))


def find_column(name: str, columns: Iterable[str]) -> str | None:
    """Return the column that the user means by a name, whatever its case, spacing or parent."""
    columns = list(columns)
    matches = (
        *(column for column in columns if column == name),
        *(column for column in columns if normalise_name(column) == normalise_name(name)),
        *(column for column in columns if normalise_name(_field(column)) == normalise_name(name)),
    )
    return matches[0] if matches else None


def check_columns(columns: Columns, tables: Iterable[Table]) -> None:
    """Raise if `columns=` names a role that does not exist, or a column that no table has."""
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


def named_columns(table: Table, columns: Columns) -> dict[str, str]:
    """Return by role those of the table's columns that the user named in `columns=`."""
    return {
        role: column
        for role, name in columns.items()
        if name is not None and (column := find_column(str(name), table.columns))
    }


def candidate_columns(table: Table, columns: Columns, roles: Iterable[str]) -> dict[str, list[str]]:
    """Return the columns with a usual name for each role that `columns=` leaves open."""
    named = named_columns(table, columns)
    unclaimed = {name: role_of(name) for name in table.columns if name not in named.values()}
    return {
        role: [name for name, its_role in unclaimed.items() if its_role == role]
        for role in roles
        if role not in named and columns.get(role, "") is not None
    }


def find_roles(table: Table, columns: Columns, roles: Iterable[str]) -> dict[str, str]:
    """Return the table's column for each role in `columns`, and for each of `roles` that it has."""
    found = named_columns(table, columns)
    for role, candidates in candidate_columns(table, columns, roles).items():
        # A column named after the role itself beats its synonyms.
        exact = [name for name in candidates if normalise_name(name) == normalise_name(role)]
        candidates = exact or candidates
        cells = [table.frame[name] for name in candidates]
        if cells and all(cells[0].equals(other) for other in cells[1:]):
            found[role] = candidates[0]
        elif cells and role not in OPTIONAL_ROLES:
            raise RouterlabError(
                f"In {table.place}, each of {listed(candidates)} could be the {role}. "
                f"Choose one, as in columns={{{role!r}: {candidates[0]!r}}}."
            )
    return found


def require_role(role: str, found: Mapping[str, str], table: Table, otherwise: str = "") -> None:
    """Raise if no column was found for a role. `otherwise` is added to the message."""
    if role not in found:
        raise RouterlabError(
            f"No column of {table.place} is known to hold the {role}. Its columns are "
            f"{listed(table.columns)}. Name it with columns={{{role!r}: 'its name'}}."
            f"{otherwise}"
        )


def _field(column: str) -> str:
    """Return a column's name without a usual parent, so `metadata.cost` gives `cost`."""
    parent, dot, field = column.partition(".")
    return usage_field(column) or (
        field if dot and parent in (*PARENT_KEYS, *SCORE_PARENT_KEYS) else column
    )
