"""Regular model or primary: by how hard a turn is, and by how well the one before it went.

docs/judging.md describes these rules.
"""

import math

from routerlab.config.schema import Config
from routerlab.digests import digest
from routerlab.kev.questions import APPLICABLE, COMPETENCE
from routerlab.serve.routing.decision import Rating
from routerlab.serve.routing.request import RoutingRequest
from routerlab.serve.routing.state import Choice, ConversationState, Stage

RATING_QUESTIONS = {"competence": COMPETENCE, "applicable": APPLICABLE}
RUBRIC = digest(RATING_QUESTIONS)  # replicas that share state may differ in it


def apply_thresholds(choice: Choice, config: Config) -> Choice:
    """Return kev's choice after the config's thresholds. Any other choice stays as it is."""
    if choice.source != "kev":
        return choice
    route = config.routes[choice.route]
    if route.primary:
        threshold = route.simple_threshold
        if threshold is None:
            threshold = config.simple_threshold
        is_simple = choice.simple is not None and choice.simple >= threshold
        return choice if is_simple else choice.moved_to(route.primary, "upgraded")
    if config.complexity_route and _is_complex(choice.complexity, config.complexity_threshold):
        return choice.moved_to(config.complexity_route, "upgraded")
    if choice.confidence < config.lowconf_min_confidence:
        return choice.moved_to(config.default_route, "lowconf_demoted")
    return choice


def current_stage(
    request: RoutingRequest, state: ConversationState | None, choice: Choice, config: Config
) -> Stage | None:
    """Return the stage that a request opens or continues, or None if its start was not seen."""
    if request.kind == "input":
        return Stage(choice.category, config.fingerprint, RUBRIC) if choice.category else None
    if state and state.stage and state.turn == request.latest_turn and choice.source == "cache":
        return state.stage._replace(is_complete=False)
    return None


def reason_not_to_rate(
    request: RoutingRequest, state: ConversationState | None, config: Config
) -> str | None:
    """Return why the previous stage cannot be rated, as far as is known before kev is asked."""
    if not (state and state.stage and state.turn == request.previous_turn):
        return "no stage"
    if not state.stage.is_complete:
        return "transport failure"
    if len(state.stage.routes) > 1:
        return "several models"
    if state.stage.revision != config.fingerprint:
        return "another revision"
    if state.stage.rubric != RUBRIC:
        return "another rubric"
    return None


def applicable_rating(
    rating: Rating,
    choice: Choice,
    request: RoutingRequest,
    state: ConversationState | None,
    config: Config,
) -> Rating:
    """Return kev's rating if it bears on this choice, and otherwise the reason why not."""
    if reason := reason_not_to_rate(request, state, config) or rating.unrated:
        return Rating(unrated=reason)
    assert state and state.stage
    return rating if state.stage.category == choice.category else Rating(unrated="another category")


def primary_after_low_rating(choice: Choice, rating: Rating, config: Config) -> str | None:
    """Return the primary of the choice's category if the previous stage went badly, else None."""
    is_low = rating.competence is not None and rating.competence < config.competence_threshold
    return config.routes[choice.category].primary if is_low and choice.category else None


def _is_complex(score: float | None, threshold: float) -> bool:
    if score is None:
        return False
    # The score is an expectation, which never quite reaches the top level without rounding.
    rounded = math.floor(score + 0.5)
    return score >= threshold or rounded >= threshold
