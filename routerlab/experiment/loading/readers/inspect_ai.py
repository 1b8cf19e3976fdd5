"""Inspect AI's logs, as `.eval` archives or as JSON."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from backports.zstd import zipfile

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.endpoints import PROVIDER_MODEL, labelled_id
from routerlab.experiment.loading.readers.records import frame_of, parse_json
from routerlab.experiment.loading.table import Table
from routerlab.text import user_words
from routerlab.wire.reply import read_stop_reason
from routerlab.wire.values import dig, objects

GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
HEADERS = ("header.json", "_journal/start.json")  # a run that was cut off has only the second
GRADER_FAILURES = ("grader_failed", "scoring_failed")
# Of a model's settings, those that do not change what it is asked or how it answers.
OPERATIONAL = re.compile(r"max_(connections|retries)|\w*timeout|seed|cache\w*|batch|adaptive\w+")
HOSTS = ("azure", "bedrock", "vertex")  # as in anthropic/bedrock/claude
# Inspect counts the prompt cache apart from the other input, as Anthropic's names say.
USAGE_COLUMNS = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "input_tokens_cache_read": "cache_read_input_tokens",
    "input_tokens_cache_write": "cache_creation_input_tokens",
}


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
    frame = frame_of(rows).assign(
        variant=json.dumps(settings, sort_keys=True),
        **_plan(header),
        **{PROVIDER_MODEL: _provider_model(run["model"])},
    )
    return Table(frame, str(path), unit="sample")


def _plan(header: dict[str, Any]) -> dict[str, str]:
    """Return how the model was run, so that two runs that differ are not taken for repeats."""
    steps = objects(dig(header, "plan", "steps"))
    config = (dig(header, "plan", "config") or {}) | (
        dig(header, "eval", "model_generate_config") or {}
    )
    config = {k: v for k, v in config.items() if v is not None and not OPERATIONAL.fullmatch(k)}
    params = [step.get("params_passed", step.get("params")) or {} for step in steps]
    return {
        "solver": ", ".join(str(step.get("solver")) for step in steps),
        "solver_params": json.dumps(params, sort_keys=True),
        "generate_config": json.dumps(config, sort_keys=True),
    }


def _provider_model(name: str) -> str:
    """Return the id in a name such as `openai/gpt-4o` or `openai-api/SERVICE/qwen3`."""
    provider, _, model = name.partition("/")
    service, _, rest = model.partition("/")
    if rest and (provider == "openai-api" or service in HOSTS):
        return rest
    return labelled_id(provider, model) if model else name


def _row(run: dict[str, Any], sample: dict[str, Any]) -> dict[str, Any]:
    text = sample["input"]
    text = text if isinstance(text, str) else user_words(_resolved(text, sample))
    usage = _usage(run["model"], sample)
    choice = next(iter(objects(dig(sample, "output", "choices"))), {})
    error, is_graded = dig(sample, "error", "message"), _reached_scoring(sample)
    # A reply that was filtered or cut off has an `error` too, and is still the model's answer.
    call_error = (
        None if read_stop_reason(choice.get("stop_reason")) else dig(sample, "output", "error")
    )
    is_refusal = dig(choice, "stop_details", "type") == "refusal"
    return {
        "id": f"{run['task']}/{sample['id']}",
        "task": run["task"],
        "input": "\n".join([_resolved(text, sample), *(sample.get("choices") or [])]),
        "model": run["model"],
        "scores": {name: _score(score) for name, score in (sample.get("scores") or {}).items()},
        "cost": usage.get("total_cost"),
        **{column: usage.get(key) for key, column in USAGE_COLUMNS.items()},
        "total_tokens": usage.get("total_tokens"),
        "reasoning_tokens": usage.get("reasoning_tokens"),
        "stop_reason": "refusal" if is_refusal else choice.get("stop_reason"),
        "latency": (sample.get("output") or {}).get("time"),
        "error": call_error or (None if is_graded else error),
        "grader_error": error if is_graded else None,
    }


def _usage(model: str, sample: dict[str, Any]) -> Counter[str]:
    """What the model used to answer, without what it or another model used to grade."""
    usage = _counts(dig(sample, "model_usage", model))
    solving, grading = (_used_in(events, model) for events in _phases(sample))
    rest = usage.copy()
    rest.subtract(grading)
    if all(rest[key] >= solving[key] for key in USAGE_COLUMNS):
        return rest
    # A log that was scored after its run has the grader's calls in its events alone.
    return solving or usage


def _phases(sample: dict[str, Any]) -> tuple[list[Any], list[Any]]:
    """Return a sample's events before its scoring began, and those since."""
    events = objects(sample.get("events"))
    scoring = (n for n, event in enumerate(events) if event.get("type") in ("scorers", "scorer"))
    start = next(scoring, len(events))
    return events[:start], events[start:]


def _reached_scoring(sample: dict[str, Any]) -> bool:
    solving, grading = _phases(sample)
    return bool(grading) and not any(event.get("event") == "error" for event in solving)


def _used_in(events: list[Any], model: str) -> Counter[str]:
    used: Counter[str] = Counter()
    for event in events:
        if event["event"] == "model" and event["model"] == model and event.get("cache") != "read":
            used.update(_counts(dig(event, "output", "usage")))
    return used


def _counts(usage: dict[str, Any] | None) -> Counter[str]:
    counts: Counter[str] = Counter()
    for key, count in (usage or {}).items():
        with contextlib.suppress(TypeError, ValueError):
            counts[key] = float(count)  # type: ignore[assignment]
    if counts and not counts["total_tokens"]:
        counts["total_tokens"] = sum(counts[key] for key in USAGE_COLUMNS)
    return counts


def _score(score: dict[str, Any]) -> Any:
    """Return a scorer's grade. Older versions mark an answer wrong when their grader gave none."""
    explanation = str(score.get("explanation") or "")
    is_ungraded = score.get("reason") in GRADER_FAILURES or explanation.startswith(
        "Grade not found"
    )
    if is_ungraded and not isinstance(score["value"], dict):
        return f"grader error: {explanation}"
    return _grade(score["value"])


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
