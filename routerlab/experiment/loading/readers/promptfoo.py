"""What `promptfoo eval --output` writes, as JSON or JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.readers.contract import ResultsFile
from routerlab.experiment.loading.tables.cells import ERROR_TEXT
from routerlab.experiment.loading.tables.nested import records_to_frame
from routerlab.experiment.loading.tables.table import Table
from routerlab.experiment.rows.column_names import PROVIDER_MODEL
from routerlab.experiment.rows.endpoints import labelled_id
from routerlab.wire.values import dig, objects

SUFFIXES = (".json", ".jsonl")
ERROR_REASON = 2  # its `failureReason` for an error; 1 is a wrong answer
# What a model-graded assertion gives as its reason, in versions that do not mark a failed grader.
GRADER_FAILURE = re.compile(
    "No output$|No embedding$|Could not (extract JSON|perform remote grading)|Error parsing output"
    "|llm-rubric produced malformed"
)
MODEL_GRADED = re.compile(
    "rubric|model-graded|factuality|g-eval|similar|relevance|context-|classif"
)
PROVIDER = re.compile(r"([\w-]+):(?:(?:chat|messages|responses|completion):)?(?!//)(.+)")
SCRIPTS = ("exec", "python", "golang", "ruby", "webhook", "package")  # providers that are no model
CSV_HEADER = re.compile(r'\[.+\] .|\{.*"provider":', re.DOTALL)
CSV_CELL = r"\[(?:PASS|FAIL|ERROR)\]"


def recognises(file: ResultsFile) -> bool:
    """Tell whether the file has one of the layouts that promptfoo's versions write."""
    match file.first_json_value:
        case {"results": {"results": list()}} | {"testIdx": _, "promptIdx": _, "provider": _}:
            return True
        case {"version": _, "results": [{"prompt": {"raw": _}, "provider": _}, *_]}:
            return True
    return False


def refuse_csv(tables: list[Table]) -> None:
    """Raise for promptfoo's CSV, which holds neither the prompts as sent nor the costs."""
    for table in tables:
        outputs = [column for column in table.columns if CSV_HEADER.match(column)]
        is_marked = any(table.frame[c].astype("str").str.match(CSV_CELL).any() for c in outputs)
        if is_marked or (outputs and "Grader Reason" in table.columns):
            raise RouterlabError(
                f"{table.place} is promptfoo's CSV, which holds no costs or tokens. Write the "
                "results as JSON, with `promptfoo eval -o output.json`, and load that file."
            )


def read(file: ResultsFile) -> list[Table]:
    """Return one table, with a row for each test, prompt and provider."""
    values = file.json_values
    results = dig(values[0], "results", "results") or values[0].get("results", values)
    if not objects(results):
        return []
    frame = records_to_frame([_row(result) for result in results])
    # One provider listed twice, with other settings and no label, is two models.
    copy_number = frame.groupby(["model", "variant"])["column"].rank(method="dense").astype(int)
    frame["model"] = frame["model"].where(
        copy_number == 1, frame["model"] + " #" + copy_number.astype("str")
    )
    if frame.groupby("model")["variant"].nunique().max() == 1:
        # Each provider may have a prompt of its own, and a test is still one input.
        frame["input"] = frame.sort_values("column").groupby("test")["input"].transform("first")
    notes = []
    if unchecked := int((frame["score"].isna() & frame["error"].isna()).sum()):
        notes.append(f"{unchecked:,} results have no assertions, and so no score.")
    frame = frame.drop(columns=["column", "test"])
    return [Table(frame, str(file.path), unit="result", is_user_made=False, notes=tuple(notes))]


def _row(result: dict[str, Any]) -> dict[str, Any]:
    """Read one result. Those of format version 2 have no `testCase`, indexes or `failureReason`."""
    provider, response = result["provider"], result.get("response") or {}
    usage, cached = response.get("tokenUsage") or {}, response.get("cached")
    details, grading = usage.get("completionDetails") or {}, result.get("gradingResult") or {}
    checks = list(_assertion_results(grading))
    checked = dig(result, "testCase", "assert") or len(checks) > 1 or grading.get("assertion")
    failed = result.get("failureReason") == ERROR_REASON or response.get("error")
    failed = failed or (result.get("error") and not grading and not result.get("failureReason"))
    is_counted = bool(usage.get("prompt"))  # a reply from promptfoo's own cache has only a total
    ungraded = {
        dig(check, "assertion", "metric"): f"grader error: {check.get('reason')}"
        for check in checks
        if _is_ungraded(check)
    }
    scores = result.get("namedScores") or {}
    return {
        "test": result.get("testIdx", json.dumps(result.get("vars"), sort_keys=True)),
        "column": result.get("promptIdx", 0),
        "variant": result["prompt"].get("label") or result["prompt"].get("display") or "",
        "input": result["prompt"]["raw"],
        "model": provider.get("label") or provider["id"],
        PROVIDER_MODEL: _provider_model(provider.get("id") or ""),
        # Unchecked, it would score 1.
        "score": next(iter(ungraded.values()), result["score"]) if checked else None,
        # Zero stands for a price that promptfoo does not know, or for a reply from its cache.
        "cost": result.get("cost") or None,
        "input_tokens": usage.get("prompt") or None,
        "output_tokens": usage.get("completion") if is_counted else None,
        "total_tokens": usage.get("total") or None,
        "cache_read_tokens": details.get("cacheReadInputTokens")
        or (usage.get("cached") if is_counted and not cached else None),
        "cache_write_tokens": details.get("cacheCreationInputTokens"),
        "reasoning_tokens": details.get("reasoning"),
        "latency_ms": None if cached else result.get("latencyMs"),
        "reply": response.get("output") and str(response["output"]),
        "stop_reason": _stop_reason(response),
        "error": (result.get("error") or "error") if failed else None,
        "scores": {name: ungraded.get(name, score) for name, score in scores.items()},
        "metadata": {
            key: value
            for key, value in (dig(result, "testCase", "metadata") or {}).items()
            if pd.api.types.is_scalar(value)
        },
    }


def _assertion_results(grading: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a grading result, and those of its assertions and sets of assertions."""
    yield grading
    for part in objects(grading.get("componentResults")):
        yield from _assertion_results(part)


def _is_ungraded(check: dict[str, Any]) -> bool:
    """Tell whether an assertion failed because its grader did."""
    if dig(check, "metadata", "graderError"):
        return True
    reason = str(check.get("reason"))
    is_model_graded = MODEL_GRADED.search(str(dig(check, "assertion", "type")))
    is_error = GRADER_FAILURE.match(reason) or re.match(ERROR_TEXT, reason)
    return bool(is_model_graded and is_error and not check.get("pass"))


def _stop_reason(response: dict[str, Any]) -> object:
    word = response.get("finishReason")
    if response.get("isRefusal") and word != "content_filter":
        return "refusal"
    return "filtered" if dig(response, "guardrails", "flagged") and word != "refusal" else word


def _provider_model(provider_id: str) -> str | None:
    """Return the model's id in a provider such as `openai:chat:gpt-4o`; None for a script."""
    found = PROVIDER.fullmatch(provider_id)
    return labelled_id(*found.groups()) if found and found[1] not in SCRIPTS else None
