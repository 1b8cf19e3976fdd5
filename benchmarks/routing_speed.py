"""Routing and comparing, beside sentence-transformers with scikit-learn. Prints Markdown.

    python -m benchmarks.routing_speed [RESULTS]

Every contestant runs in a process of its own, in turn, for several rounds; medians are printed.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROUNDS, TRAINING, NEW = 2, 2000, 200
PEER_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def peer_router(folder: Path) -> Callable[[str], object]:
    import numpy as np
    from sentence_transformers import SentenceTransformer
    from sklearn.neighbors import KNeighborsRegressor
    from threadpoolctl import threadpool_limits

    saved, model = (
        np.load(folder / "peer.npz"),
        SentenceTransformer(PEER_MODEL, local_files_only=True),
    )
    # The peer at its best: unit vectors need no cosine, and BLAS threads would fight torch's.
    threadpool_limits(1, "blas")
    knn = KNeighborsRegressor(100, algorithm="brute").fit(saved["vectors"], saved["score"])
    return lambda text: knn.predict(model.encode([text])).argmax()


def contestant(name: str, folder: Path) -> Callable[[str], object]:
    if name == "peer":
        return peer_router(folder)
    if name == "embed":
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(PEER_MODEL, local_files_only=True).encode
    import routerlab as rl

    return rl.load_router(folder / name).route


def route(name: str, folder: Path) -> dict[str, float]:
    decide = contestant(name, folder)
    decide("What is the first question of the day?")
    figures = {"answered": time.time()}
    for size, texts in json.loads((folder / "texts.json").read_text()).items():
        seconds = []
        for text in texts:
            started = time.perf_counter()
            decide(text)
            seconds.append(time.perf_counter() - started)
        figures[size] = 1000 * statistics.median(seconds)
    return figures


def learn(name: str, folder: Path) -> dict[str, float]:
    import routerlab as rl

    if name == "command":
        started, results = time.perf_counter(), folder / "results.parquet"
        command = [sys.executable, "-m", "routerlab", results, "--export", folder / "exported"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return {"seconds": time.perf_counter() - started}
    experiment = rl.load_experiment(folder / "results.parquet")
    work = contestant(name, folder) if name == "embed" else None
    started = time.perf_counter()
    work(experiment.texts.tolist()) if work else str(rl.compare(experiment).verdict)
    return {"seconds": time.perf_counter() - started}


def prepare(files: list[str], folder: Path) -> None:
    import numpy as np

    import routerlab as rl
    from benchmarks.public import experiments, sample
    from routerlab.encoders import DEFAULT_ENCODER, embed

    both = sample(next(iter(experiments(files).values())), TRAINING + NEW)
    order = np.random.default_rng(1).permutation(len(both))
    training, new = both.take(np.sort(order[NEW:])), both.texts[order[:NEW]].tolist()
    training.to_frame().to_parquet(folder / "results.parquet")
    texts = {
        "a few words": [" ".join(text.split()[:8]) for text in new],
        "as they come": new,
        "20,000 characters": [" ".join(new[start:])[:20_000] for start in range(20)],
    }
    (folder / "texts.json").write_text(json.dumps(texts))
    rl.save_router(rl.KNNRouter(k=100).fit(training), folder / "knn")
    rl.save_router(rl.BlendRouter().fit(training), folder / "blend")
    vectors = embed(DEFAULT_ENCODER, training.texts.tolist(), cache=True)
    np.savez(folder / "peer.npz", vectors=vectors, score=training.score)


def medians(task: str, names: list[str], folder: Path) -> dict[str, dict[str, float]]:
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in names}
    for name in names * ROUNDS:
        empty_cache = {"ROUTERLAB_CACHE": tempfile.mkdtemp(dir=folder), "TQDM_DISABLE": "1"}
        started, command = (
            time.time(),
            [sys.executable, "-m", __spec__.name, f"--{task}", name, folder],
        )
        run = json.loads(subprocess.check_output(command, env=os.environ | empty_cache))
        runs[name].append(run | {"answered": run.get("answered", started) - started})
    return {
        name: {key: statistics.median(run[key] for run in own) for key in own[0]}
        for name, own in runs.items()
    }


def row(work: str, ours: float, theirs: float, unit: str) -> None:
    print(
        f"| {work} | {ours:.3g} {unit} | {theirs:.3g} {unit} | {theirs / ours:.1f}x |", flush=True
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        prepare(sys.argv[1:], folder := Path(scratch))
        routed = medians("route", ["knn", "blend", "peer", "embed"], folder)
        print("| Work | routerlab | Peer | Ratio |\n|---|---|---|---|")
        for name in ("knn", "blend"):
            for size in list(routed[name])[1:]:
                row(
                    f"Route one text, {size}: {name}",
                    routed[name][size],
                    routed["peer"][size],
                    "ms",
                )
            row(
                f"Start to first answer: {name}",
                *(routed[n]["answered"] for n in (name, "peer")),
                "s",
            )
        usual = (routed[name]["as they come"] for name in ("blend", "embed"))
        row("blend's decision, against the peer's embedding alone", *usual, "ms")
        learned = medians("learn", ["compare", "command", "embed"], folder)
        seconds = (learned[name]["seconds"] for name in ("compare", "embed"))
        row(f"`rl.compare` on {TRAINING:,} inputs, against embedding them", *seconds, "s")
        seconds = (learned[name]["seconds"] for name in ("command", "embed"))
        row("The command, from start to export, against the same", *seconds, "s")


if __name__ == "__main__":
    if task := {"--route": route, "--learn": learn}.get(sys.argv[1] if sys.argv[1:] else ""):
        print(json.dumps(task(sys.argv[2], Path(sys.argv[3]))))
    else:
        main()
