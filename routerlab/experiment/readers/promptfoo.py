"""What `promptfoo eval --output` writes, as JSON or JSON Lines."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from routerlab.experiment.readers.records import frame_of
from routerlab.experiment.table import Table

CALL_FAILED = 2  # its `failureReason` for an error; 1 is a wrong answer


def wrote(first: Any) -> bool:
    match first:
        case {"results": {"results": list()}} | {"testIdx": _, "promptIdx": _, "provider": _}:
            return True
    return False


def read(values: list[Any], path: Path) -> Iterator[Table]:
    results = values[0]["results"]["results"] if "results" in values[0] else values
    if not results:
        return
    frame = frame_of([_row(result) for result in results])
    # One provider listed twice, with other settings and no label, is two models.
    twin = frame.groupby(["model", "variant"])["column"].rank(method="dense").astype(int)
    frame["model"] = frame["model"].where(twin == 1, frame["model"] + " #" + twin.astype("str"))
    if frame.groupby("model")["variant"].nunique().max() == 1:
        # Each provider may have a prompt of its own, and a test is still one input.
        frame["input"] = frame.sort_values("column").groupby("test")["input"].transform("first")
    notes = []
    if unchecked := int((frame["score"].isna() & frame["error"].isna()).sum()):
        notes.append(f"{unchecked:,} results have no assertions, and so no score.")
    yield Table(
        frame.drop(columns=["column", "test"]), str(path), unit="result", notes=tuple(notes)
    )


def _row(result: dict[str, Any]) -> dict[str, Any]:
    provider, response = result["provider"], result.get("response") or {}
    usage, cached = response.get("tokenUsage") or {}, response.get("cached")
    checked = result["testCase"].get("assert") or (result.get("gradingResult") or {}).get(
        "componentResults"
    )
    failed = result.get("failureReason") == CALL_FAILED or response.get("error")
    return {
        "test": result["testIdx"],
        "column": result["promptIdx"],
        "variant": result["prompt"]["label"],
        "input": result["prompt"]["raw"],
        "model": provider.get("label") or provider["id"],
        "score": result["score"] if checked else None,  # unchecked, it would score 1
        # Zero stands for a price that promptfoo does not know, or for a reply from its cache.
        "cost": result.get("cost") or None,
        "input_tokens": usage.get("prompt") or None,
        "output_tokens": usage.get("completion") if usage.get("prompt") else None,
        "total_tokens": usage.get("total") or None,
        "latency_ms": None if cached else result.get("latencyMs"),
        "reply": response.get("output") and str(response["output"]),
        "error": (result.get("error") or "error") if failed else None,
        "scores": result.get("namedScores") or {},
        "metadata": {
            key: value
            for key, value in (result["testCase"].get("metadata") or {}).items()
            if pd.api.types.is_scalar(value)
        },
    }
