"""What a kev must do, whether it runs in this process or behind a URL."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from routerlab.kev.request import Json

MAX_STATE_CHARACTERS = 6000  # `truncate` keeps no more, however few tokens they make

StoredKev: TypeAlias = tuple[dict[str, Any], dict[str, NDArray[Any]]]  # JSON values, and arrays


class KevBackend(ABC):
    """The part of a `Kev` that does the work. Its methods may be called from several threads."""

    url: str | None = None  # where text is sent, without credentials; None in this process
    precision: str | None = None  # the arithmetic in use; None behind a URL

    @abstractmethod
    def answer(self, request: Json) -> dict[str, Any]:
        """Return the reply to a System One request, or raise a `RouterlabError`."""

    @abstractmethod
    def truncate(self, text: str) -> str:
        """Return the start of a text, cut to the length of state that kev is trained on."""

    @abstractmethod
    def outputs(self, states: Sequence[str], questions: Json) -> Iterator[NDArray[np.float32]]:
        """Ask the same questions about each state, and yield one vector for each state, in order.

        A vector must start with the probability of every option of every question, in the order
        in which they were given. Hidden states may follow.
        """

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Return a text that changes whenever the outputs would. Cache keys are made from it."""

    @abstractmethod
    def to_stored(self) -> StoredKev:
        """Return what an export needs to open this kev again. It must hold no secret."""
