"""Reading a request in System One, kev's API, and writing its answers.

The order of a request's keys changes what kev reads, so keys are never sorted.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from routerlab.errors import RouterlabError

Json: TypeAlias = Mapping[str, Any]

DEFAULT_MODEL = "kev-latest"
MAX_OPTIONS = 255
MAX_DEPTH = 32
DECIMALS = 4


@dataclass(frozen=True)
class Question:
    """One question of a request, as the texts that the model reads."""

    type: str  # "choice", "score", or "noul", which is System One's name for yes or no
    instructions: str
    options: Mapping[str, str]  # from each option's key in the answer to its text

    def answer(self, probabilities: Sequence[float]) -> dict[str, Any]:
        """Return the answer in System One's form, given the probability of each option."""
        if self.type == "noul":
            return {"type": "noul", "noul": round(probabilities[1], DECIMALS)}
        rounded = [round(probability, DECIMALS) for probability in probabilities]
        by_option = dict(zip(self.options, rounded, strict=True))
        if self.type == "choice":
            return {
                "type": "choice",
                "choice": list(self.options)[_likeliest(probabilities)],
                "confidence": choice_confidence(probabilities),
                "probabilities": by_option,
            }
        mean_level = sum(level * probability for level, probability in enumerate(probabilities))
        return {
            "type": "score",
            "score": round(mean_level, DECIMALS),
            "legend": dict(self.options),
            "probabilities": by_option,
            "confidence": _score_confidence(probabilities),
        }


def choice_confidence(probabilities: Sequence[float]) -> float:
    """Return how far the likeliest option is above chance, from 0 to 1."""
    if len(probabilities) == 1:
        return 1.0
    chance = 1 / len(probabilities)
    highest = max(probabilities) / sum(probabilities)
    return round((highest - chance) / (1 - chance), DECIMALS)


def _score_confidence(probabilities: Sequence[float]) -> float:
    """Return 1 if one level is certain, falling to 0 as the levels become equally likely."""
    count, likeliest = len(probabilities), _likeliest(probabilities)
    if count == 1:
        return 1.0
    distances = [p * abs(level - likeliest) for level, p in enumerate(probabilities)]
    spread = sum(distances) / sum(probabilities)
    middle = (count - 1) / 2
    even_spread = sum(abs(level - middle) for level in range(count)) / count
    return round(max(0.0, 1 - spread / even_spread), DECIMALS)


def _likeliest(probabilities: Sequence[float]) -> int:
    return probabilities.index(max(probabilities))


def parse_request(request: Json) -> tuple[str, dict[str, Question]]:
    """Return a request's state as text, and its questions by id."""
    if not isinstance(request, Mapping) or "state" not in request:
        raise RouterlabError('A kev request is a dict with "state" and "questions". Give both.')
    return flatten(request["state"]), parse_questions(request.get("questions"))


def parse_questions(questions: object) -> dict[str, Question]:
    """Return the questions under a request's "questions" key, by id."""
    if not isinstance(questions, Mapping) or not questions:
        raise RouterlabError('Give "questions" as a dict from an id to a question, at least one.')
    return {name: _parse_question(name, question) for name, question in questions.items()}


def _parse_question(name: str, question: object) -> Question:
    fields = question if isinstance(question, Mapping) else {}
    match fields.get("type"), fields.get("criteria"):
        case "noul", None:
            options = {"false": "no", "true": "yes"}
        case "noul", Mapping() as criteria:
            options = {
                "false": _option_text("no", criteria.get("false")),
                "true": _option_text("yes", criteria.get("true")),
            }
        case "choice", Mapping() as criteria:
            options = {str(key): _option_text(str(key), text) for key, text in criteria.items()}
        case "score", list() | tuple() as levels:
            options = {str(level): flatten(text) for level, text in enumerate(levels)}
        case _:
            raise RouterlabError(
                f'The question {name!r} needs a "type" with "criteria" to match: "choice" with a '
                'dict, "score" with a list, or "noul" with none or a dict.'
            )
    if not 1 <= len(options) <= MAX_OPTIONS:
        raise RouterlabError(
            f"The question {name!r} has {len(options)} options. Give 1 to {MAX_OPTIONS}."
        )
    return Question(fields["type"], flatten(fields.get("instructions")), options)


def _option_text(name: str, description: object) -> str:
    return name if description is None or description == "" else f"{name}: {flatten(description)}"


def flatten(value: object, depth: int = 0) -> str:
    """Return any JSON value as the indented text that kev reads."""
    if depth > MAX_DEPTH:
        raise RouterlabError(f"The request is nested over {MAX_DEPTH} levels deep. Flatten it.")
    indent = "  " * depth
    if isinstance(value, Mapping):
        return "\n".join(
            f"{indent}{key}:\n{flatten(item, depth + 1)}"
            if isinstance(item, Mapping | list | tuple)
            else f"{indent}{key}: {flatten(item)}"
            for key, item in value.items()
        )
    if isinstance(value, list | tuple):
        return "\n".join(f"{indent}- {flatten(item, depth + 1).lstrip()}" for item in value)
    return "" if value is None else str(value)
