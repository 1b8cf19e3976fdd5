"""A small stand-in for RouteLLM's repository, served on loopback."""

import hashlib
import json
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pandas as pd

from routerlab.experiment import datasets
from tests.collecting.scripted import Server, running


def serving(folder):
    return running(Server(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)))


def small_copy(folder, monkeypatch):
    """Write ten sums as GSM8K's files, the first contaminated, and expect their checksums."""
    weak, strong = (column for column, *_ in datasets.MODELS.values())
    table = pd.DataFrame({"prompt": [f"Add {n} and 1" for n in range(10, 20)], strong: True})
    table[weak] = table.index % 3 == 0
    table[[f"{weak}_response", f"{strong}_response"]] = "four"
    contents = {
        "contaminated_prompts.jsonl": json.dumps({"eval_prompt": "Add 10 and 1"}).encode(),
        "gsm8k_responses.csv": table.to_csv(index=False).encode(),
    }
    (folder / "routellm/evals/gsm8k").mkdir(parents=True)
    registry = ""
    for name, content in contents.items():
        (folder / "routellm/evals/gsm8k" / name).write_bytes(content)
        registry += f"routellm/evals/gsm8k/{name} {hashlib.sha256(content).hexdigest()}\n"
    (folder / "registry.txt").write_text(registry)
    monkeypatch.setattr(datasets, "REGISTRY", folder / "registry.txt")
    return folder
