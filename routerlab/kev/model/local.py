"""The backend that runs kev in this process."""

import functools
import json
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from routerlab.errors import RouterlabError
from routerlab.kev.backend import KevBackend, StoredKev
from routerlab.kev.model.checkpoint import Checkpoint, read_checkpoint
from routerlab.kev.model.network import Network, NetworkOutput
from routerlab.kev.model.precision import PRECISIONS, speed_up
from routerlab.kev.model.prompt import PackedRequest, batch_by_length
from routerlab.kev.request import DEFAULT_MODEL, Json, parse_questions, parse_request

STATES_AT_ONCE = 32


class LocalKev(KevBackend):
    """A checkpoint merged into its base, ready for inference."""

    def __init__(self, checkpoint: Checkpoint, precision: str) -> None:
        if precision not in ("auto", *PRECISIONS):
            raise RouterlabError(f"precision is {precision!r}. Give auto, {', '.join(PRECISIONS)}.")
        self.checkpoint, self.requested_precision = checkpoint, precision
        self._network = Network(checkpoint)
        self._network.merge_adapter()
        gpu = torch.accelerator.current_accelerator(check_available=True)
        if gpu and precision in ("auto", "float32"):  # the lower precisions are made for a CPU
            self._network.to(gpu)
            self.precision = "float32"
        else:
            self.precision = speed_up(self._network, checkpoint, precision)
        self.prompt_builder = self._network.prompt_builder
        self._lock = threading.Lock()  # one pass already uses every core

    def answer(self, request: Json) -> dict[str, Any]:
        state, questions = parse_request(request)
        packed = self.prompt_builder.pack(state, questions.values())
        started = time.perf_counter()
        (output,) = self._run([packed])
        answers = {
            name: questions[name].answer(probabilities.tolist())
            for name, probabilities in zip(questions, self._probabilities(output), strict=True)
        }
        return {
            "model": request.get("model", DEFAULT_MODEL),
            "answers": answers,
            "usage": {
                "input_tokens": len(packed),
                "output_tokens": self.prompt_builder.count_tokens(json.dumps(answers)),
            },
            "latency_ms": round((time.perf_counter() - started) * 1000, 1),
        }

    def truncate(self, text: str) -> str:
        return self.prompt_builder.truncate(text)

    def outputs(self, states: Sequence[str], questions: Json) -> Iterator[NDArray[np.float32]]:
        parsed = parse_questions(questions).values()
        for start in range(0, len(states), STATES_AT_ONCE):
            chunk = states[start : start + STATES_AT_ONCE]
            for output in self._run([self.prompt_builder.pack(state, parsed) for state in chunk]):
                yield torch.cat([*self._probabilities(output), output.hidden]).cpu().numpy()

    @property
    def fingerprint(self) -> str:
        return f"{self.checkpoint.fingerprint} {self.precision}"

    def to_stored(self) -> StoredKev:
        values, arrays = self.checkpoint.to_stored()
        # "auto" is stored as such, as the serving machine may have another CPU.
        return values | {"precision": self.requested_precision}, arrays

    @classmethod
    def from_stored(cls, values: Json, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(Checkpoint.from_stored(values, arrays), values["precision"])

    def _run(self, requests: Sequence[PackedRequest]) -> list[NetworkOutput]:
        """Return the network's output for each request, in order."""
        network = self._network
        # A lower precision would magnify what padding changes, and so make a text's answer depend
        # on the other texts in its batch.
        can_batch = self.precision == "float32" and all(map(network.fits_one_pass, requests))
        with self._lock, torch.inference_mode():
            if not can_batch:
                return [network.run_one(request) for request in requests]
            outputs: dict[int, NetworkOutput] = {}
            for batch in batch_by_length(requests):
                outputs.update(zip(batch, network([requests[i] for i in batch]), strict=True))
            return [outputs[i] for i in range(len(requests))]

    def _probabilities(self, output: NetworkOutput) -> list[torch.Tensor]:
        """Return, for each question, the probabilities of its options."""
        if not all(logits.isfinite().all() for logits in output.logits):
            raise RouterlabError(f"{self!r} computes NaN: its weights are damaged. Replace them.")
        temperature = self.checkpoint.settings.temperature
        return [(logits / temperature).softmax(0) for logits in output.logits]

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker is sent the checkpoint's name where it has one, and otherwise its weights.
        if source := self.checkpoint.source:
            return _reopen, (source, self.requested_precision, self.checkpoint.fingerprint)
        return LocalKev.from_stored, self.to_stored()

    def __repr__(self) -> str:
        return f"Kev({self.checkpoint.title}, {self.precision})"


@functools.lru_cache(maxsize=1)  # a worker that is sent the same kev many times loads it once
def _reopen(source: str, precision: str, fingerprint: str) -> LocalKev:
    checkpoint = read_checkpoint(source)
    if checkpoint.fingerprint != fingerprint:
        raise RouterlabError(f"{source} has changed since it was loaded. Load it again.")
    return LocalKev(checkpoint, precision)
