"""Choosing the fastest arithmetic that gives float32's answers, for one checkpoint on one CPU."""

import contextlib
import functools
import hashlib
import timeit
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from routerlab.cache import cache_folder
from routerlab.kev.model.attention import use_blocked_attention
from routerlab.kev.model.checkpoint import Checkpoint
from routerlab.kev.model.linear import cpu_has_bfloat16, fast_linear
from routerlab.kev.model.network import Network
from routerlab.kev.questions import COMPLEXITY, route_question
from routerlab.kev.request import parse

PRECISIONS = ("float32", "bfloat16", "int8")
# Probabilities must stay within 0.05, which also keeps any answer whose margin exceeds 0.1.
# The probes are a small sample of what will be asked, so they are held to half of that.
MAX_PROBE_DRIFT = 0.025
MIN_GAIN = 1.25  # in speed, for a coarser precision to be worth its drift

PROBE_ROUTES = {"quick": "Short answers and edits", "coder": "Software", "deep": "Hard analysis"}
PROBES = (
    "hi",
    "Is a monorepo a good idea for us?",
    "Rename the variable tmp to total in this formula, and say why it matters.",
    "¿Cuánto es el 17% de 2.340 €? 请用中文回答。",
    "def f(xs):\n    return [x for x in xs if x % 2]\n\nWhat does this mean, in one line?",
    "Shorten this:\n"
    + "The committee met on 3 May and could not agree on next year's budget. " * 6,
    "Why?",
    '{"order": 88213, "status": "late"} What should we tell the customer?',
)


def speed_up(network: Network, checkpoint: Checkpoint, precision: str) -> str:
    """Replace a merged network's attention and linear layers, and return their precision."""
    layers = {n: m for n, m in network.backbone.named_modules() if isinstance(m, nn.Linear)}

    def convert(precision: str) -> None:
        halved = precision != "float32" and cpu_has_bfloat16()
        use_blocked_attention(network.backbone, torch.bfloat16 if halved else torch.float32)
        for name, layer in layers.items():
            network.backbone.set_submodule(name, fast_linear(layer, precision))

    def check() -> str:
        if candidates := faster_than_float32(max(layers.values(), key=lambda m: m.weight.numel())):
            exact = _probe(network, checkpoint)
        for candidate in candidates:
            convert(candidate)
            if _worst_drift(exact, _probe(network, checkpoint)) <= MAX_PROBE_DRIFT:
                return candidate
        return "float32"

    with torch.inference_mode():
        precision = _remembered(checkpoint, check) if precision == "auto" else precision
        convert(precision)
    return precision


def faster_than_float32(layer: nn.Linear) -> list[str]:
    """Fastest first. Timing one layer spares a CPU without bfloat16 minutes of emulating it."""
    x = torch.ones(1, 192, layer.in_features)
    timers = {p: timeit.Timer(functools.partial(fast_linear(layer, p), x)) for p in PRECISIONS}
    rounds = [{p: timer.timeit(1) for p, timer in timers.items()} for _ in range(10)]
    seconds = {p: min(r[p] for r in rounds) * MIN_GAIN**i for i, p in enumerate(PRECISIONS)}
    ranked = sorted(PRECISIONS, key=seconds.__getitem__)
    return ranked[: ranked.index("float32")]


def _probe(network: Network, checkpoint: Checkpoint) -> list[Tensor]:
    asked = {"route": route_question(PROBE_ROUTES), "complexity": COMPLEXITY}
    questions = parse({"state": "", "questions": asked})[1].values()
    readings = [network.read(network.prompter.pack(state, questions)) for state in PROBES]
    return [logits / checkpoint.settings.temperature for r in readings for logits in r.logits]


def _worst_drift(exact: list[Tensor], fast: list[Tensor]) -> float:
    """How far the errors in these logits would move a probability in a close call.

    A probe that kev is sure of hides its error. Softmax's slope is at most a quarter.
    """
    errors = [ours - theirs for ours, theirs in zip(fast, exact, strict=True)]
    return float(torch.stack([error.max() - error.min() for error in errors]).max()) / 4


def _remembered(checkpoint: Checkpoint, check: Callable[[], str]) -> str:
    machine = f"{torch.__version__} {sorted(torch.cpu.get_capabilities().items())}"
    name = hashlib.sha256(f"{checkpoint.fingerprint} {machine}".encode()).hexdigest()

    def note() -> Path:
        return cache_folder() / f"precision-{name}"

    # An endpoint may have nowhere to write. It then checks at every start.
    with contextlib.suppress(OSError):
        if (precision := note().read_text()) in PRECISIONS:
            return precision
    precision = check()
    with contextlib.suppress(OSError):
        note().write_text(precision)
    return precision
