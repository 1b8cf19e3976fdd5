"""The time and memory of a decision, in a fresh process that holds only the saved router."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from routerlab.errors import RouterlabError
from routerlab.export.router_files import read_router, write_router
from routerlab.routers.base import Router


def measure_footprint(router: Router, texts: Sequence[str]) -> dict[str, float]:
    """Return the median `milliseconds` to route one of these texts, and the `megabytes` held."""
    with tempfile.TemporaryDirectory() as folder:
        write_router(router, Path(folder))
        command = [sys.executable, "-m", __name__, folder]
        done = subprocess.run(command, input=json.dumps(texts), capture_output=True, text=True)
    if done.returncode:
        raise RouterlabError(f"{router!r} could not be timed: {done.stderr[-300:]}")
    measured: dict[str, float] = json.loads(done.stdout)
    return measured


def _measure_here(router: Router, texts: Sequence[str]) -> dict[str, float]:
    router.route(texts[0])  # loads the model
    seconds = []
    for text in texts:
        started = time.perf_counter()
        router.route(text)
        seconds.append(time.perf_counter() - started)
    return {
        "milliseconds": round(1000 * statistics.median(seconds), 1),
        "megabytes": round(psutil.Process().memory_info().rss / 1e6),
    }


if __name__ == "__main__":
    print(json.dumps(_measure_here(read_router(Path(sys.argv[1])), json.load(sys.stdin))))
