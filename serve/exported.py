"""Train a router on the bundled example, and export it with Ollama's builds of its three models.

python serve/exported.py && python -m routerlab.serve router
"""

import os

import routerlab as rl

OLLAMA = os.environ.get("OLLAMA_URL", "http://localhost:11434/v1")
WINDOW = 4096  # Ollama's default, unless OLLAMA_CONTEXT_LENGTH raises it

experiment = rl.load_example()
tags = ["smollm2:135m", "smollm2:360m", "smollm2:1.7b"]  # the models come cheapest first
endpoints = {
    model: {"target": OLLAMA, "model": tag, "max_context_tokens": WINDOW}
    for model, tag in zip(experiment.models, tags, strict=True)
}
router = rl.KNNRouter(cost_weight=0.2).fit(experiment)
print(rl.save_router(router, "router", endpoints))
