"""How fast `load_traffic` reads a made-up log, in how much memory, and whether it adds up.

python -m benchmarks.traffic_speed --megabytes 5000 --shape app
"""

import argparse
import math
import multiprocessing
import random
import resource
import string
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from pathlib import Path

import orjson
import pandas as pd

import routerlab as rl

SHAPES = {
    "app": "eight features and free chat, about 2 kB a line",
    "tiny": "the shortest lines",
    "agent": "1 MB requests of many small messages",
    "distinct": "a new system prompt, session and model in every line",
}
PANDAS_MEGABYTES = 200  # it takes several times a file's size in memory
Sums = tuple[int, int, float]  # calls, input tokens and USD


def make_calls(shape: str) -> Iterator[dict]:
    """Yield calls in the plain form without end."""
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8))) for _ in range(9999)]

    def prose(length: int) -> str:
        return " ".join(rng.choices(words, k=length))

    features = [prose(80) for _ in range(8)]
    for number in count():
        model, system, turns, reply = "gpt-4o", "", [prose(3)], "Yes."
        if shape == "app":
            system = rng.choice([*(f"{each} Customer {number}." for each in features), ""])
            turns, reply = [prose(rng.randint(10, 200))], prose(80)
        elif shape == "agent":
            system, turns = features[0], [f"{prose(30)} \N{ROCKET}" for _ in range(4501)]
        elif shape == "distinct":
            model, system = f"model-{number}", prose(30)
        messages = [{"role": "system", "content": system}] if system else []
        messages += (
            {"role": "assistant" if turn % 2 else "user", "content": text}
            for turn, text in enumerate(turns)
        )
        usage = {"prompt_tokens": rng.randint(1, 5000), "completion_tokens": rng.randint(1, 500)}
        yield {
            "timestamp": 1_767_225_600 + number,
            "request": {"model": model, "messages": messages},
            "response": {"choices": [{"message": {"content": reply}}], "usage": usage},
            "cost": rng.random() / 100,
            "session": f"s{number}",
        }


def write_log(path: Path, shape: str, megabytes: float) -> Sums:
    """Write a log of this size, and return its true sums."""
    calls, tokens, cost = 0, 0, 0.0
    with path.open("wb") as file:
        for call in make_calls(shape):
            if file.tell() >= megabytes * 1e6:
                break
            file.write(orjson.dumps(call) + b"\n")
            calls, cost = calls + 1, cost + call["cost"]
            tokens += call["response"]["usage"]["prompt_tokens"]
    return calls, tokens, cost


def with_routerlab(path: Path) -> Sums:
    totals = rl.load_traffic(path).spend("kind").sum()
    return totals["requests"], totals["input_tokens"], totals["cost"]


def with_orjson(path: Path) -> Sums:
    calls, tokens, cost = 0, 0, 0.0
    with path.open("rb") as file:
        for call in map(orjson.loads, file):
            calls, cost = calls + 1, cost + call["cost"]
            tokens += call["response"]["usage"]["prompt_tokens"]
    return calls, tokens, cost


def with_pandas(path: Path) -> Sums:
    frame = pd.read_json(path, lines=True, precise_float=True)
    tokens = sum(response["usage"]["prompt_tokens"] for response in frame["response"])
    return len(frame), tokens, frame["cost"].sum()


def measure(read: Callable[[Path], Sums], path: Path) -> tuple[Sums, float, float]:
    """Return a reader's sums, its seconds, and this process's peak megabytes."""
    start = time.perf_counter()
    sums = read(path)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return sums, seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def report(name: str, read: Callable[[Path], Sums], path: Path, truth: Sums) -> None:
    """Print one row, measured in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        sums, seconds, peak = pool.submit(measure, read, path).result()
    is_exact = sums[:2] == truth[:2] and math.isclose(sums[2], truth[2])
    size = path.stat().st_size / 1e6
    figures = (f"{each:,.0f}" for each in (size, truth[0], size / seconds, peak))
    print("|", " | ".join([name, *figures, "yes" if is_exact else "NO"]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=200)
    parser.add_argument("--shape", choices=SHAPES, default="app", help=str(SHAPES))
    options = parser.parse_args()
    print("| Reader | Log, MB | Calls | MB/s | Peak MB | Exact |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.jsonl"
        truth = write_log(path, options.shape, options.megabytes)
        report("`rl.load_traffic`", with_routerlab, path, truth)
        report("A bare `orjson` loop", with_orjson, path, truth)
        if options.megabytes > PANDAS_MEGABYTES:
            truth = write_log(path, options.shape, PANDAS_MEGABYTES)
        report("`pandas.read_json`", with_pandas, path, truth)


if __name__ == "__main__":
    main()
