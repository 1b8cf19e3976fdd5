"""Which column means what."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.table import Table, listed

# From a role to the user's name for its column; None says that no column has that role.
Columns: TypeAlias = Mapping[str, str | None]

DETAILS = "((prompt|input|completion|output)tokensdetails)?"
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
    "input_tokens": "(num)?(input|prompt|in)token(s|count)|tokens(in|input|prompt)",
    "output_tokens": "(num)?(output|completion|out|candidates)token(s|count)"
    "|tokens(out|output|completion)",
    "total_tokens": "(total)?tokens|tokennum|totaltokencount",
    "cache_read_tokens": f"{DETAILS}(prompt|input|num)?(cacheread|cached|cachehit)"
    "(input|prompt|content)?token(s|count)|inputtokendetailscacheread|inputtokenscacheread",
    "cache_write_tokens": f"{DETAILS}cache(write|creation)(input)?tokens"
    "|inputtokendetailscachecreation|inputtokenscachewrite",
    "cache_write_1h_tokens": r"(cachewrite|\w*ephemeral)1h(input)?tokens",
    "cache_write_5m_tokens": "(cachecreation)?ephemeral5m(input)?tokens",
    "reasoning_tokens": f"{DETAILS}(reasoning|thinking|thoughts?)token(s|count)"
    "|outputtokendetailsreasoning",
    "latency": "(latency|duration|responsetime|executiontime)(ms|s|sec|seconds)?",
    "reply": "reply|(model)?(response|output)|completion",
    "error": "error(message|msg)?|exception",
    "grader_error": "(judge|grader|grading|eval|evaluator|scorer|scoring)"
    "(error(message|msg)?|failed|exception)",
    "stop_reason": "(stop|finish|done)reason",
    "reference": "reference(answer)?|expected(answer|output)?|answer|target|groundtruth",
    "system": "system(prompt|message|instructions?)?|developer(prompt|message)",
    "tools": "tools|functions|tool(definitions|schemas)",
}
# With two candidates for one of these, no choice is made and no harm is done.
DISPENSABLE = ("latency", "reply", "task", "stop_reason", "tools")
# What nested JSON records keep their fields under.
NESTS = ("metadata", "metrics", "input", "inputs", "vars", "result", "request")
SCORE_NESTS = ("scores", "feedback")
# What a provider's reply, and the usage object in it, are kept under.
_REPLY = r"(?:(?:response|body|result|output|raw|completion|(?:response_)?metadata)\.)*"
_USAGE = re.compile(
    rf"{_REPLY}(?:token_?)?usage(?:_?details|_?metadata)?(?:\.(.*))?", re.IGNORECASE
)
_SHORT_COUNTS = ("input", "prompt", "output", "completion", "total", "cached", "reasoning")
_PATTERNS = {role: re.compile(names) for role, names in USUAL_NAMES.items()}


def plain(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).casefold())


def role_of(column: str) -> str | None:
    if column.startswith(tuple(f"{nest}." for nest in SCORE_NESTS)):
        return "score"
    name = plain(_field(column))
    if usage_field(column) and name in _SHORT_COUNTS:
        name += "tokens"
    elif _PATTERNS["stop_reason"].fullmatch(plain(reply_field(column))):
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
    return usage_field(column) or (field if dot and nest in (*NESTS, *SCORE_NESTS) else column)
