"""The features that have no peer, each on a small and a large input. Prints Markdown.

python -m benchmarks.features [RESULTS]
"""

import json
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd

import routerlab as rl
from benchmarks.public import experiments, grown

SIZES = (200, 2000)
REPLY = {
    "choices": [{"index": 0, "finish_reason": "stop", "message": {"content": "4"}}],
    "usage": {"prompt_tokens": 100, "completion_tokens": 1},
}


class InstantModel(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self) -> None:
        is_judge = b"reply_A" in self.rfile.read(int(self.headers["content-length"]))
        body = json.dumps(REPLY).replace('"4"', '"Better: tie"' if is_judge else '"4"').encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: object) -> None:
        pass


def seconds(rows: pd.DataFrame, folder: Path, model_url: str) -> dict[str, float]:
    found = {}

    @contextmanager
    def timing(work: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        found[work] = time.perf_counter() - started

    rows.to_csv(folder / "results.csv", index=False)
    rows.to_json(folder / "results.jsonl", orient="records", lines=True)
    rows.to_excel(folder / "results.xlsx", index=False)
    for kind in ("csv", "jsonl", "xlsx"):
        with timing(f"Load `.{kind}`"):
            experiment = rl.load_experiment(folder / f"results.{kind}")
    study = rl.compare(experiment).choose(cost_weight=0.3)  # a router, whatever the advice
    with timing("Compare again, with vectors cached"):
        str(rl.compare(experiment).verdict)
    with timing("The same, for the best three models"):
        str(rl.compare(experiment, max_models=3).verdict)
    with timing("Save the study and reopen it"):
        str(rl.load_study(study.save(folder / "study")).verdict)
    with timing("Open the explorer"):
        study.explore()
    with timing("Write the report"):
        study.report(folder / "report.html")
    with timing("Export and reopen"):
        rl.load_router(study.export(folder / "router"))

    def collect(url: str, file: str) -> None:
        inputs = [{"input": text, "reference": 4} for text in experiment.texts]
        models = {name: {"target": url, "price": (1, 1)} for name in "ab"}
        rl.collect(inputs, models, score="number", file=folder / file)

    with timing("Collect from two instant models"):
        collect(model_url, "replies.jsonl")
    with timing("Resume, with nothing left to ask"):
        collect(model_url, "replies.jsonl")
    log = [{"prompt": text, "reply": "5", "cost": 0.01} for text in experiment.texts]
    with timing("Load a log"):
        traffic = rl.load_traffic(log)
    model = {"target": model_url, "price": (1, 1)}
    judge = rl.Judge(models={"judge": model})
    for work in ("Replay it on an instant model, with a judge", "Resume that"):
        with timing(work):
            rl.collect(traffic, {"a": model}, score=judge, file=folder / "replayed.jsonl")
    endpoints = dict.fromkeys(experiment.models, model_url)
    with study.serve(endpoints, records=folder / "records.sqlite") as server:
        collect(server.url, "served.jsonl")
    with timing("Audit two requests an input"):
        str(rl.load_records(folder / "records.sqlite").verdict)
    return found


def main() -> None:
    whole, columns = next(iter(experiments(sys.argv[1:]).values())), []
    with ThreadingHTTPServer(("127.0.0.1", 0), InstantModel) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        for size in SIZES:
            with tempfile.TemporaryDirectory() as scratch:
                url = f"http://127.0.0.1:{model.server_port}/v1"
                columns.append(seconds(grown(whole, size), Path(scratch), url))
        model.shutdown()
    print("| Work |", " | ".join(f"{size:,} x 14" for size in SIZES), "|\n|---|--:|--:|")
    for work in columns[0]:
        print(f"| {work} |", " | ".join(f"{column[work]:.2f} s" for column in columns), "|")


if __name__ == "__main__":
    main()
