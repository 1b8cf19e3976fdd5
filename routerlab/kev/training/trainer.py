"""Fitting the adapter, the head and the temperature."""

import contextlib
import itertools
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from routerlab.errors import RouterlabError
from routerlab.kev.model.checkpoint import Checkpoint
from routerlab.kev.model.linear import cpu_has_bfloat16
from routerlab.kev.model.network import MAX_PACKED_TOKENS, Network, NetworkOutput
from routerlab.kev.model.prompt import TRAINED_STATE_TOKENS, PackedRequest, batch_by_length
from routerlab.kev.training.examples import Example
from routerlab.kev.training.new_checkpoint import prepare_delimiters
from routerlab.kev.training.schedule import Schedule
from routerlab.progress import progress

SAVE_EVERY_S = 30.0
WARM_UP_SHARE = 0.1
TICKS_PER_STEP = 10
TEMPERATURES = [0.25 * 16 ** (i / 120) for i in range(121)]  # from 0.25 to 4, in equal ratios
MIN_ANSWERS_FOR_TEMPERATURE = 10  # on fewer, one lucky answer would make kev overconfident


class TrainingAnswer(NamedTuple):
    """The network's logits for one question, and the right probabilities, in the same order."""

    logits: Tensor
    target: Tensor

    def loss(self, temperature: Tensor | None = None) -> Tensor:
        """Return the cross-entropy. A column of temperatures gives one loss for each."""
        logits = self.logits if temperature is None else self.logits / temperature
        return -(logits.log_softmax(dim=-1) * self.target).sum(dim=-1)

    def is_right(self) -> bool:
        return bool(self.target[self.logits.argmax()] == self.target.max())


class Trainer:
    """A network with its optimiser, on a GPU if there is one."""

    def __init__(self, start: Checkpoint, seed: int) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.network = Network(start)
        prepare_delimiters(self.network, start)
        device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        self._device, self._uses_bfloat16 = device, _has_bfloat16(device)
        for layer in self.network.modules():
            is_frozen = isinstance(layer, nn.Linear) and not layer.weight.requires_grad
            if is_frozen and self._uses_bfloat16:
                layer.bfloat16()  # or autocast would convert it on every pass
        self.network.to(device)
        self._weights = [weight for weight in self.network.parameters() if weight.requires_grad]
        self._optimiser = torch.optim.AdamW(self._weights, weight_decay=0.01, fused=True)

    def drop_too_long(self, examples: list[Example]) -> list[Example]:
        """Return the examples that are short enough to train on, and warn of the others."""
        kept = [example for example in examples if self._is_short_enough(example)]
        if len(kept) < len(examples):
            warnings.warn(
                f"{len(examples) - len(kept)} of {len(examples)} examples are left out: a state "
                f"may have {TRAINED_STATE_TOKENS} tokens, and a request {MAX_PACKED_TOKENS}. "
                "kev.truncate(text) cuts a state to fit.",
                stacklevel=2,
            )
        return kept

    def fit(self, examples: list[Example], schedule: Schedule, progress_file: Path) -> list[float]:
        """Train, and return the loss of each step. It resumes from and saves to `progress_file`."""
        losses = self._resume(progress_file) if progress_file.exists() else []
        steps = schedule.step_count(examples)
        rate_factor = _warm_up_then_cosine(self._optimiser, steps)
        remaining = itertools.islice(schedule.batches(examples), len(losses), None)
        saved_at = time.monotonic()
        for batch in progress(remaining, "Training kev", steps - len(losses)):
            rate = schedule.learning_rate * rate_factor(len(losses))
            losses.append(self._step(batch, rate))
            if time.monotonic() - saved_at >= SAVE_EVERY_S:
                self._save(progress_file, losses)
                saved_at = time.monotonic()
        return losses

    def fit_temperature(self, examples: list[Example]) -> dict[str, Any]:
        """Return the temperature that makes these examples likeliest, with loss and accuracy."""
        with torch.no_grad():
            by_example = itertools.chain.from_iterable(self._forward(examples))
            answers = list(itertools.chain.from_iterable(by_example))
        if len(answers) < MIN_ANSWERS_FOR_TEMPERATURE:
            return {"temperature": 1.0}
        temperatures = torch.tensor(TEMPERATURES, device=self._device)[:, None]
        losses = torch.stack([answer.loss(temperatures) for answer in answers])
        loss, best = losses.mean(dim=0).min(dim=0)
        return {
            "temperature": TEMPERATURES[int(best)],
            "development_loss": float(loss),
            "development_accuracy": sum(answer.is_right() for answer in answers) / len(answers),
        }

    def _step(self, examples: list[Example], rate: float) -> float:
        """Update the weights once, and return the mean loss of the examples."""
        total = 0.0
        for batch in self._forward(examples):
            example_losses = [
                torch.stack([answer.loss() for answer in answers]).mean() for answers in batch
            ]
            loss = torch.stack(example_losses).sum() / len(examples)
            loss.backward()
            total += loss.item()
        gradient_norm = nn.utils.clip_grad_norm_(self._weights, 1.0, foreach=True)
        if not gradient_norm.isfinite():
            raise RouterlabError("Training diverged. Lower the learning_rate.")
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.step()
        self._optimiser.zero_grad()
        return round(total, 4)

    def _forward(self, examples: list[Example]) -> Iterator[list[list[TrainingAnswer]]]:
        """Run the examples in batches of similar length. For each, yield its examples' answers."""
        packed = [self._pack(example) for example in examples]
        # On a CPU the fused attention's backward pass is slower than the plain one's.
        on_cpu = self._device.type == "cpu"
        for batch in batch_by_length(packed):
            with (
                torch.autocast(self._device.type, torch.bfloat16, enabled=self._uses_bfloat16),
                sdpa_kernel(SDPBackend.MATH) if on_cpu else contextlib.nullcontext(),
            ):
                outputs = self.network([packed[i] for i in batch])
            yield [_answers(examples[i], output) for i, output in zip(batch, outputs, strict=True)]

    def _is_short_enough(self, example: Example) -> bool:
        try:
            packed = self._pack(example)
        except RouterlabError:  # it is too long even to be read
            return False
        return len(packed.state) <= TRAINED_STATE_TOKENS and len(packed) <= MAX_PACKED_TOKENS

    def _pack(self, example: Example) -> PackedRequest:
        return self.network.prompt_builder.pack(example.state, example.questions)

    def _save(self, file: Path, losses: list[float]) -> None:
        state = {"weights": self._weights, "optimiser": self._optimiser.state_dict()}
        draft = file.with_suffix(".draft")
        torch.save(state | {"losses": losses}, draft)
        draft.replace(file)

    def _resume(self, file: Path) -> list[float]:
        """Load the weights and the optimiser that `_save` wrote, and return the losses so far."""
        state = torch.load(file, map_location=self._device, weights_only=True)
        with torch.no_grad():
            for weight, stored in zip(self._weights, state["weights"], strict=True):
                weight.copy_(stored)
        self._optimiser.load_state_dict(state["optimiser"])
        return list(state["losses"])


def _answers(example: Example, output: NetworkOutput) -> list[TrainingAnswer]:
    by_question = zip(output.logits, example.questions, example.targets, strict=True)
    return [
        TrainingAnswer(logits, logits.new_tensor([target[key] for key in question.options]))
        for logits, question, target in by_question
    ]


def _warm_up_then_cosine(optimiser: torch.optim.Optimizer, steps: int) -> Callable[[int], float]:
    """Return the function from a step's number to its share of the full learning rate.

    A training may have very few steps. So the schedule counts in ticks, which lets the warm-up be
    shorter than a step, and it is read at the middle of each step, so that no rate is zero.
    """
    ticks = steps * TICKS_PER_STEP
    warm_up_ticks = round(WARM_UP_SHARE * ticks)
    scheduler = transformers.get_cosine_schedule_with_warmup(optimiser, warm_up_ticks, ticks)
    (factor_at_tick,) = scheduler.lr_lambdas
    return lambda step: factor_at_tick(step * TICKS_PER_STEP + TICKS_PER_STEP // 2)


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and cpu_has_bfloat16()
