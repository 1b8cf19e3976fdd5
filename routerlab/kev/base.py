"""What a kev is, wherever it runs."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from routerlab.errors import RouterlabError
from routerlab.kev.request import Json
from routerlab.kev.training.examples import Labelled, read_examples, set_aside

DEFAULT_CHECKPOINT = "jaredpalmer/kev-0.6b"
MAX_CHARACTERS = 6000  # of a state, before any tokens are counted


class Kev(ABC):
    """A decision model, in this process or behind a URL. Get one with `Kev.load`.

    >>> kev = Kev.load("starter")
    >>> question = {"type": "choice", "criteria": {"code": "Programming", "food": "Cooking"}}
    >>> reply = kev.answer({"state": "Fix my SQL query", "questions": {"topic": question}})
    >>> reply["answers"]["topic"]["choice"]
    'code'
    """

    url: str | None = None  # where text is sent, without credentials; None in this process

    @staticmethod
    def load(
        name: str | os.PathLike[str] = DEFAULT_CHECKPOINT,
        precision: str = "auto",
        api_key_env: str | None = None,
        timeout: float | None = None,
        *,
        model: str | None = None,
    ) -> "Kev":
        """Load a checkpoint, or connect to a System One server.

        Args:
            name: A folder, a Hub id with an optional `@revision`, a URL, or "starter": a small
                bundled checkpoint on SmolLM2-135M, which is not kev-0.6b.
            precision: "float32" is exact. "auto" takes "bfloat16" or "int8" where it is faster on
                this CPU and agrees with float32 on this checkpoint.
            api_key_env: For a URL, the environment variable that holds its bearer token.
            timeout: For a URL, the seconds to wait.
            model: For a URL, the model to ask for, if not the provider's latest.
        """
        if str(name).lower().startswith(("http://", "https://")):
            from routerlab.kev.remote import RemoteKev

            return RemoteKev(str(name), api_key_env, timeout, model)
        from routerlab.kev.model.checkpoint import read_checkpoint
        from routerlab.kev.model.local import LocalKev

        return LocalKev(read_checkpoint(os.fspath(name)), precision)

    @staticmethod
    def train(
        examples: Labelled,
        folder: str | os.PathLike[str],
        *,
        base: str | os.PathLike[str] | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        development: Labelled | None = None,
        epochs: int = 1,
        batch_size: int = 8,
        learning_rate: float | None = None,
        seed: int = 0,
        **shape: Any,
    ) -> "Kev":
        """Train a checkpoint into a folder, and load it. Call it again to resume.

        Args:
            examples: Requests, or a JSONL file of them. Each question has a `label` (an option's
                name, a boolean or a level's index) or a `target` (probabilities by those).
            base: A language model to start from. With it, `shape` may set `rank` (16), `head_dim`
                (256) and `option_isolation` (False).
            checkpoint: A kev to start from instead.
            development: Examples to fit the temperature on; by default a tenth of `examples`.
            learning_rate: By default 2e-4 from a base, and 2e-5 from a checkpoint.
        """
        from routerlab.kev.model.checkpoint import read_checkpoint
        from routerlab.kev.training.fresh import fresh_checkpoint
        from routerlab.kev.training.learner import Schedule
        from routerlab.kev.training.trainer import Training

        if (base is None) == (checkpoint is None):
            raise RouterlabError("Give either base, a language model, or checkpoint, a kev.")
        if checkpoint is not None and shape:
            raise RouterlabError(f"{min(shape)} cannot be set with checkpoint. Leave it out.")
        rate = learning_rate if learning_rate is not None else 2e-4 if base else 2e-5
        schedule, given = Schedule(epochs, batch_size, rate, seed), read_examples(examples)
        parts = set_aside(given) if development is None else (given, read_examples(development))
        name = os.fspath(base or checkpoint or "")
        start = fresh_checkpoint(name, **shape) if base else read_checkpoint(name)
        Training(start, *parts, schedule).run(trained := Path(folder).expanduser().absolute())
        return Kev.load(trained)

    @abstractmethod
    def answer(self, request: Json) -> dict[str, Any]:
        """Answer a System One request. It blocks, and may be called from several threads."""

    @abstractmethod
    def truncate(self, text: str) -> str:
        """As much of the start of a text as the budget for a state holds."""

    # The rest is for routers and the export.

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Identifies the weights and the precision."""

    @abstractmethod
    def measure(self, states: Sequence[str], questions: Json) -> Iterable[NDArray[np.float32]]:
        """For each state, every option's probability, then hidden states if kev is local."""

    @abstractmethod
    def saved(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """JSON values and arrays, without secrets, from which `restore` makes this kev again."""

    @staticmethod
    def restore(values: Json, arrays: Mapping[str, NDArray[Any]]) -> "Kev":
        if "url" in values:
            from routerlab.kev.remote import RemoteKev

            return RemoteKev(**values)
        from routerlab.kev.model.checkpoint import Checkpoint
        from routerlab.kev.model.local import LocalKev

        return LocalKev(Checkpoint.restore(values, arrays), values["precision"])

    def __deepcopy__(self, memo: object) -> Self:
        return self  # it never changes, and can be gigabytes
