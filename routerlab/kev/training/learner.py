"""Fitting the adapter, the head and the temperature."""

import contextlib
import math
import random
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from routerlab.errors import RouterlabError
from routerlab.kev.model.checkpoint import Checkpoint
from routerlab.kev.model.linear import cpu_has_bfloat16
from routerlab.kev.model.network import MAX_PACKED_TOKENS, Network
from routerlab.kev.model.prompt import STATE_BUDGET, Packed, by_length
from routerlab.kev.training.examples import Example
from routerlab.kev.training.fresh import check_counts, prepare_delimiters
from routerlab.progress import progress

SAVE_EVERY_S = 30.0
WARM_UP = 0.1
TEMPERATURES = [0.25 * 16 ** (i / 120) for i in range(121)]
MIN_FOR_TEMPERATURE = 10  # answers; on fewer, one lucky answer would make kev overconfident


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    seed: int

    def __post_init__(self) -> None:
        check_counts(epochs=self.epochs, batch_size=self.batch_size)
        if not (isinstance(self.learning_rate, float) and 0 < self.learning_rate < 1):
            raise RouterlabError(f"learning_rate is {self.learning_rate!r}. Try 2e-4.")

    def batches(self, examples: Sequence[Example]) -> Iterator[list[Example]]:
        chance = random.Random(self.seed)
        for _ in range(self.epochs):
            epoch = [example.shuffled(chance) for example in chance.sample(examples, len(examples))]
            for start in range(0, len(epoch), self.batch_size):
                yield epoch[start : start + self.batch_size]


class Learner:
    """A network on the best device there is, with its optimiser."""

    def __init__(self, start: Checkpoint, seed: int) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.network = Network(start)
        prepare_delimiters(self.network, start)
        device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        self._device, self._halved = device, _has_bfloat16(device)
        for layer in self.network.modules():
            if self._halved and isinstance(layer, nn.Linear) and not layer.weight.requires_grad:
                layer.bfloat16()  # or autocast would convert it on every pass
        self.network.to(device)
        self._weights = [weight for weight in self.network.parameters() if weight.requires_grad]
        self._optimiser = torch.optim.AdamW(self._weights, weight_decay=0.01, fused=True)

    def usable(self, examples: list[Example]) -> list[Example]:
        def fits(example: Example) -> bool:
            with contextlib.suppress(RouterlabError):
                packed = self._pack(example)
                return len(packed.state) <= STATE_BUDGET and len(packed) <= MAX_PACKED_TOKENS
            return False

        kept = list(filter(fits, examples))
        if len(kept) < len(examples):
            warnings.warn(
                f"{len(examples) - len(kept)} of {len(examples)} examples are left out: a state "
                f"may have {STATE_BUDGET} tokens, and a request {MAX_PACKED_TOKENS}. "
                "kev.truncate(text) cuts a state to fit.",
                stacklevel=2,
            )
        return kept

    def fit(self, examples: list[Example], schedule: Schedule, saved: Path) -> list[float]:
        """Each step's loss. Progress is kept in the file `saved`."""
        losses = self._resume(saved) if saved.exists() else []
        steps = schedule.epochs * math.ceil(len(examples) / schedule.batch_size)
        batches, saved_at = schedule.batches(examples), time.monotonic()
        for _ in losses:
            next(batches)
        for batch in progress(batches, "Training kev", steps - len(losses)):
            rate = schedule.learning_rate * _one_cycle((len(losses) + 0.5) / steps)
            losses.append(self._step(batch, rate))
            if time.monotonic() - saved_at >= SAVE_EVERY_S:
                self._save(saved, losses)
                saved_at = time.monotonic()
        return losses

    def calibrate(self, examples: list[Example]) -> dict[str, Any]:
        """The temperature that makes these examples likeliest, and the loss and accuracy there."""
        with torch.no_grad():
            pairs = [pair for batch in self._forward(examples) for own in batch for pair in own]
        if len(pairs) < MIN_FOR_TEMPERATURE:
            return {"temperature": 1.0}
        temperatures = torch.tensor(TEMPERATURES, device=self._device)[:, None]
        losses = torch.stack([_loss(logits / temperatures, target) for logits, target in pairs])
        loss, best = losses.mean(dim=0).min(dim=0)
        right = sum(bool(target[logits.argmax()] == target.max()) for logits, target in pairs)
        return {
            "temperature": TEMPERATURES[int(best)],
            "development_loss": float(loss),
            "development_accuracy": right / len(pairs),
        }

    def _step(self, examples: list[Example], rate: float) -> float:
        total = 0.0
        for batch in self._forward(examples):
            means = [torch.stack([_loss(*pair) for pair in own]).mean() for own in batch]
            loss = torch.stack(means).sum() / len(examples)
            loss.backward()
            total += loss.item()
        if not nn.utils.clip_grad_norm_(self._weights, 1.0, foreach=True).isfinite():
            raise RouterlabError("Training diverged. Lower the learning_rate.")
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.step()
        self._optimiser.zero_grad()
        return round(total, 4)

    def _forward(self, examples: list[Example]) -> Iterator[list[list[tuple[Tensor, Tensor]]]]:
        """Logits and targets, by batch of like lengths, by example and by question."""
        packed = [self._pack(example) for example in examples]
        for batch in by_length(packed):
            halved = torch.autocast(self._device.type, torch.bfloat16, enabled=self._halved)
            # On a CPU the fused attention's backward pass is slower than the plain one's.
            plain = self._device.type == "cpu"
            with halved, sdpa_kernel(SDPBackend.MATH) if plain else contextlib.nullcontext():
                readings = self.network([packed[i] for i in batch])
            yield [
                [
                    (logits, logits.new_tensor([target[key] for key in question.options]))
                    for logits, question, target in zip(
                        r.logits, e.questions, e.targets, strict=True
                    )
                ]
                for r, e in zip(readings, [examples[i] for i in batch], strict=True)
            ]

    def _pack(self, example: Example) -> Packed:
        return self.network.prompter.pack(example.state, example.questions)

    def _save(self, file: Path, losses: list[float]) -> None:
        state = {"weights": self._weights, "optimiser": self._optimiser.state_dict()}
        torch.save(state | {"losses": losses}, draft := file.with_suffix(".draft"))
        draft.replace(file)

    def _resume(self, file: Path) -> list[float]:
        state = torch.load(file, map_location=self._device, weights_only=True)
        for weight, stored in zip(self._weights, state["weights"], strict=True):
            weight.data.copy_(stored.data)
        self._optimiser.load_state_dict(state["optimiser"])
        return list(state["losses"])


def _loss(logits: Tensor, target: Tensor) -> Tensor:
    return -(logits.log_softmax(dim=-1) * target).sum(dim=-1)


def _one_cycle(done: float) -> float:
    if done < WARM_UP:
        return done / WARM_UP
    return (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and cpu_has_bfloat16()
