"""RouteLLM's public results (lm-sys/RouteLLM, Apache-2.0), downloaded once."""

import hashlib
import io
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from typing import NamedTuple
from urllib.request import urlopen

import pandas as pd

from routerlab.cache import cache_folder
from routerlab.errors import RouterlabError
from routerlab.experiment.grid import Experiment
from routerlab.experiment.loading.load import load_experiment
from routerlab.progress import progress
from routerlab.wire.tokens import CHARACTERS_PER_TOKEN

REPOSITORY = "https://raw.githubusercontent.com/lm-sys/RouteLLM"
COMMIT = "0b64fdafe049e596a3f5657c219329f24af24198"
# Each model's column in the source, and its USD per million tokens in and out.
MODELS = {
    "mixtral-8x7b": ("mistralai/Mixtral-8x7B-Instruct-v0.1", 0.24, 0.24),
    "gpt-4-1106": ("gpt-4-1106-preview", 10, 30),
}
MMLU_SUBJECTS = """
    abstract_algebra anatomy astronomy business_ethics clinical_knowledge college_biology
    college_chemistry college_computer_science college_mathematics college_medicine college_physics
    computer_security conceptual_physics econometrics electrical_engineering elementary_mathematics
    formal_logic global_facts high_school_biology high_school_chemistry high_school_computer_science
    high_school_european_history high_school_geography high_school_government_and_politics
    high_school_macroeconomics high_school_mathematics high_school_microeconomics
    high_school_physics high_school_psychology high_school_statistics high_school_us_history
    high_school_world_history human_aging human_sexuality international_law jurisprudence
    logical_fallacies machine_learning management marketing medical_genetics miscellaneous
    moral_disputes moral_scenarios nutrition philosophy prehistory professional_accounting
    professional_law professional_medicine professional_psychology public_relations security_studies
    sociology us_foreign_policy virology world_religions
"""


class Benchmark(NamedTuple):
    folder: str
    tables: dict[str, str]  # by task
    checksum: str  # of `files`, by `checksum`

    @property
    def files(self) -> list[str]:
        names = ["contaminated_prompts.jsonl", *self.tables.values()]
        return [f"routellm/evals/{self.folder}/{name}" for name in names]


BENCHMARKS = {
    "routellm-gsm8k": Benchmark(
        "gsm8k",
        {"gsm8k": "gsm8k_responses.csv"},
        "f380aa52f86811ae91231fe8a113ba2fb85c6b5b6e93e89c83d1b7373cdd676b",
    ),
    "routellm-mmlu": Benchmark(
        "mmlu",
        {subject: f"responses/mmlu_{subject}.csv" for subject in MMLU_SUBJECTS.split()},
        "c2e147edaf145d3f1b60e513d368e5a32fbc33c34b2d04fb7b726ecd3aeb8104",
    ),
}


def load_benchmark(name: str, *, mirror: str | None = None) -> Experiment:
    """RouteLLM's results for GPT-4 and Mixtral: "routellm-mmlu" or "routellm-gsm8k".

    Prompts that the source lists as contaminated are dropped. It has no costs, so they are
    estimated from the length of the texts.

    Args:
        mirror: The URL of a copy of RouteLLM's repository, to download from instead of GitHub.
    """
    if name not in BENCHMARKS:
        raise RouterlabError(f"There is no benchmark {name!r}. Choose from {list(BENCHMARKS)}.")
    benchmark = BENCHMARKS[name]
    contaminated, *tables = map(io.BytesIO, _contents(benchmark, mirror))
    wide = pd.concat(
        pd.read_csv(table, keep_default_na=False).assign(task=task)
        for task, table in zip(benchmark.tables, tables, strict=True)
    )
    dropped = pd.read_json(contaminated, lines=True)["eval_prompt"]
    wide = wide[~wide["prompt"].isin(dropped)].reset_index(drop=True)
    wide["id"] = [f"{benchmark.folder}-{number}" for number in wide.index]
    return load_experiment(pd.concat(_results(wide, model) for model in MODELS))


def checksum(contents: list[bytes]) -> str:
    digests = (hashlib.sha256(content).digest() for content in contents)
    return hashlib.sha256(b"".join(digests)).hexdigest()


def _results(wide: pd.DataFrame, model: str) -> pd.DataFrame:
    column, input_price, output_price = MODELS[model]
    replies = wide.get(f"{column}_response")
    # The rule of the published tables, so that figures measured on them stay the same.
    input_tokens = wide["prompt"].str.len() / CHARACTERS_PER_TOKEN
    # MMLU's replies are one letter, and were not kept.
    output_tokens = 1 if replies is None else replies.str.len() / CHARACTERS_PER_TOKEN
    return wide[["id", "task"]].assign(
        input=wide["prompt"],
        model=model,
        score=wide[column],
        cost=(input_tokens * input_price + output_tokens * output_price) / 1e6,
        cost_source="estimated from text lengths and the source's prices",
        input_tokens=input_tokens,
        output_tokens=output_tokens,
    )


def _contents(benchmark: Benchmark, mirror: str | None) -> list[bytes]:
    folder = cache_folder() / "benchmarks" / COMMIT
    paths = [folder / file for file in benchmark.files]
    kept = [path.read_bytes() for path in paths if path.exists()]
    if checksum(kept) == benchmark.checksum:
        return kept
    root = (mirror or f"{REPOSITORY}/{COMMIT}").rstrip("/")
    with ThreadPoolExecutor(8) as threads:
        downloads = threads.map(_download, (f"{root}/{file}" for file in benchmark.files))
        contents = list(progress(downloads, "Downloading", len(paths)))
    if checksum(contents) != benchmark.checksum:
        raise RouterlabError(
            f"The files at {root} do not match the checksum of RouteLLM's commit {COMMIT[:7]}, so "
            "they were not kept. Try again, or give mirror= the URL of an unchanged copy."
        )
    for path, content in zip(paths, contents, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return contents


def _download(url: str) -> bytes:
    try:
        with urlopen(url, timeout=60) as response:
            return bytes(response.read())
    except (OSError, ValueError, HTTPException) as error:
        raise RouterlabError(
            f"{url} could not be downloaded: {error}. Check the connection, or give mirror= the "
            "URL of a copy of the repository."
        ) from error
