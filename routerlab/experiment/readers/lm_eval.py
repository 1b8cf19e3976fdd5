"""What lm-evaluation-harness writes with `--log_samples`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from routerlab.errors import RouterlabError
from routerlab.experiment.inputs import as_prompt
from routerlab.experiment.readers.records import frame_of
from routerlab.experiment.table import Table
from routerlab.text import Prompt, user_words
from routerlab.wire.tokens import CHARACTERS_PER_TOKEN

_DATE = r"(?P<date>\d{4}-\d\d-\d\dT[\d.-]+)"
_SAMPLES = re.compile(rf"samples_(?P<task>.+)_{_DATE}")
_SUMMARY = re.compile(rf"results_{_DATE}\.json")
NOTE = "lm-evaluation-harness counts no tokens, so they are estimated from text lengths."


def is_summary(path: Path) -> bool:
    """Whether this is the file of totals beside a run's samples."""
    name = _SUMMARY.fullmatch(path.name)
    return bool(name and any(path.parent.glob(f"samples_*_{name['date']}.jsonl")))


def wrote(first: Any) -> bool:
    match first:
        case {"doc_id": _, "doc": _, "arguments": _} | {"results": _, "n-shot": _}:
            return True
    return False


def read(samples: list[Any], path: Path) -> Iterator[Table]:
    if "doc" not in samples[0]:
        raise RouterlabError(
            f"{path} holds only totals. Run lm_eval with --log_samples, and load its whole output "
            "folder."
        )
    name = _SAMPLES.fullmatch(path.stem)
    task, summary = (name["task"], f"results_{name['date']}.json") if name else ("", "")
    model = path.absolute().parent.name.replace("__", "/") if name else None
    if summary and path.with_name(summary).exists():
        model = json.loads(path.with_name(summary).read_bytes()).get("model_name") or model
    prompts = list(map(_prompt, samples))
    fields = _asked_fields(samples, prompts)
    rows = [
        {
            "id": f"{task}/{sample['doc_id']}",
            "task": task,
            "variant": sample.get("filter"),
            "input": "\n".join(
                text for field in fields for text in _texts(sample["doc"].get(field))
            )
            or user_words(prompt),
            "scores": {metric: sample[metric] for metric in sample["metrics"]},
            "input_tokens": len(_whole(prompt)) / CHARACTERS_PER_TOKEN,
            "output_tokens": _output_tokens(sample),
        }
        for sample, prompt in zip(samples, prompts, strict=True)
    ]
    frame = frame_of(rows)
    yield Table(frame.assign(model=model) if model else frame, str(path), None, "line", (NOTE,))


def _prompt(sample: dict[str, Any]) -> Prompt:
    context = sample["arguments"]["gen_args_0"]["arg_0"]
    return as_prompt(context[0] if isinstance(context, list) else context)


def _whole(prompt: Prompt) -> str:
    return prompt if isinstance(prompt, str) else "\n".join(str(m.get("content")) for m in prompt)


def _asked_fields(samples: list[Any], prompts: list[Prompt]) -> list[str]:
    """The fields of the documents that their prompts quote.

    A prompt is mostly examples and a chat template, which would make all inputs look alike, and
    differ between models.
    """
    wholes, fields = list(map(_whole, prompts)), []
    for field in samples[0]["doc"]:
        values = [_texts(sample["doc"].get(field)) for sample in samples]
        quoted = sum(
            len("".join(texts)) > 3  # a letter or a small number is found in any prompt
            and texts != [str(sample["target"])]
            and all(text.strip() in whole for text in texts)
            for texts, whole, sample in zip(values, wholes, samples, strict=True)
        )
        if quoted >= 0.9 * len(samples) and any(texts != values[0] for texts in values):
            fields.append(field)
    return fields


def _texts(value: object) -> list[str]:
    if isinstance(value, dict):
        value = value.get("text")
    return [
        text for text in (value if isinstance(value, list) else [value]) if isinstance(text, str)
    ]


def _output_tokens(sample: dict[str, Any]) -> float:
    reply = sample["resps"][0][0]
    # A multiple-choice task keeps likelihoods, and asks for one token.
    return len(reply) / CHARACTERS_PER_TOKEN if isinstance(reply, str) else 1
