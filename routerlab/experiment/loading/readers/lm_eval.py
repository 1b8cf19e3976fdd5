"""What lm-evaluation-harness writes with `--log_samples`."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.readers.contract import ResultsFile
from routerlab.experiment.loading.tables.cells import as_prompt
from routerlab.experiment.loading.tables.nested import records_to_frame
from routerlab.experiment.loading.tables.table import Table
from routerlab.experiment.rows.column_names import HIDDEN_REASONING, PROVIDER_MODEL
from routerlab.text import Prompt, user_words
from routerlab.wire.detect import read_prompt
from routerlab.wire.reasoning import without_reasoning
from routerlab.wire.tokens import estimate_tokens
from routerlab.wire.values import Json, dig

SUFFIXES = (".json", ".jsonl")
_DATE = r"(?P<date>\d{4}-\d\d-\d\dT[\d.-]+)"
_SAMPLES = re.compile(rf"samples_(?P<task>.+)_{_DATE}")
_SUMMARY = re.compile(rf"results_{_DATE}\.json")
NOTE = "lm-evaluation-harness counts no tokens, so they are estimated from text lengths."
STRIPPED_NOTE = "Some models' thinking was stripped from the results, so their output is uncounted."
# With one of these set, a model reasons, and the harness or the provider keeps only its answer.
_STRIPS_REASONING = re.compile(
    r"(think_end_token|reasoning_effort)\W+(?!none\b|null\b)\w", re.IGNORECASE
)
_NOT_METRICS = ("doc_id", "target", "doc")


def is_summary(path: Path) -> bool:
    """Tell whether this is the file of totals beside a run's samples."""
    name = _SUMMARY.fullmatch(path.name)
    return bool(name and any(path.parent.glob(f"samples_*_{name['date']}.jsonl")))


def recognises(file: ResultsFile) -> bool:
    """Tell whether the file holds the harness's samples, or its totals."""
    match file.first_json_value:
        case {"doc_id": _, "doc": _, "arguments": _} | {"results": _, "n-shot": _}:
            return True
    return False


def read(file: ResultsFile) -> list[Table]:
    """Return one table with a row for each sample, named with the help of the totals beside it."""
    samples, path = file.json_values, file.path
    if "doc" not in samples[0]:
        raise RouterlabError(
            f"{path} holds only totals. Run lm_eval with --log_samples, and load its whole output "
            "folder."
        )
    name = _SAMPLES.fullmatch(path.stem)
    task, summary = (name["task"], f"results_{name['date']}.json") if name else ("", "")
    model = path.absolute().parent.name.replace("__", "/") if name else None
    totals: Json = {}
    if summary and path.with_name(summary).exists():
        totals = json.loads(path.with_name(summary).read_bytes())
    model = totals.get("model_name") or model
    prompts = list(map(_prompt, samples))
    fields = _quoted_fields(samples, prompts)
    settings = _request(samples[0])[1]
    is_stripped = _is_stripped(samples, [totals.get("config"), settings])
    rows = [
        {
            "id": f"{task}/{sample['doc_id']}",
            "task": task,
            "variant": filter_name,
            "input": _fields_text(sample, fields) or user_words(prompt),
            "scores": {metric: sample[metric] for metric in _metrics(sample)},
            "input_tokens": read_prompt(prompt).estimated_tokens,
            "output_tokens": None if is_stripped else _output_tokens(sample),
        }
        for sample, prompt, filter_name in zip(samples, prompts, _filters(samples), strict=True)
    ]
    run = {
        "model": model,
        PROVIDER_MODEL: model,
        HIDDEN_REASONING: is_stripped or None,
        "num_fewshot": dig(totals, "n-shot", task),
        "generate_config": _settings(settings, totals),
    }
    frame = records_to_frame(rows).assign(
        **{key: value for key, value in run.items() if value is not None}
    )
    notes = (NOTE, STRIPPED_NOTE) if is_stripped else (NOTE,)
    return [Table(frame, str(path), unit="line", is_user_made=False, notes=notes)]


def _request(sample: Json) -> tuple[Any, Any]:
    """Return a sample's first prompt and what was sent with it. Early versions keep a list."""
    arguments = sample["arguments"]
    if isinstance(arguments, list):
        return arguments[0][0], arguments[0][-1]
    return arguments["gen_args_0"]["arg_0"], arguments["gen_args_0"].get("arg_1")


def _metrics(sample: Json) -> list[str]:
    """Return the names of a sample's metrics, which early versions do not list."""
    numbers = [key for key, value in sample.items() if isinstance(value, int | float)]
    return sample.get("metrics") or [key for key in numbers if key not in _NOT_METRICS]


def _filters(samples: list[Json]) -> Iterator[str]:
    """Yield each sample's filter. Early versions repeat the documents for each, and name none."""
    seen: Counter[object] = Counter()
    for sample in samples:
        seen[sample["doc_id"]] += 1
        yield sample.get("filter") or f"filter {seen[sample['doc_id']]}"


def _settings(sent: object, totals: Json) -> str:
    """Return how the model was asked, so that two runs that differ are not taken for repeats."""
    settings = dict(sent) if isinstance(sent, dict) else {}  # a choice's text is no setting
    settings |= {key: totals.get(key) for key in ("system_instruction", "chat_template_sha")}
    return json.dumps({k: v for k, v in settings.items() if v is not None}, sort_keys=True)


def _is_stripped(samples: list[Json], settings: object) -> bool:
    """Tell whether the model reasoned, and the logged replies lack that reasoning."""
    replies = [reply for sample in samples if isinstance(reply := sample["resps"][0][0], str)]
    kept = sum(without_reasoning(reply) != reply for reply in replies)
    return kept < len(replies) / 2 and bool(_STRIPS_REASONING.search(json.dumps(settings)))


def _prompt(sample: dict[str, Any]) -> Prompt:
    context = _request(sample)[0]
    return as_prompt(context[0] if isinstance(context, list) else context)


def _prompt_text(prompt: Prompt) -> str:
    return prompt if isinstance(prompt, str) else "\n".join(str(m.get("content")) for m in prompt)


def _quoted_fields(samples: list[Any], prompts: list[Prompt]) -> list[str]:
    """Return the fields of the documents that their prompts quote, which make the input.

    A prompt is mostly examples and a chat template, which would make all inputs look alike, and
    differ between models.
    """
    prompt_texts, fields = list(map(_prompt_text, prompts)), []
    for field in samples[0]["doc"]:
        values = [_texts(sample["doc"].get(field)) for sample in samples]
        times_quoted = sum(
            len("".join(texts)) > 3  # a letter or a small number is found in any prompt
            and texts != [str(sample["target"])]
            and all(text.strip() in whole for text in texts)
            for texts, whole, sample in zip(values, prompt_texts, samples, strict=True)
        )
        if times_quoted >= 0.9 * len(samples) and any(texts != values[0] for texts in values):
            fields.append(field)
    return fields


def _fields_text(sample: Json, fields: list[str]) -> str:
    return "\n".join(text for field in fields for text in _texts(sample["doc"].get(field)))


def _texts(value: object) -> list[str]:
    """Return the texts in a document's field, which may be a text, a list, or choices."""
    if isinstance(value, dict):
        value = value.get("text")
    return [
        text for text in (value if isinstance(value, list) else [value]) if isinstance(text, str)
    ]


def _output_tokens(sample: dict[str, Any]) -> float:
    reply = sample["resps"][0][0]
    # A multiple-choice task keeps likelihoods, and asks for one token.
    return estimate_tokens(reply) if isinstance(reply, str) else 1
