"""kev in this process."""

import functools
import json
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from routerlab.errors import RouterlabError
from routerlab.kev.base import Kev
from routerlab.kev.model.checkpoint import Checkpoint, read_checkpoint
from routerlab.kev.model.network import Network, Reading
from routerlab.kev.model.precision import PRECISIONS, speed_up
from routerlab.kev.model.prompt import Packed, by_length
from routerlab.kev.request import DEFAULT_MODEL, Json, parse

STATES_AT_ONCE = 32


class LocalKev(Kev):
    def __init__(self, checkpoint: Checkpoint, precision: str) -> None:
        if precision not in ("auto", *PRECISIONS):
            raise RouterlabError(f"precision is {precision!r}. Give auto, {', '.join(PRECISIONS)}.")
        self.checkpoint, self.asked_precision = checkpoint, precision
        self._network = Network(checkpoint)
        self._network.merge()
        gpu = torch.accelerator.current_accelerator(check_available=True)
        if gpu and precision in ("auto", "float32"):  # the coarser paths are made for a CPU
            self._network.to(gpu)
            self.precision = "float32"
        else:
            self.precision = speed_up(self._network, checkpoint, precision)
        self.prompter = self._network.prompter
        self._lock = threading.Lock()  # one pass already uses every core

    def answer(self, request: Json) -> dict[str, Any]:
        state, questions = parse(request)
        packed = self.prompter.pack(state, questions.values())
        started = time.perf_counter()
        shares = self._probabilities(self._read([packed])[0])
        asked = zip(questions.items(), shares, strict=True)
        answers = {name: question.answer(p.tolist()) for (name, question), p in asked}
        return {
            "model": request.get("model", DEFAULT_MODEL),
            "answers": answers,
            "usage": {
                "input_tokens": len(packed),
                "output_tokens": len(self.prompter.raw_tokens(json.dumps(answers))),
            },
            "latency_ms": round((time.perf_counter() - started) * 1000, 1),
        }

    def truncate(self, text: str) -> str:
        return self.prompter.truncate(text)

    @property
    def fingerprint(self) -> str:
        return f"{self.checkpoint.fingerprint} {self.precision}"

    def measure(self, states: Sequence[str], questions: Json) -> Iterator[NDArray[np.float32]]:
        asked = parse({"state": "", "questions": questions})[1].values()
        for start in range(0, len(states), STATES_AT_ONCE):
            some = states[start : start + STATES_AT_ONCE]
            for reading in self._read([self.prompter.pack(state, asked) for state in some]):
                yield torch.cat([*self._probabilities(reading), reading.hidden]).cpu().numpy()

    def _read(self, requests: Sequence[Packed]) -> list[Reading]:
        network = self._network
        with self._lock, torch.inference_mode():
            # Coarser arithmetic would magnify what padding changes, and so make a text's answer
            # depend on its company.
            if self.precision != "float32" or not all(map(network.packs, requests)):
                return [network.read(packed) for packed in requests]
            readings: dict[int, Reading] = {}
            for batch in by_length(requests):
                readings.update(zip(batch, network([requests[i] for i in batch]), strict=True))
            return [readings[i] for i in range(len(requests))]

    def _probabilities(self, reading: Reading) -> list[torch.Tensor]:
        if not all(logits.isfinite().all() for logits in reading.logits):
            raise RouterlabError(f"{self!r} computes NaN: its weights are damaged. Replace them.")
        return [(x / self.checkpoint.settings.temperature).softmax(0) for x in reading.logits]

    def saved(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        values, arrays = self.checkpoint.saved()
        # As asked and not as chosen: the serving machine may have another CPU.
        return values | {"precision": self.asked_precision}, arrays

    def __reduce__(self) -> tuple[Any, ...]:
        if source := self.checkpoint.source:
            return _reopen, (source, self.asked_precision, self.checkpoint.fingerprint)
        return Kev.restore, self.saved()

    def __repr__(self) -> str:
        return f"Kev({self.checkpoint.title}, {self.precision})"


@functools.lru_cache(maxsize=1)
def _reopen(source: str, precision: str, fingerprint: str) -> LocalKev:
    """A worker that is sent the same kev many times loads it once."""
    checkpoint = read_checkpoint(source)
    if checkpoint.fingerprint != fingerprint:
        raise RouterlabError(f"{source} has changed since it was loaded. Load it again.")
    return LocalKev(checkpoint, precision)
