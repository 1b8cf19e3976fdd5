"""What a decision takes, in a fresh process that holds one saved router as the endpoint would."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil

from routerlab.config.saved import read_router, write_router
from routerlab.errors import RouterlabError
from routerlab.routers.base import Router


def footprint(router: Router[Any], texts: Sequence[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        write_router(router, Path(folder))
        command = [sys.executable, "-m", __name__, folder]
        done = subprocess.run(command, input=json.dumps(texts), capture_output=True, text=True)
    if done.returncode:
        raise RouterlabError(f"{router!r} could not be timed: {done.stderr[-300:]}")
    measured: dict[str, float] = json.loads(done.stdout)
    return measured


def _measure(router: Router[Any], texts: Sequence[str]) -> dict[str, float]:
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
    print(json.dumps(_measure(read_router(Path(sys.argv[1])), json.load(sys.stdin))))
