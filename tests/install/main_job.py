"""A user's main job, run by an installed routerlab: `python main_job.py PROVIDER_URL`.

It leaves a report and an export in the working folder, and prints what it found as JSON.
"""

import json
import sys
import urllib.request
from pathlib import Path

import routerlab as rl

provider = sys.argv[1]
text = "What is the capital of Peru?"

inputs = [{"input": f"Which size is box {n}?", "reference": "small"} for n in range(8)]
models = {name: {"target": provider, "model": name, "price": (1, 2)} for name in ("a", "b")}
collected = rl.collect(inputs, models, score="exact")

rows = [f"Box {n},{model},{score},0.1" for n in range(8) for score, model in enumerate("ab")]
Path("results.csv").write_text("\n".join(["input,model,score,cost", *rows]))
loaded = rl.load_experiment("results.csv")
other_encoder = rl.KNNRouter(encoder="sentence-transformers/all-MiniLM-L6-v2").fit(loaded)

experiment = rl.load_example()
study = rl.compare(experiment)
study.explore()
study.report("report.html")
endpoints = dict.fromkeys(experiment.models, provider)
study.export("router", endpoints)
body = json.dumps({"messages": [{"role": "user", "content": text}]}).encode()
with study.serve(endpoints, records="records.sqlite") as server:
    reply = urllib.request.urlopen(f"{server.url}/chat/completions", body)
    reply.read()
rl.load_records("records.sqlite")

question = {"type": "choice", "criteria": {"code": "Programming", "food": "Cooking"}}
kev = rl.Kev.load("starter", "float32")
answers = kev.answer({"state": "Fix my SQL", "questions": {"q": question}})["answers"]

found = {
    "home": rl.__file__,
    "collected": collected.score.tolist(),
    "loaded": loaded.score.tolist(),
    "by_other_encoder": other_encoder.route("Box 3").model,
    "served": json.loads(reply.headers["x-kev-route"])["model"],
    "saved": rl.load_router("router").route(text).model,
    "kev": answers["q"]["choice"],
}
print(json.dumps(found))
