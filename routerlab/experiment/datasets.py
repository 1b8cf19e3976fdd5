"""Ready-made experiments: the packaged example, and RouteLLM's public results (Apache-2.0)."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pandas as pd

from routerlab.cache import cache_folder
from routerlab.errors import RouterlabError
from routerlab.experiment.grid import Experiment
from routerlab.experiment.loading.load import load_experiment
from routerlab.progress import progress
from routerlab.wire.tokens import CHARACTERS_PER_TOKEN

if TYPE_CHECKING:
    from pooch import Pooch  # type: ignore[import-untyped]

REPOSITORY = "https://raw.githubusercontent.com/lm-sys/RouteLLM"
COMMIT = "0b64fdafe049e596a3f5657c219329f24af24198"
# Each model's column in the source, and its USD per million tokens in and out.
MODELS = {
    "mixtral-8x7b": ("mistralai/Mixtral-8x7B-Instruct-v0.1", 0.24, 0.24),
    "gpt-4-1106": ("gpt-4-1106-preview", 10, 30),
}
REGISTRY = Path(__file__).with_name("benchmark_files.txt")
BENCHMARKS = {"routellm-gsm8k": "gsm8k", "routellm-mmlu": "mmlu"}  # each one's folder in the source


def load_example() -> Experiment:
    """Return three SmolLM2 models' real results on 600 short questions of ten kinds.

    They come with the package, so nothing is downloaded. Their costs rest on assumed prices.

    >>> rl.load_example().score.shape
    (600, 3)
    """
    table = pd.read_csv(Path(__file__).with_name("example.csv"))
    return load_experiment(table.assign(cost_source="estimated at assumed prices"))


def load_benchmark(name: str, *, mirror: str | None = None) -> Experiment:
    """Return RouteLLM's public results for GPT-4 and Mixtral, which are downloaded once.

    Prompts that the source lists as contaminated are dropped. It has no costs, so they are
    estimated from the length of the texts.

    Args:
        name: "routellm-mmlu", with 14,037 inputs, or "routellm-gsm8k", with 1,307.
        mirror: The URL of a copy of RouteLLM's repository. Leave it out to download from GitHub.

    >>> rl.load_benchmark("routellm-gsm8k", mirror=mirror_url).models
    ('mixtral-8x7b', 'gpt-4-1106')
    """
    if name not in BENCHMARKS:
        raise RouterlabError(f"There is no benchmark {name!r}. Choose from {list(BENCHMARKS)}.")
    folder = BENCHMARKS[name]
    contaminated, *tables = _fetch_folder(folder, mirror)
    wide = pd.concat(
        pd.read_csv(table, keep_default_na=False).assign(task=_task(table)) for table in tables
    )
    dropped = pd.read_json(contaminated, lines=True)["eval_prompt"]
    wide = wide[~wide["prompt"].isin(dropped)].reset_index(drop=True)
    wide["id"] = [f"{folder}-{number}" for number in wide.index]
    return load_experiment(pd.concat(_results(wide, model) for model in MODELS))


def _task(table: Path) -> str:
    """Return the task in a name such as `mmlu_anatomy.csv` or `gsm8k_responses.csv`."""
    return table.stem.removeprefix("mmlu_").removesuffix("_responses")


def _results(wide: pd.DataFrame, model: str) -> pd.DataFrame:
    """Return one model's rows of results, from a table with a column for each model."""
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


def _fetch_folder(folder: str, mirror: str | None) -> list[Path]:
    """Return a benchmark's cached files, the list of contaminated prompts first."""
    import pooch  # slow to import, and needed only here

    pooch.get_logger().setLevel("WARNING")  # it would print a line for each of 58 files
    cache = cache_folder() / "benchmarks" / COMMIT
    source = pooch.create(cache, base_url=(mirror or f"{REPOSITORY}/{COMMIT}").rstrip("/") + "/")
    source.load_registry(REGISTRY)
    files = [file for file in source.registry if file.startswith(f"routellm/evals/{folder}/")]
    for file in files:
        (cache / file).parent.mkdir(parents=True, exist_ok=True)  # or the threads race to make it
    with ThreadPoolExecutor(8) as threads:
        paths = threads.map(partial(_fetch_file, source), files)
        return list(progress(paths, "Downloading", len(files)))


def _fetch_file(source: "Pooch", file: str) -> Path:
    """Return a file's path in the cache, after downloading it if it is absent or damaged."""
    from pooch import HTTPDownloader

    url = source.get_url(file)
    downloader = _copy_file if url.startswith("file:") else HTTPDownloader(timeout=60)
    try:
        return Path(source.fetch(file, downloader=downloader))
    except OSError as error:
        raise RouterlabError(
            f"{url} could not be downloaded: {error}. Check the connection, or give mirror= the "
            "URL of a copy of the repository."
        ) from error
    except ValueError as error:
        raise RouterlabError(
            f"{url} does not match the checksum of RouteLLM's commit {COMMIT[:7]}, so it was not "
            "kept. Try again, or give mirror= the URL of an unchanged copy."
        ) from error


def _copy_file(url: str, destination: str, _source: object) -> None:
    """Fetch from a mirror on disk, for which pooch has no downloader."""
    shutil.copyfile(url2pathname(urlsplit(url).path), destination)
