"""Inspect AI's logs, as `.eval` archives or as JSON."""

import contextlib
import json
import re
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.readers.contract import ZIP_SIGNATURE, ResultsFile
from routerlab.experiment.loading.readers.json_text import parse_json
from routerlab.experiment.loading.tables.nested import records_to_frame
from routerlab.experiment.loading.tables.table import Table
from routerlab.experiment.rows.column_names import PROVIDER_MODEL
from routerlab.experiment.rows.endpoints import labelled_id
from routerlab.text import user_words
from routerlab.wire.reply import read_stop_reason
from routerlab.wire.values import dig, objects

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

SUFFIXES = (".eval", ".json")
GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
HEADERS = ("header.json", "_journal/start.json")  # a run that was cut off has only the second
GRADER_FAILURES = ("grader_failed", "scoring_failed")
# Of a model's settings, those that do not change what it is asked or how it answers.
OPERATIONAL_SETTINGS = re.compile(
    r"max_(connections|retries)|\w*timeout|seed|cache\w*|batch|adaptive\w+"
)
HOSTS = ("azure", "bedrock", "vertex")  # as in anthropic/bedrock/claude
# Inspect counts the prompt cache apart from the other input, as Anthropic's names say.
USAGE_COLUMNS = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "input_tokens_cache_read": "cache_read_input_tokens",
    "input_tokens_cache_write": "cache_creation_input_tokens",
}


def recognises(file: ResultsFile) -> bool:
    """Tell whether the file is an archive with Inspect's header, or a log in JSON."""
    if file.signature == ZIP_SIGNATURE:
        with zipfile.ZipFile(file.path) as archive:
            return not set(HEADERS).isdisjoint(archive.namelist())
    match file.first_json_value:
        case {"eval": {"task": _, "model": _}}:
            return True
    return False


def read(file: ResultsFile) -> list[Table]:
    """Return one table, with a row for each of the log's samples."""
    if file.is_json:
        log = file.first_json_value
        return [_table(log, log.get("samples") or [], file.path)]
    with zipfile.ZipFile(file.path) as archive:
        return [_read_archive(archive, file.path)]


def _read_archive(archive: zipfile.ZipFile, path: Path) -> Table:
    """Return the table of an `.eval` file, which holds each sample as a file of its own."""

    def member(name: str) -> Any:
        return parse_json(archive.read(name).decode(), path)[0]

    names = dict.fromkeys(archive.namelist())
    header = member(next(name for name in HEADERS if name in names))
    return _table(header, (member(n) for n in names if n.startswith("samples/")), path)


def _table(header: dict[str, Any], samples: Iterable[dict[str, Any]], path: Path) -> Table:
    """Return a run's samples as rows, each with the run's settings."""
    run = header["eval"]
    rows = [_row(run, sample) for sample in samples]
    if not rows and header.get("status") == "success":
        raise RouterlabError(f"{path} holds no samples. Run Inspect without --no-log-samples.")
    settings = {key: run[key] for key in ("task_args", "solver", "solver_args") if run.get(key)}
    frame = records_to_frame(rows).assign(
        variant=json.dumps(settings, sort_keys=True),
        **_run_settings(header),
        **{PROVIDER_MODEL: _provider_model(run["model"])},
    )
    return Table(frame, str(path), unit="sample", is_user_made=False)


def _run_settings(header: dict[str, Any]) -> dict[str, str]:
    """Return how the model was run, so that two runs that differ are not taken for repeats."""
    steps = objects(dig(header, "plan", "steps"))
    plan_config = dig(header, "plan", "config") or {}
    model_config = dig(header, "eval", "model_generate_config") or {}
    config = plan_config | model_config
    config = {
        k: v for k, v in config.items() if v is not None and not OPERATIONAL_SETTINGS.fullmatch(k)
    }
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
    """Return one sample's result."""
    text = sample["input"]
    text = text if isinstance(text, str) else user_words(_with_attachments(text, sample))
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
        "input": "\n".join([_with_attachments(text, sample), *(sample.get("choices") or [])]),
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
    """Return the tokens that the model used to answer, without those that were used to grade."""
    usage = _counts(dig(sample, "model_usage", model))
    solving, grading = (_usage_of_events(events, model) for events in _split_at_scoring(sample))
    rest = usage.copy()
    rest.subtract(grading)
    if all(rest[key] >= solving[key] for key in USAGE_COLUMNS):
        return rest
    # A log that was scored after its run has the grader's calls in its events alone.
    return solving or usage


def _split_at_scoring(sample: dict[str, Any]) -> tuple[list[Any], list[Any]]:
    """Return a sample's events before its scoring began, and those since."""
    events = objects(sample.get("events"))
    scoring = (n for n, event in enumerate(events) if event.get("type") in ("scorers", "scorer"))
    start = next(scoring, len(events))
    return events[:start], events[start:]


def _reached_scoring(sample: dict[str, Any]) -> bool:
    """Tell whether the model answered, so that a later error is the grader's."""
    solving, grading = _split_at_scoring(sample)
    return bool(grading) and not any(event.get("event") == "error" for event in solving)


def _usage_of_events(events: list[Any], model: str) -> Counter[str]:
    """Return the tokens of a model's calls among these events, without cached calls."""
    used: Counter[str] = Counter()
    for event in events:
        if event["event"] == "model" and event["model"] == model and event.get("cache") != "read":
            used.update(_counts(dig(event, "output", "usage")))
    return used


def _counts(usage: dict[str, Any] | None) -> Counter[str]:
    """Return the numbers in a usage object, with a total."""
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
    """Return Inspect's letter grades as numbers, and other values as they are."""
    if isinstance(value, dict):
        return {key: _grade(part) for key, part in value.items()}
    return GRADES.get(value, value) if isinstance(value, str) else value


def _with_attachments(value: Any, sample: dict[str, Any]) -> Any:
    """Return a value with each `attachment://` link replaced by the content that it names."""
    if isinstance(value, list):
        return [_with_attachments(item, sample) for item in value]
    if isinstance(value, dict):
        return {key: _with_attachments(item, sample) for key, item in value.items()}
    if isinstance(value, str) and value.startswith("attachment://"):
        return sample["attachments"][value.removeprefix("attachment://")]
    return value
