"""Regular or primary: by how hard a turn is, and by how well the one before it went."""

import math

from routerlab.config.schema import Config
from routerlab.digests import digest
from routerlab.kev.questions import APPLICABLE, COMPETENCE
from routerlab.serve.routing.ask import Ask
from routerlab.serve.routing.choices import Choice, Pin, Rating, Stage

RATING_QUESTIONS = {"competence": COMPETENCE, "applicable": APPLICABLE}
RUBRIC = digest(RATING_QUESTIONS)  # replicas that share state may differ in it


def judged(advice: Choice, config: Config) -> Choice:
    """kev's advice after the thresholds. A trained router's stands as it is."""
    if advice.source != "kev":
        return advice
    if (route := config.routes[advice.route]).primary:
        needed = (
            config.simple_threshold if route.simple_threshold is None else route.simple_threshold
        )
        simple = advice.simple is not None and advice.simple >= needed
        return advice if simple else advice.moved(route.primary, "upgraded")
    # The score is an expectation, which never quite reaches the top level without rounding.
    score, threshold = advice.complexity, config.complexity_threshold
    hard = score is not None and max(score, math.floor(score + 0.5)) >= threshold
    if hard and config.complexity_route:
        return advice.moved(config.complexity_route, "upgraded")
    if advice.confidence < config.lowconf_min_confidence:
        return advice.moved(config.default_route, "lowconf_demoted")
    return advice


def stage(ask: Ask, pin: Pin | None, choice: Choice, config: Config) -> Stage | None:
    """The stage that a request opens or carries on. None if its start is out of sight."""
    if ask.kind == "input":
        return Stage(choice.category, config.fingerprint, RUBRIC) if choice.category else None
    if pin and pin.stage and pin.turn in ask.turn_keys[:1] and choice.source == "cache":
        return pin.stage._replace(whole=False)
    return None


def obstacle(ask: Ask, pin: Pin | None, config: Config) -> str | None:
    """Why the previous stage cannot be rated, as far as is known before kev is asked."""
    if not (pin and pin.stage and pin.turn in ask.turn_keys[1:2]):
        return "no stage"
    obstacles = {
        "transport failure": not pin.stage.whole,
        "several models": len(pin.stage.routes) > 1,
        "another revision": pin.stage.revision != config.fingerprint,
        "another rubric": pin.stage.rubric != RUBRIC,
    }
    return next((name for name, present in obstacles.items() if present), None)


def rated(answer: Rating, choice: Choice, ask: Ask, pin: Pin | None, config: Config) -> Rating:
    """kev's rating, if it bears on this choice."""
    if reason := obstacle(ask, pin, config) or answer.unrated:
        return Rating(unrated=reason)
    assert pin and pin.stage
    return answer if pin.stage.category == choice.category else Rating(unrated="another category")


def rescuer(rating: Rating, choice: Choice, config: Config) -> str | None:
    """The category's primary, if the previous stage went badly."""
    low = rating.competence is not None and rating.competence < config.competence_threshold
    return config.routes[choice.category].primary if low and choice.category else None
