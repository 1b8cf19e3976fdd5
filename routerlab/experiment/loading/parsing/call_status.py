"""Telling from a table's cells how each call ended, and whether its grader worked."""

import re
from collections.abc import Mapping

import pandas as pd

from routerlab.experiment.loading.parsing.numbers import (
    CALL_FAILED,
    GRADER_FAILED,
    NO_GRADE,
    UNKNOWN_WORDS,
)
from routerlab.experiment.loading.tables.cells import ERROR_TEXT, as_labels
from routerlab.experiment.loading.tables.columns import normalise_name, reply_field, role_of
from routerlab.experiment.loading.tables.table import Table
from routerlab.experiment.rows.column_names import TOKEN_COLUMNS
from routerlab.wire.chat import CHAT
from routerlab.wire.reply import read_stop_reason
from routerlab.wire.values import as_builtin

NO_ERROR = (*UNKNOWN_WORDS, "false", "no", "ok", "0", "200", "{}", "[]")
FAILED_STATUS = (
    r"(?!no)(\w+[ _])?(error(ed)?|timed?.?out|rate.?limit\w*|cancell?ed)(:.*)?|[45]\d\d( .*)?"
)
STOP_STATUSES = {"refused": "refusal", "blocked": "filtered", "truncated": "length"}
STATUS_COLUMN = re.compile("(http)?status(code)?")
REFUSAL_COLUMN = re.compile("(is)?refus(al|ed)")
GRADER = "(judge|grader|grading|eval|evaluator|scorer|scoring)"
# What a cell for errors in general holds when it was the grader that failed.
GRADER_AT_FAULT = r"(llm.)?(judge|grader|grading|evaluator|scorer|scoring)(\b|_).*"
GRADER_STATUS_COLUMN = re.compile(f"{GRADER}status")
GRADER_TEXT_COLUMN = re.compile(
    f"{GRADER}(reason(ing)?|explanation|rationale|output|response|comment|feedback)"
    "|judge?ment|reason|explanation|rationale"
)


def read_call_status(
    table: Table, column_of: Mapping[str, str], results: Mapping[str, pd.Series]
) -> dict[str, pd.Series]:
    """Return the columns `error`, `grader_error` and `stop_reason`, without those that are empty.

    Args:
        column_of: The table's column for each role.
        results: The numbers and the `reply` that were read from these columns.
    """
    frame = table.frame
    models = frame.get(column_of.get("model"), pd.Series("", frame.index))
    measured = pd.DataFrame(results).reindex(columns=["score", "cost", *TOKEN_COLUMNS, "reply"])
    measured["reply"] = measured["reply"].astype("str")
    stop_reason = _stop_reasons(frame, column_of)
    nested_errors = [
        column
        for column in table.columns
        if _is_reply_field(column, "error") and column not in column_of.values()
    ]
    error = _first_finding(
        frame,
        _error_column(table, column_of, "error"),
        *(_reported_texts(frame[column]) for column in nested_errors),
        _matching(frame[column_of["score"]], CALL_FAILED),
        *(_failed_status(frame[c], measured, models) for c in _columns_named(frame, STATUS_COLUMN)),
        stop_reason.where(stop_reason == "error"),
        _error_replies(measured),
        _empty_calls(measured, models).where(stop_reason.isna()),
    )
    statuses = [_failed_grader_status(frame[c]) for c in _columns_named(frame, STATUS_COLUMN)]
    blames_grader = _matching(error, GRADER_AT_FAULT)
    error = error.mask(blames_grader.notna())
    grader_error = _first_finding(
        frame,
        blames_grader,
        *statuses,
        _error_column(table, column_of, "grader_error"),
        _matching(frame[column_of["score"]], GRADER_FAILED),
        _no_grades(frame[column_of["score"]], measured["score"]),
        *(_matching(frame[c], FAILED_STATUS) for c in _columns_named(frame, GRADER_STATUS_COLUMN)),
        *(
            _error_texts(frame[c], measured["score"])
            for c in _columns_named(frame, GRADER_TEXT_COLUMN)
        ),
    )
    outcomes = {
        "error": error,
        "grader_error": grader_error.where(error.isna()),
        "stop_reason": stop_reason.where(error.isna()),
    }
    return {name: cells for name, cells in outcomes.items() if cells.notna().any()}


def _first_finding(frame: pd.DataFrame, *findings: pd.Series) -> "pd.Series[str]":
    """Return for each row the first of the findings that is not empty."""
    first = pd.Series(None, frame.index, dtype="str")
    for finding in findings:
        first = first.fillna(finding.astype("str"))
    return first


def _columns_named(frame: pd.DataFrame, names: re.Pattern[str]) -> list[str]:
    """Return the columns whose names match, at the top or inside a reply's object."""
    return [
        column for column in frame.columns if names.fullmatch(normalise_name(reply_field(column)))
    ]


def _reported_texts(cells: pd.Series) -> "pd.Series[str]":
    """Return the cells as text, without those that say that there is nothing to report."""
    words = as_labels(cells)
    return words.mask(words.str.lower().isin(NO_ERROR))


def _matching(cells: pd.Series, pattern: str) -> "pd.Series[str]":
    """Return the cells that match a pattern in any case, with NaN for the rest."""
    if pd.api.types.is_numeric_dtype(cells):
        return pd.Series(None, cells.index, dtype="str")
    words = as_labels(cells)
    return words.where(words.str.fullmatch(f"(?is)(?:{pattern})"))


def _error_column(table: Table, column_of: Mapping[str, str], role: str) -> "pd.Series[str]":
    """Return the texts in the table's column of errors, and raise if they look like numbers."""
    if role not in column_of:
        return _first_finding(table.frame)
    words = _reported_texts(table.frame[column_of[role]])
    if normalise_name(column_of[role]) == "errors":  # a number there counts an answer's mistakes
        return words.mask(words.str.fullmatch("[0-9]{1,2}([.,][0-9]+)?"))
    table.refuse_cells(
        table.frame[column_of[role]],
        words.str.fullmatch(r"-?[0-9]*[.,][0-9]+"),
        f"That could be a measurement, not a failure. If so, give columns={{{role!r}: None}}.",
    )
    return words


def _failed_status(cells: pd.Series, measured: pd.DataFrame, models: pd.Series) -> "pd.Series[str]":
    """Return the statuses that say that a call failed.

    A status of "failed" may also mean a wrong answer, which leaves a cost, tokens or a reply.
    """
    words = as_labels(cells)
    status = words.str.lower()
    has_usage = (measured[["cost", *TOKEN_COLUMNS]] > 0).any(axis="columns")
    answered = has_usage | (measured["reply"].str.len() > 0)
    failed = status.str.fullmatch("fail(ed|ure)?") & ~answered
    if status.str.fullmatch("pass(ed)?").any():
        failed &= answered.groupby(models).transform("any")
    return words.where(failed | status.str.fullmatch(FAILED_STATUS))


def _failed_grader_status(cells: pd.Series) -> "pd.Series[str]":
    """Return the statuses such as "Judge failed", which say that a reply has no grade."""
    return _matching(cells, f"{GRADER_AT_FAULT}(fail|error|timed?.?out|invalid).*")


def _no_grades(cells: pd.Series, scores: pd.Series) -> "pd.Series[str]":
    """Return the cells in which a judge wrote that it gave no grade."""
    unread = cells[scores.isna()]
    return as_labels(unread[pd.to_numeric(unread, errors="coerce") == NO_GRADE])


def _error_texts(cells: pd.Series, scores: pd.Series) -> "pd.Series[str]":
    """Return the texts that are an error's message, next to no score or the worst one."""
    texts = cells[~(scores > 0)].astype("str")
    return texts.where(texts.str.match(ERROR_TEXT))


def _error_replies(measured: pd.DataFrame) -> "pd.Series[str]":
    """Return the replies that are error messages, as scripts such as LLMRouter's store them."""
    written = measured["output_tokens"].fillna(measured["total_tokens"])
    replies = measured["reply"].mask(written > 0)
    marked = replies.where(replies.str.match("(API )?ERROR:"))
    return marked.fillna(_error_texts(replies, measured["score"]))


def _empty_calls(measured: pd.DataFrame, models: pd.Series) -> "pd.Series[str]":
    """Mark the rows that score zero with no reply and no cost, where a model usually has both."""
    signs = pd.DataFrame(
        {
            "replied": measured["reply"].str.strip().str.len() > 0,
            "counted": (measured[TOKEN_COLUMNS] > 0).any(axis="columns"),
            "paid": measured["cost"] > 0,
        }
    )
    usual = signs.groupby(models).transform("mean") > 0.5
    is_telling = usual["counted"] | (usual["replied"] & usual["paid"])
    empty = is_telling & ~signs.any(axis="columns")
    # Where such rows also earn scores, they are calls that nobody counted.
    also_score = (empty & (measured["score"] > 0)).groupby(models).transform("any")
    empty &= (measured["score"] == 0) & ~also_score
    return pd.Series("no reply, and nothing used", measured.index, dtype="str").where(empty)


def _stop_reasons(frame: pd.DataFrame, column_of: Mapping[str, str]) -> "pd.Series[str]":
    """Return why each reply ended, in the words of `StopReason`."""
    refusals = [_reported_texts(frame[column]) for column in _columns_named(frame, REFUSAL_COLUMN)]
    choices = [frame[column] for column in frame if _is_reply_field(column, "choices")]
    # A server may write two of these columns, and put a token's number in one.
    columns = [column_of["stop_reason"]] if "stop_reason" in column_of else []
    columns += [column for column in frame.columns if role_of(column) == "stop_reason"]
    statuses = [_stop_words(frame[column]) for column in _columns_named(frame, STATUS_COLUMN)]
    return _first_finding(
        frame,
        *(texts.map(lambda _: "refusal", na_action="ignore") for texts in refusals),
        *(_stop_words(frame[column]) for column in columns),
        *(cells.map(_stop_of_choices) for cells in choices),
        *(words.where(words.isin(STOP_STATUSES.values())) for words in statuses),
    )


def _stop_words(cells: pd.Series) -> "pd.Series[str]":
    """Return each cell as a `StopReason`, or NaN if it is none."""
    words = as_labels(cells).str.lower()
    reasons = {word: STOP_STATUSES.get(word) or read_stop_reason(word) for word in words.unique()}
    return words.map(reasons).astype("str")


def _is_reply_field(column: object, field: str) -> bool:
    """Tell whether a column is this field inside a reply's object, as `response.error` is."""
    return column != field and reply_field(column) == field


def _stop_of_choices(choices: object) -> str | None:
    return CHAT.read_output({"choices": as_builtin(choices)})[1]
