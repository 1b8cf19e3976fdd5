"""The judge that users hold: a rubric, and the models that apply it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from routerlab.errors import RouterlabError

USUAL_RUBRIC = (
    "A good reply is correct, does all that the conversation asks, and keeps to the format that it "
    "asks for."
)


@dataclass(frozen=True)
class Judge:
    """Scores replies by asking a model, or a panel of models. It never learns who wrote a reply.

    On traffic it compares each reply with the logged one, in both orders. A worse reply scores 0, a
    tie 0.5 and a better one 1. On other inputs it rates each reply from 1 to 5, which becomes 0 to
    1. A reply on which no judge can be understood is unrated.

    Args:
        rubric: What makes a reply good, in your words. Left out, it is being correct and doing what
            was asked.
        models: The judges, given like the `models` of `collect`.

    Here `url` is the base URL of a provider, such as "http://localhost:11434/v1".

    >>> judge = rl.Judge("Is the sum right?", {"judge": {"target": url, "price": (3, 15)}})
    >>> models = {name: {"target": url, "price": (1, 2)} for name in ("small", "large")}
    >>> inputs = [f"What is {n} plus 10?" for n in range(10)]
    >>> rl.collect(inputs, models, score=judge).summary()["score"].to_dict()
    {'large': 1.0, 'small': 0.5}
    """

    rubric: str = USUAL_RUBRIC
    models: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (isinstance(self.models, Mapping) and self.models):
            raise RouterlabError("A judge needs models by name: Judge(models={'name': URL}).")
        if not (isinstance(self.rubric, str) and self.rubric.strip()):
            raise RouterlabError("A judge's rubric is a text. Write one, or leave it out.")
