"""System One requests and answers, as text and numbers. Key order is data, and is never sorted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from routerlab.errors import RouterlabError

Json: TypeAlias = Mapping[str, Any]

DEFAULT_MODEL = "kev-latest"
MAX_OPTIONS = 255
MAX_DEPTH = 32


@dataclass(frozen=True)
class Question:
    type: str
    instructions: str
    options: Mapping[str, str]  # from each result's key to the text that the model reads

    def answer(self, p: Sequence[float]) -> dict[str, Any]:
        """The answer that these probabilities, one per option, amount to."""
        if self.type == "noul":
            return {"type": "noul", "noul": round(p[1], 4)}
        shares = {key: round(share, 4) for key, share in zip(self.options, p, strict=True)}
        count, top, total = len(p), p.index(max(p)), sum(p)
        if self.type == "choice":
            return {
                "type": "choice",
                "choice": list(shares)[top],
                "confidence": choice_confidence(p),
                "probabilities": shares,
            }
        spread = sum(share * abs(level - top) for level, share in enumerate(p)) / total
        even_spread = sum(abs(level - (count - 1) / 2) for level in range(count)) / count
        return {
            "type": "score",
            "score": round(sum(level * share for level, share in enumerate(p)), 4),
            "legend": dict(self.options),
            "probabilities": shares,
            "confidence": round(max(0.0, 1 - spread / even_spread), 4) if count > 1 else 1.0,
        }


def choice_confidence(p: Sequence[float]) -> float:
    """How far the likeliest option is above chance, from 0 to 1."""
    chance = 1 / len(p)
    return round((max(p) / sum(p) - chance) / (1 - chance), 4) if len(p) > 1 else 1.0


def parse(request: Json) -> tuple[str, dict[str, Question]]:
    """A request's state as text, and its questions by id."""
    if not isinstance(request, Mapping) or "state" not in request:
        raise RouterlabError('A kev request is a dict with "state" and "questions". Give both.')
    questions = request.get("questions")
    if not isinstance(questions, Mapping) or not questions:
        raise RouterlabError('Give "questions" as a dict from an id to a question, at least one.')
    return flatten(request["state"]), {key: _question(key, q) for key, q in questions.items()}


def _question(name: str, question: Any) -> Question:
    fields = question if isinstance(question, Mapping) else {}
    kind, criteria = fields.get("type"), fields.get("criteria")
    if kind == "noul" and isinstance(criteria, Mapping | None):
        words = {"false": "no", "true": "yes"}
        options = {key: _option(word, (criteria or {}).get(key)) for key, word in words.items()}
    elif kind == "choice" and isinstance(criteria, Mapping):
        options = {str(key): _option(str(key), text) for key, text in criteria.items()}
    elif kind == "score" and isinstance(criteria, list | tuple):
        options = {str(level): flatten(text) for level, text in enumerate(criteria)}
    else:
        raise RouterlabError(
            f'The question {name!r} needs a "type" with "criteria" to match: "choice" with a dict, '
            '"score" with a list, or "noul" with none or a dict.'
        )
    if not 1 <= len(options) <= MAX_OPTIONS:
        raise RouterlabError(
            f"The question {name!r} has {len(options)} options. Give 1 to {MAX_OPTIONS}."
        )
    return Question(kind, flatten(fields.get("instructions")), options)


def _option(name: str, description: object) -> str:
    return name if description is None or description == "" else f"{name}: {flatten(description)}"


def flatten(value: object, depth: int = 0) -> str:
    """Any JSON value as the text that kev reads."""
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
