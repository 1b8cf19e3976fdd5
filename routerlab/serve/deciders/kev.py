"""kev as the decider, behind a URL or in this process: what it is asked, and what it answers."""

from routerlab.config.schema import Config
from routerlab.errors import RouterlabError
from routerlab.kev import Kev
from routerlab.kev.conversation import conversation_state
from routerlab.kev.questions import COMPLEXITY, route_question
from routerlab.kev.request import flatten
from routerlab.providers.prices import call_cost
from routerlab.serve.deciders.backend import (
    DEFAULT_TIMEOUT_S,
    MAX_REMOTE_CALLS,
    DeciderBackend,
    unreported_cost,
)
from routerlab.serve.deciders.kev_turns import earlier_turns, shorten_turn
from routerlab.serve.routing.decision import Advice, Rating
from routerlab.serve.routing.judging import RATING_QUESTIONS
from routerlab.serve.routing.request import RoutingRequest
from routerlab.serve.routing.state import Choice
from routerlab.wire.usage import read_usage
from routerlab.wire.values import Json, dig, is_number_up_to

MAX_COMPLEXITY, MAX_COMPETENCE = 3, 2  # the top levels of those two questions
SIMPLE_LEVELS = ("0", "1")  # of complexity: trivial and simple


def kev_backend(config: Config) -> DeciderBackend:
    """Load the config's kev, and return a backend that asks it."""
    kev = Kev.load(
        config.kev.checkpoint or str(config.kev_address),
        precision=config.kev.precision,
        api_key_env=config.kev.api_key_env if config.kev_key else None,  # it may need none
        timeout=config.kev_timeout_s or DEFAULT_TIMEOUT_S,
    )
    criteria = {name: route.criteria for name, route in config.routes.items()}
    offered = {name: text for name, text in criteria.items() if text is not None}
    offered = offered or dict.fromkeys(criteria, "")
    routing_questions = {"model_route": route_question(offered), "complexity": COMPLEXITY}

    def advise(words: str, history: RoutingRequest | None, rate: bool) -> Advice:
        turns = earlier_turns(history) if history else []
        state, shows_stage = _fit_state(kev, words, turns, config.max_state_chars)
        questions = routing_questions | (RATING_QUESTIONS if rate and shows_stage else {})
        reply = kev.answer({"model": "kev-latest", "state": state, "questions": questions})
        choice = _read_choice(reply)
        if choice.route not in offered:
            raise RouterlabError("kev chose a route that it was not offered.")
        rating = _read_rating(reply) if shows_stage else Rating(unrated="partial")
        return Advice(choice, rating, cost=_read_cost(reply, config, kev.url))

    return DeciderBackend(advise, MAX_REMOTE_CALLS if kev.url else 1, kev.url)


def _fit_state(
    kev: Kev, words: str, turns: list[Json], max_characters: int
) -> tuple[str | Json, bool]:
    """Return what kev reads, and whether that shows the whole previous stage.

    It is the words with as many whole turns as fit, or else with shortened turns, or else alone.
    """
    words = words[:max_characters]
    has_work_to_rate = bool(turns and (turns[-1]["assistant"] or "tools" in turns[-1]))
    short_turns = [shorten_turn(turn) for turn in turns]
    for shown, shows_stage in ((turns, has_work_to_rate), (short_turns, False)):
        for oldest in range(len(shown)):
            state, last_turn_fits = conversation_state(kev, words, shown[oldest:])
            if not last_turn_fits:
                break
            if len(flatten(state)) <= max_characters:
                return state, shows_stage
    return kev.truncate(words), False


def _read_choice(reply: Json) -> Choice:
    answer, complexity = dig(reply, "answers", "model_route"), dig(reply, "answers", "complexity")
    route, confidence = dig(answer, "choice"), dig(answer, "confidence")
    if confidence is None:
        confidence = 0.0
    if not isinstance(route, str) or not is_number_up_to(confidence, 1):
        raise RouterlabError("kev's answer lacks a choice with a confidence from 0 to 1.")
    score = dig(complexity, "score")
    probabilities = [dig(complexity, "probabilities", level) for level in SIMPLE_LEVELS]
    has_probabilities = all(is_number_up_to(probability, 1) for probability in probabilities)
    return Choice(
        route,
        "kev",
        confidence,
        complexity=score if is_number_up_to(score, MAX_COMPLEXITY) else None,
        simple=round(sum(probabilities), 4) if has_probabilities else None,
        category=route,
    )


def _read_rating(reply: Json) -> Rating:
    score = dig(reply, "answers", "competence", "score")
    if not is_number_up_to(score, MAX_COMPETENCE):
        return Rating(unrated="no answer")
    # It takes a plain "no" to set a rating aside.
    applies = dig(reply, "answers", "applicable", "noul")
    if is_number_up_to(applies, 1) and applies < 0.5:
        return Rating(unrated="not applicable")
    return Rating(score / MAX_COMPETENCE)


def _read_cost(reply: Json, config: Config, url: str | None) -> float | None:
    usage = read_usage(reply.get("usage"))
    # System One writes no text, and so reports no output.
    cost = call_cost(usage._replace(output_tokens=usage.output_tokens or 0), config.kev.price)
    return unreported_cost(url) if cost is None and not config.kev.price else cost
