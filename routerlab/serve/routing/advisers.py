"""Who can advise on a route: a trained router, or kev. Loading one and asking it both block."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass

from routerlab.config.schema import Config
from routerlab.errors import RouterlabError
from routerlab.kev import Kev
from routerlab.kev.conversation import ConversationState, conversation_state
from routerlab.kev.questions import COMPLEXITY, route_question
from routerlab.kev.request import flatten
from routerlab.providers.prices import call_cost
from routerlab.routers.base import Router, fitted_state
from routerlab.serve.routing.choices import Advice, Choice, Rating
from routerlab.serve.routing.decide import Question
from routerlab.serve.routing.judging import RATING_QUESTIONS
from routerlab.serve.routing.turns import earlier_turns, sketch
from routerlab.urls import is_remote, web_url
from routerlab.wire.usage import read_usage
from routerlab.wire.values import Json, dig, is_number_up_to

USUAL_TIMEOUT_S = 4.0
REMOTE_CALLS = 64


@dataclass(frozen=True)
class Adviser:
    advise: Callable[[Question], Advice]
    threads: int
    url: str | None = None  # where it sends the text; None if it works in this process


def unreported_cost(url: str | None) -> float | None:
    """A decision on this machine is free. What one elsewhere costs is unknown."""
    address = web_url(url or "")
    return None if address and is_remote(address) else 0.0


def load_adviser(config: Config) -> Adviser:
    if config.router:
        from routerlab.export.router_files import read_router

        return router_adviser(read_router(config.router), config)
    return _kev_adviser(config)


def router_adviser(router: Router, config: Config) -> Adviser:
    if missing := [model for model in router.models if model not in config.routes]:
        raise RouterlabError(f"The config has no route for {missing}. Add them, or export again.")
    predictor = fitted_state(router).predictor
    url = predictor.kev.url if predictor.kev else None
    cost = unreported_cost(url)

    def advise(question: Question) -> Advice:
        decision = router.route(question.words)
        choice = Choice(decision.model, decision.source, float(decision.confidence))
        unfamiliar = decision.unfamiliar if predictor.detects_unfamiliar else None
        return Advice(choice, unfamiliar=unfamiliar, cost=cost)

    return Adviser(advise, REMOTE_CALLS if url else os.cpu_count() or 1, url)


def _kev_adviser(config: Config) -> Adviser:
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
    usual = {"model_route": route_question(offered), "complexity": COMPLEXITY}

    def advise(question: Question) -> Advice:
        state, whole = _state(kev, question, config.max_state_chars)
        questions = usual | RATING_QUESTIONS if question.rate and whole else usual
        reply = kev.answer({"model": "kev-latest", "state": state, "questions": questions})
        choice = _choice(reply)
        if choice.route not in offered:
            raise RouterlabError("kev chose a route that it was not offered.")
        rating = _rating(reply) if whole else Rating(unrated="partial")
        return Advice(choice, rating, cost=_cost(reply, config, kev.url))

    return Adviser(advise, REMOTE_CALLS if kev.url else 1, kev.url)


def _state(kev: Kev, question: Question, characters: int) -> ConversationState:
    words = question.words[:characters]
    turns = earlier_turns(question.context) if question.context else []
    worked = bool(turns and (turns[-1]["assistant"] or "tools" in turns[-1]))
    for shown, whole in ((turns, worked), ([*map(sketch, turns)], False)):
        for start in range(len(shown)):
            state, fits = conversation_state(kev, words, shown[start:])
            if not fits:
                break
            if len(flatten(state)) <= characters:
                return ConversationState(state, whole)
    return ConversationState(kev.truncate(words), False)


def _choice(reply: Json) -> Choice:
    answer = functools.partial(dig, reply, "answers")
    route, confidence = answer("model_route", "choice"), answer("model_route", "confidence")
    confidence = 0.0 if confidence is None else confidence
    if not isinstance(route, str) or not is_number_up_to(confidence, 1):
        raise RouterlabError("kev's answer lacks a choice with a confidence from 0 to 1.")
    score = answer("complexity", "score")
    easy = [answer("complexity", "probabilities", level) for level in "01"]
    return Choice(
        route,
        "kev",
        confidence,
        complexity=score if is_number_up_to(score, 3) else None,
        simple=round(sum(easy), 4) if all(is_number_up_to(share, 1) for share in easy) else None,
        category=route,
    )


def _rating(reply: Json) -> Rating:
    score = dig(reply, "answers", "competence", "score")
    applies = dig(reply, "answers", "applicable", "noul")
    if not is_number_up_to(score, 2):
        return Rating(unrated="no answer")
    # It takes a plain "no" to set a rating aside.
    lifted = is_number_up_to(applies, 1) and applies < 0.5
    return Rating(unrated="not applicable") if lifted else Rating(score / 2)


def _cost(reply: Json, config: Config, url: str | None) -> float | None:
    usage = read_usage(reply.get("usage"))
    # System One writes no text, and so reports no output.
    cost = call_cost(usage._replace(output_tokens=usage.output_tokens or 0), config.kev.price)
    return unreported_cost(url) if cost is None and not config.kev.price else cost
