"""Choosing the fastest arithmetic that gives float32's answers, for one checkpoint on one CPU."""

import contextlib
import hashlib
import timeit
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from routerlab.cache import cache_folder
from routerlab.kev.model.attention import use_blocked_attention
from routerlab.kev.model.checkpoint import Checkpoint
from routerlab.kev.model.linear import cpu_has_bfloat16, fast_linear
from routerlab.kev.model.network import Network
from routerlab.kev.questions import COMPLEXITY, route_question
from routerlab.kev.request import parse_questions

PRECISIONS = ("float32", "bfloat16", "int8")
# Probabilities must stay within 0.05, which also keeps any answer whose margin exceeds 0.1.
# The probes are a small sample of what will be asked, so they are held to half of that.
MAX_PROBE_DRIFT = 0.025
MIN_GAIN = 1.25  # in speed, for a coarser precision to be worth its drift
MAX_SOFTMAX_SLOPE = 0.25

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
    modules = network.backbone.named_modules()
    layers = {name: module for name, module in modules if isinstance(module, nn.Linear)}

    def convert(precision: str) -> None:
        in_bfloat16 = precision != "float32" and cpu_has_bfloat16()
        use_blocked_attention(network.backbone, torch.bfloat16 if in_bfloat16 else torch.float32)
        for name, layer in layers.items():
            network.backbone.set_submodule(name, fast_linear(layer, precision))

    def choose() -> str:
        largest = max(layers.values(), key=lambda layer: layer.weight.numel())
        candidates = faster_than_float32(largest)
        exact = _probe_logits(network, checkpoint) if candidates else []
        for candidate in candidates:
            convert(candidate)
            if _worst_drift(exact, _probe_logits(network, checkpoint)) <= MAX_PROBE_DRIFT:
                return candidate
        return "float32"

    with torch.inference_mode():
        if precision == "auto":
            precision = _cached_choice(checkpoint, choose)
        convert(precision)
    return precision


def faster_than_float32(layer: nn.Linear) -> list[str]:
    """Return the precisions in which a layer runs faster than in float32, fastest first.

    Timing one layer spares a CPU without bfloat16 minutes of emulating it on the whole network.
    """
    x = torch.ones(1, 192, layer.in_features)
    timers = {name: timeit.Timer(partial(fast_linear(layer, name), x)) for name in PRECISIONS}
    rounds = [{name: timer.timeit(1) for name, timer in timers.items()} for _ in range(10)]

    def handicapped_seconds(name: str) -> float:
        fastest = min(seconds[name] for seconds in rounds)
        return fastest * MIN_GAIN ** PRECISIONS.index(name)

    ranked = sorted(PRECISIONS, key=handicapped_seconds)
    return ranked[: ranked.index("float32")]


def _probe_logits(network: Network, checkpoint: Checkpoint) -> list[Tensor]:
    """Return the logits of two questions about each probe, at the checkpoint's temperature."""
    questions = parse_questions({"route": route_question(PROBE_ROUTES), "complexity": COMPLEXITY})
    requests = [network.prompt_builder.pack(state, questions.values()) for state in PROBES]
    temperature = checkpoint.settings.temperature
    outputs = map(network.run_one, requests)
    return [logits / temperature for output in outputs for logits in output.logits]


def _worst_drift(exact: list[Tensor], fast: list[Tensor]) -> float:
    """Return how far the errors in the fast logits would move a probability in a close call.

    The probes' own probabilities would not do, as one that kev is sure of hides its error.
    """
    errors = [rounded - true for rounded, true in zip(fast, exact, strict=True)]
    widest_gap = torch.stack([error.max() - error.min() for error in errors]).max()
    return float(widest_gap) * MAX_SOFTMAX_SLOPE


def _cached_choice(checkpoint: Checkpoint, choose: Callable[[], str]) -> str:
    """Return what `choose` returns, calling it once for a checkpoint on this kind of machine."""
    machine = f"{torch.__version__} {sorted(torch.cpu.get_capabilities().items())}"
    key = hashlib.sha256(f"{checkpoint.fingerprint} {machine}".encode()).hexdigest()
    file_name = f"precision-{key}"

    # An endpoint may have nowhere to write. It then chooses at every start.
    with contextlib.suppress(OSError):
        if (precision := (cache_folder() / file_name).read_text()) in PRECISIONS:
            return precision
    precision = choose()
    with contextlib.suppress(OSError):
        (cache_folder() / file_name).write_text(precision)
    return precision
