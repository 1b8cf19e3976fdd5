"""Checks of what users pass to a router or a study."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real

import numpy as np

from routerlab.errors import RouterlabError
from routerlab.text import Prompt


def check_amount(name: str, amount: object) -> float:
    """Return the argument `name` as a float, or raise unless it is finite and not negative."""
    if not isinstance(amount, Real) or not 0 <= float(amount) < math.inf:
        raise RouterlabError(f"{name} is {amount!r}. Give a finite number, 0 or more.")
    return float(amount)


def check_experiment(experiment: object) -> None:
    """Raise unless this is an `Experiment`."""
    from routerlab.experiment import Experiment  # the endpoint has no pandas

    if not isinstance(experiment, Experiment):
        kind, remedy = type(experiment).__name__, "Load the results first, with rl.load_experiment"
        if kind in ("Traffic", "Plan"):
            remedy = "Try other models on the requests first, with rl.collect"
        raise RouterlabError(f"This takes an Experiment, not a {kind}. {remedy}(...).")


def check_prompt(prompt: Prompt) -> Prompt:
    """Return a prompt, or raise unless it is a text or a list of chat messages."""
    is_chat = isinstance(prompt, list | tuple) and all(isinstance(m, Mapping) for m in prompt)
    if isinstance(prompt, str) or is_chat:
        return prompt
    raise RouterlabError(
        f"A {type(prompt).__name__} like this cannot be routed. Give a text or a list of chat "
        "messages; for several texts, call .predict(texts)."
    )


def list_prompts(texts: Iterable[Prompt]) -> list[Prompt]:
    """Return several prompts as a list, or raise if this is one prompt or a whole table."""
    if isinstance(texts, str | Mapping) or hasattr(texts, "columns") or not np.iterable(texts):
        raise RouterlabError(
            "This takes a list of texts, or one column of them. For one text, call .route(text)."
        )
    return list(texts)
