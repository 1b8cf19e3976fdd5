"""Inspect AI's logs, as `.eval` archives or as JSON."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import dropwhile
from pathlib import Path
from typing import Any

from backports.zstd import zipfile

from routerlab.errors import RouterlabError
from routerlab.experiment.readers.records import frame_of, parse_json
from routerlab.experiment.table import Table
from routerlab.text import user_words

GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
HEADERS = ("header.json", "_journal/start.json")  # a run that was cut off has only the second


def wrote(first: Any) -> bool:
    match first:
        case {"eval": {"task": _, "model": _}}:
            return True
    return False


def read(values: list[Any], path: Path) -> Iterator[Table]:
    yield _table(values[0], values[0].get("samples") or [], path)


def is_archive(archive: zipfile.ZipFile) -> bool:
    return not set(HEADERS).isdisjoint(archive.namelist())


def read_archive(archive: zipfile.ZipFile, path: Path) -> Table:
    def member(name: str) -> Any:
        return parse_json(archive.read(name).decode(), path)[0]

    names = dict.fromkeys(archive.namelist())
    header = member(next(name for name in HEADERS if name in names))
    return _table(header, (member(n) for n in names if n.startswith("samples/")), path)


def _table(header: dict[str, Any], samples: Iterable[dict[str, Any]], path: Path) -> Table:
    run = header["eval"]
    if (
        not (rows := [_row(run, sample) for sample in samples])
        and header.get("status") == "success"
    ):
        raise RouterlabError(f"{path} holds no samples. Run Inspect without --no-log-samples.")
    settings = {key: run[key] for key in ("task_args", "solver", "solver_args") if run.get(key)}
    frame = frame_of(rows).assign(variant=json.dumps(settings, sort_keys=True))
    return Table(frame, str(path), unit="sample")


def _row(run: dict[str, Any], sample: dict[str, Any]) -> dict[str, Any]:
    text = sample["input"]
    text = text if isinstance(text, str) else user_words(_resolved(text, sample))
    usage = _usage(run["model"], sample)
    read, written = usage["input_tokens_cache_read"], usage["input_tokens_cache_write"]
    return {
        "id": f"{run['task']}/{sample['id']}",
        "task": run["task"],
        "input": "\n".join([_resolved(text, sample), *(sample.get("choices") or [])]),
        "model": run["model"],
        "scores": {name: _grade(s["value"]) for name, s in (sample.get("scores") or {}).items()},
        "cost": usage.get("total_cost"),
        # Inspect counts cached tokens apart from the other input tokens.
        "input_tokens": usage["input_tokens"] + read + written or None,
        "output_tokens": usage.get("output_tokens"),
        "cache_read_tokens": read,
        "cache_write_tokens": written,
        "latency": (sample.get("output") or {}).get("time"),
        "error": (sample.get("error") or {}).get("message"),
    }


def _usage(model: str, sample: dict[str, Any]) -> Counter[str]:
    """What the model used to answer, without what it or another model used to grade."""

    def counts(usage: dict[str, Any] | None) -> Counter[str]:
        return Counter({key: n for key, n in (usage or {}).items() if isinstance(n, int | float)})

    usage = counts((sample.get("model_usage") or {}).get(model))
    events = sample.get("events") or []
    for event in dropwhile(lambda event: event.get("type") not in ("scorers", "scorer"), events):
        if event["event"] == "model" and event["model"] == model and event.get("cache") != "read":
            usage.subtract(counts(event["output"].get("usage")))
    return usage


def _grade(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _grade(part) for key, part in value.items()}
    return GRADES.get(value, value) if isinstance(value, str) else value


def _resolved(value: Any, sample: dict[str, Any]) -> Any:
    """Long content may be kept apart, as an attachment."""
    if isinstance(value, list):
        return [_resolved(item, sample) for item in value]
    if isinstance(value, dict):
        return {key: _resolved(item, sample) for key, item in value.items()}
    if isinstance(value, str) and value.startswith("attachment://"):
        return sample["attachments"][value.removeprefix("attachment://")]
    return value
