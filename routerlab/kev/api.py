"""The `Kev` that users hold, and the choice of its backend.

Each backend is imported only when it is needed, so that a kev behind a URL loads no torch.
"""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray

from routerlab.encoders.full_install import needs_full_install
from routerlab.errors import RouterlabError
from routerlab.kev.backend import KevBackend
from routerlab.kev.request import Json
from routerlab.kev.training.examples import LabelledRequests, read_examples, split_examples
from routerlab.kev.training.schedule import Schedule

DEFAULT_CHECKPOINT = "jaredpalmer/kev-0.6b"
LEARNING_RATE_FROM_BASE, LEARNING_RATE_FROM_CHECKPOINT = 2e-4, 2e-5


class Kev:
    """A model that answers typed questions about a text. Get one from `Kev.load` or `Kev.train`.

    >>> rl.Kev.load("http://127.0.0.1:8009")
    Kev(http://127.0.0.1:8009/v1/systemone, kev-latest)
    """

    def __init__(self, backend: KevBackend) -> None:
        self._backend = backend

    @staticmethod
    def load(
        name: str | os.PathLike[str] = DEFAULT_CHECKPOINT,
        precision: str = "auto",
        api_key_env: str | None = None,
        timeout: float | None = None,
        *,
        model: str | None = None,
    ) -> "Kev":
        """Load a checkpoint into this process, or point at a server that speaks System One.

        Args:
            name: A folder, a Hub id with an optional `@revision`, a URL, or "starter": a small
                bundled checkpoint on SmolLM2-135M, which is not kev-0.6b.
            precision: "float32" is exact. "auto" takes "bfloat16" or "int8" where it is faster on
                this CPU and agrees with float32 on this checkpoint.
            api_key_env: For a URL, the environment variable that holds its bearer token.
            timeout: For a URL, the seconds to wait for a reply; 30 by default.
            model: For a URL, the model to ask for, if not the provider's latest.

        >>> rl.Kev.load("starter", precision="float32")
        Kev(routerlab's starter on SmolLM2-135M, float32)
        """
        if str(name).lower().startswith(("http://", "https://")):
            from routerlab.kev.remote import RemoteKev

            return Kev(RemoteKev(str(name), api_key_env, timeout, model))
        with _needs_torch():
            from routerlab.kev.model.checkpoint import read_checkpoint
            from routerlab.kev.model.local import LocalKev
        return Kev(LocalKev(read_checkpoint(os.fspath(name)), precision))

    @staticmethod
    def train(
        examples: LabelledRequests,
        folder: str | os.PathLike[str],
        *,
        base: str | os.PathLike[str] | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        development: LabelledRequests | None = None,
        epochs: int = 1,
        batch_size: int = 8,
        learning_rate: float | None = None,
        seed: int = 0,
        **architecture: Any,
    ) -> "Kev":
        """Train a checkpoint into a folder, and return it loaded. Call it again to resume.

        Args:
            examples: Requests, or a JSONL file of them. Each question has a `label` (an option's
                name, a boolean or a level's index) or a `target` (probabilities by those).
            folder: A new folder, or that of an earlier call with the same arguments.
            base: A language model to start from, as a folder or a Hub id.
            checkpoint: A kev to start from instead, named as for `load`.
            development: Examples to fit the temperature on; by default a tenth of `examples`.
            epochs: The number of passes over the examples.
            batch_size: The number of examples in a step.
            learning_rate: By default 2e-4 from a base, and 2e-5 from a checkpoint.
            seed: Fixes the first weights and the order of the examples.
            architecture: With `base` only: `rank` (16), `head_dim` (256) and `option_isolation`
                (False).

        >>> urgent = {"type": "noul", "instructions": "Is it urgent?", "label": True}
        >>> examples = [{"state": "The site is down", "questions": {"urgent": urgent}}]
        >>> rl.Kev.train(examples, "my-kev", checkpoint="starter")
        Kev(my-kev, ...)
        """
        with _needs_torch():
            from routerlab.kev.model.checkpoint import read_checkpoint
            from routerlab.kev.training.new_checkpoint import new_checkpoint
            from routerlab.kev.training.run import TrainingRun

        if (base is None) == (checkpoint is None):
            raise RouterlabError("Give either base, a language model, or checkpoint, a kev.")
        if checkpoint is not None and architecture:
            option = min(architecture)
            raise RouterlabError(f"{option} cannot be set with checkpoint. Leave it out.")
        if learning_rate is None:
            learning_rate = LEARNING_RATE_FROM_BASE if base else LEARNING_RATE_FROM_CHECKPOINT
        schedule = Schedule(epochs, batch_size, learning_rate, seed)

        if development is None:
            to_train, to_calibrate = split_examples(read_examples(examples))
        else:
            to_train, to_calibrate = read_examples(examples), read_examples(development)
        name = os.fspath(base or checkpoint or "")
        start = new_checkpoint(name, **architecture) if base else read_checkpoint(name)
        folder = Path(folder).expanduser().absolute()
        TrainingRun(start, to_train, to_calibrate, schedule).train_into(folder)
        return Kev.load(folder)

    def answer(self, request: Json) -> dict[str, Any]:
        """Answer a System One request. It blocks, and may be called from several threads.

        Args:
            request: A dict with a "state", which is a text or any JSON value, and "questions" by
                id. A question has optional "instructions", and a "type": "choice" with a dict of
                "criteria", "score" with a list of them, or "noul" for yes or no.

        Returns:
            A dict with "answers" by the same ids. An answer holds the "choice" or the "score" with
            its "probabilities" and "confidence", or as "noul" the probability of yes.

        >>> kev = rl.Kev.load("starter", precision="float32")
        >>> topic = {"type": "choice", "criteria": {"code": "Programming", "food": "Cooking"}}
        >>> reply = kev.answer({"state": "Fix my SQL query", "questions": {"topic": topic}})
        >>> reply["answers"]["topic"]["choice"]
        'code'
        """
        return self._backend.answer(request)

    def truncate(self, text: str) -> str:
        """Return the start of a text, cut to the length of state that kev is trained on.

        That is 383 tokens. Behind a URL the tokenizer is unknown, and it is 6,000 characters.

        >>> len(rl.Kev.load("http://127.0.0.1:8009").truncate("word " * 5000))
        6000
        """
        return self._backend.truncate(text)

    @property
    def url(self) -> str | None:
        """The address to which texts are sent, without credentials; None in this process."""
        return self._backend.url

    @property
    def precision(self) -> str | None:
        """The arithmetic in use: "float32", "bfloat16" or "int8"; None behind a URL."""
        return self._backend.precision

    def __deepcopy__(self, memo: object) -> Self:
        return self  # it never changes, and can be gigabytes

    def __repr__(self) -> str:
        return repr(self._backend)


def backend_of(kev: Kev) -> KevBackend:
    """Return a kev's backend, which routers and exports use and users do not see."""
    return kev._backend


def kev_from_stored(values: Json, arrays: Mapping[str, NDArray[Any]]) -> Kev:
    """Return the kev whose backend's `to_stored` gave these values and arrays."""
    if "url" in values:
        from routerlab.kev.remote import RemoteKev

        return Kev(RemoteKev(**values))
    with _needs_torch():
        from routerlab.kev.model.local import LocalKev
    return Kev(LocalKev.from_stored(values, arrays))


def _needs_torch() -> AbstractContextManager[None]:
    return needs_full_install("Running kev in this process", alternative="use a kev at a URL")
