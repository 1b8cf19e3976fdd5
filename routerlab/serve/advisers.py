"""Who can advise on a route: a trained router, or kev. Loading one and asking it both block."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from routerlab.config.schema import Config
from routerlab.errors import RouterlabError
from routerlab.serve.decide import Choice
from routerlab.serve.protocols import Json, dig

if TYPE_CHECKING:
    from routerlab.routers.base import Router

USUAL_TIMEOUT_S = 4.0
REMOTE_CALLS = 64


@dataclass(frozen=True)
class Adviser:
    advise: Callable[[str], Choice]
    threads: int
    url: str | None = None  # where it sends the text; None if it works in this process


def load_adviser(config: Config) -> Adviser:
    if config.router:
        from routerlab.config.saved import read_router

        return router_adviser(read_router(config.router), config)
    return _kev_adviser(config)


def router_adviser(router: "Router[Any]", config: Config) -> Adviser:
    if missing := [model for model in router.models if model not in config.routes]:
        raise RouterlabError(f"The config has no route for {missing}. Add them, or export again.")

    def advise(text: str) -> Choice:
        decision = router.route(text)
        return Choice(decision.model, decision.source, decision.confidence)

    url = getattr(getattr(router, "kev", None), "url", None)
    return Adviser(advise, REMOTE_CALLS if url else os.cpu_count() or 1, url)


def _kev_adviser(config: Config) -> Adviser:
    from routerlab.kev import Kev
    from routerlab.kev.questions import COMPLEXITY, route_question

    key_variable = config.kev.api_key_env or config.kev_api_key_env or ""
    kev = Kev.load(
        config.kev.checkpoint or str(config.kev_address),
        precision=config.kev.precision,
        api_key_env=key_variable if os.environ.get(key_variable) else None,  # it may need none
        timeout=config.kev_timeout_s or USUAL_TIMEOUT_S,
    )
    criteria = {name: route.criteria for name, route in config.routes.items()}
    offered = {name: text for name, text in criteria.items() if text is not None}
    offered = offered or dict.fromkeys(criteria, "")
    questions = {"model_route": route_question(offered), "complexity": COMPLEXITY}

    def advise(text: str) -> Choice:
        state = kev.truncate(text[: config.max_state_chars])
        reply = kev.answer({"model": "kev-latest", "state": state, "questions": questions})
        choice = _kev_choice(reply)
        if choice.route not in offered:
            raise RouterlabError("kev chose a route that it was not offered.")
        return choice

    return Adviser(advise, REMOTE_CALLS if kev.url else 1, kev.url)


def _kev_choice(reply: Json) -> Choice:
    answer = functools.partial(dig, reply, "answers")
    route, confidence = answer("model_route", "choice"), answer("model_route", "confidence")
    confidence = 0.0 if confidence is None else confidence
    if not isinstance(route, str) or not _within(confidence, 1):
        raise RouterlabError("kev's answer lacks a choice with a confidence from 0 to 1.")
    score = answer("complexity", "score")
    easy = [answer("complexity", "probabilities", level) for level in "01"]
    return Choice(
        route,
        "kev",
        confidence,
        complexity=score if _within(score, 3) else None,
        simple=round(sum(easy), 4) if all(_within(share, 1) for share in easy) else None,
    )


def _within(value: object, top: float) -> bool:
    return isinstance(value, int | float) and 0 <= value <= top
