"""Telling from a table's cells how each call ended, and whether its grader worked."""

import re
from collections.abc import Mapping

import pandas as pd

from routerlab.experiment.loading.columns import plain, reply_field, role_of
from routerlab.experiment.loading.inputs import as_labels
from routerlab.experiment.loading.numbers import (
    CALL_FAILED,
    GRADER_FAILED,
    NO_GRADE,
    TOKENS,
    UNKNOWN,
)
from routerlab.experiment.loading.table import Table
from routerlab.wire.chat import CHAT
from routerlab.wire.reply import read_stop_reason
from routerlab.wire.values import as_builtin

NO_ERROR = (*UNKNOWN, "false", "no", "ok", "0", "200", "{}", "[]")
BROKEN = r"(?!no)(\w+[ _])?(error(ed)?|timed?.?out|rate.?limit\w*|cancell?ed)(:.*)?|[45]\d\d( .*)?"
# What scripts and SDKs leave where a reply should be. "TypeError" may be a real answer.
ERROR_TEXT = (
    r"(?i)\s*(\$error\$|[\[<(]\s*(api[ _])?(error|timeout)\s*[\]>):]|(api[ _])?error\s*$"
    r"|(api[ _]?(call )?|http )error\b|error code:? ?[45]\d\d|\{\s*[\"']error[\"']\s*:"
    r"|(error: )?((openai|anthropic|litellm|httpx|requests)\.[\w.]*(error|timeout)"
    r"|(ratelimit|api\w*|authentication|badrequest|internalserver|serviceunavailable)error"
    r"|request (timed out|failed)|rate limit (reached|exceeded)|connection error)"
    r"|error: .{0,80}(\b[45]\d\d\b|rate.?limit|timed? ?out|overloaded|quota))"
)
STOP_STATUSES = {"refused": "refusal", "blocked": "filtered", "truncated": "length"}
STATUS = re.compile("(http)?status(code)?")
GRADER = "(judge|grader|grading|eval|evaluator|scorer|scoring)"
GRADER_STATUS = re.compile(f"{GRADER}status")
GRADER_WORDS = re.compile(
    f"{GRADER}(reason(ing)?|explanation|rationale|output|response|comment|feedback)"
    "|judge?ment|reason|explanation|rationale"
)


def read_outcomes(
    table: Table, own: Mapping[str, str], results: Mapping[str, pd.Series]
) -> dict[str, pd.Series]:
    """Return the columns `error`, `grader_error` and `stop_reason`, without those that are empty.

    Args:
        own: The table's column for each role.
        results: The numbers and the `reply` that were read from these columns.
    """
    frame = table.frame
    models = frame.get(own.get("model"), pd.Series("", frame.index))
    traces = pd.DataFrame(results).reindex(columns=["score", "cost", *TOKENS, "reply"])
    traces["reply"] = traces["reply"].astype("str")
    stop_reason = _stop_reasons(frame, own)
    error = _first(
        frame,
        _reported(table, own, "error"),
        *(
            _set(frame[c])
            for c in frame
            if c != reply_field(c) == "error" and c not in own.values()
        ),
        _matching(frame[own["score"]], CALL_FAILED),
        *(_failed_status(frame[c], traces, models) for c in _named(frame, STATUS)),
        stop_reason.where(stop_reason == "error"),
        _error_replies(traces),
        _empty_calls(traces, models).where(stop_reason.isna()),
    )
    grader_error = _first(
        frame,
        _reported(table, own, "grader_error"),
        _matching(frame[own["score"]], GRADER_FAILED),
        _no_grades(frame[own["score"]], traces["score"]),
        *(_matching(frame[c], BROKEN) for c in _named(frame, GRADER_STATUS)),
        *(_error_texts(frame[c], traces["score"]) for c in _named(frame, GRADER_WORDS)),
    )
    outcomes = {
        "error": error,
        "grader_error": grader_error.where(error.isna()),
        "stop_reason": stop_reason.where(error.isna()),
    }
    return {name: cells for name, cells in outcomes.items() if cells.notna().any()}


def _first(frame: pd.DataFrame, *findings: pd.Series) -> "pd.Series[str]":
    first = pd.Series(None, frame.index, dtype="str")
    for finding in findings:
        first = first.fillna(finding.astype("str"))
    return first


def _named(frame: pd.DataFrame, names: re.Pattern[str]) -> list[str]:
    return [column for column in frame.columns if names.fullmatch(plain(reply_field(column)))]


def _set(cells: pd.Series) -> "pd.Series[str]":
    """Return the cells as text, without those that say that there is nothing to report."""
    words = as_labels(cells)
    return words.mask(words.str.lower().isin(NO_ERROR))


def _matching(cells: pd.Series, pattern: str) -> "pd.Series[str]":
    if pd.api.types.is_numeric_dtype(cells):
        return pd.Series(None, cells.index, dtype="str")
    words = as_labels(cells)
    return words.where(words.str.fullmatch(f"(?is)(?:{pattern})"))


def _reported(table: Table, own: Mapping[str, str], role: str) -> "pd.Series[str]":
    if role not in own:
        return _first(table.frame)
    words = _set(table.frame[own[role]])
    table.refuse(
        table.frame[own[role]],
        words.str.fullmatch(r"-?[0-9]*[.,][0-9]+"),
        f"That could be a measurement, not a failure. If so, give columns={{{role!r}: None}}.",
    )
    return words


def _failed_status(cells: pd.Series, traces: pd.DataFrame, models: pd.Series) -> "pd.Series[str]":
    """A status of "failed" may also mean a wrong answer, which leaves a cost, tokens or a reply."""
    words = as_labels(cells)
    status = words.str.lower()
    answered = (traces["reply"].str.len() > 0) | (traces[["cost", *TOKENS]] > 0).any(axis="columns")
    failed = status.str.fullmatch("fail(ed|ure)?") & ~answered
    if status.str.fullmatch("pass(ed)?").any():
        failed &= answered.groupby(models).transform("any")
    return words.where(failed | status.str.fullmatch(BROKEN))


def _no_grades(cells: pd.Series, scores: pd.Series) -> "pd.Series[str]":
    unread = cells[scores.isna()]
    return as_labels(unread[pd.to_numeric(unread, errors="coerce") == NO_GRADE])


def _error_texts(cells: pd.Series, scores: pd.Series) -> "pd.Series[str]":
    """Return the texts that are an error's message, next to no score or the worst one."""
    texts = cells[~(scores > 0)].astype("str")
    return texts.where(texts.str.match(ERROR_TEXT))


def _error_replies(traces: pd.DataFrame) -> "pd.Series[str]":
    """Scripts such as LLMRouter's keep a failed call as a wrong reply of no tokens."""
    written = traces["output_tokens"].fillna(traces["total_tokens"])
    replies = traces["reply"].mask(written > 0)
    marked = replies.where(replies.str.match("(API )?ERROR:"))
    return marked.fillna(_error_texts(replies, traces["score"]))


def _empty_calls(traces: pd.DataFrame, models: pd.Series) -> "pd.Series[str]":
    """Mark the rows that score zero with no reply and no cost, where a model usually has both."""
    signs = pd.DataFrame(
        {
            "replied": traces["reply"].str.strip().str.len() > 0,
            "counted": (traces[TOKENS] > 0).any(axis="columns"),
            "paid": traces["cost"] > 0,
        }
    )
    usual = signs.groupby(models).transform("mean") > 0.5
    is_telling = usual["counted"] | (usual["replied"] & usual["paid"])
    empty = is_telling & ~signs.any(axis="columns")
    # Where such rows also earn scores, they are calls that nobody counted.
    empty &= (traces["score"] == 0) & ~(empty & (traces["score"] > 0)).groupby(models).transform(
        "any"
    )
    return pd.Series("no reply, and nothing used", traces.index, dtype="str").where(empty)


def _stop_reasons(frame: pd.DataFrame, own: Mapping[str, str]) -> "pd.Series[str]":
    """Return why each reply ended, in the words of `StopReason`."""
    refusals = _named(frame, re.compile("(is)?refus(al|ed)"))
    # A server may write two of these columns, and put a token's number in one.
    columns = [own["stop_reason"]] if "stop_reason" in own else []
    columns += [column for column in frame.columns if role_of(column) == "stop_reason"]
    statuses = [_stop_words(frame[column]) for column in _named(frame, STATUS)]
    return _first(
        frame,
        *(_set(frame[column]).map(lambda _: "refusal", na_action="ignore") for column in refusals),
        *(_stop_words(frame[column]) for column in columns),
        *(frame[column].map(_stop_of_choices) for column in frame if _holds_choices(column)),
        *(words.where(words.isin(STOP_STATUSES.values())) for words in statuses),
    )


def _stop_words(cells: pd.Series) -> "pd.Series[str]":
    words = as_labels(cells).str.lower()
    reasons = {word: STOP_STATUSES.get(word) or read_stop_reason(word) for word in words.unique()}
    return words.map(reasons).astype("str")


def _holds_choices(column: object) -> bool:
    return column != reply_field(column) == "choices"


def _stop_of_choices(choices: object) -> str | None:
    return CHAT.read_output({"choices": as_builtin(choices)})[1]
