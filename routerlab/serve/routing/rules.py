"""The rules that choose a request's route, numbered as in "Deciding" of docs/endpoint.md.

To explain a request's route, take the `source` and `rules` from its record and find them here.
The thresholds on kev's advice are in `judging.py`.
"""

from collections.abc import Mapping

from routerlab.config.schema import Config
from routerlab.serve.http.refusal import Refusal
from routerlab.serve.routing import judging, reasoning
from routerlab.serve.routing.capabilities import capable_routes, missing_capability
from routerlab.serve.routing.decision import Advice, Rating, RoutingDecision
from routerlab.serve.routing.prompt_cache import is_cheaper_to_stay
from routerlab.serve.routing.request import ROUTE_HEADER, RoutingRequest
from routerlab.serve.routing.state import Choice, Conversation, ConversationState

UNROUTED = "unrouted"  # the source of a request for a model that is neither routed nor a route's


def decide(
    request: RoutingRequest,
    conversation: Conversation,
    state: ConversationState | None,
    advice: Mapping[str, Advice],
    config: Config,
    now: float,
) -> RoutingDecision:
    """Apply the rules in order, and return the decision.

    Args:
        state: What is remembered of the conversation, if anything.
        advice: What the decider said about each of `texts_for_decider`.
    """
    choice, rating = _choose_without_decider(request, conversation, state, config, now), Rating()
    if choice is None:
        choice, rating = follow_decider(request, state, advice, config, now)
        choice = keep_warm_prompt_cache(choice, rating, request, state, config, now)
    # A move that only this request needs is not remembered.
    next_state = _next_state(choice, request, conversation, state, config, now)
    if choice.source == UNROUTED:
        return RoutingDecision(choice, [choice.route], next_state, rating)
    # Rule 8 narrows the chain first, so that rule 7 cannot lead back to a model that was left.
    chain = stay_with_answering_model(choice, request, state, config)
    choice, routes = skip_incapable_routes(choice, chain, request, state, config)
    return RoutingDecision(choice, routes, next_state, rating)


def texts_for_decider(
    request: RoutingRequest,
    conversation: Conversation,
    state: ConversationState | None,
    config: Config,
    now: float,
) -> list[str]:
    """Return the texts that the decider must be asked about before `decide` is called."""
    if _choose_without_decider(request, conversation, state, config, now):
        return []
    if _follows_undecided_words(request, state):
        return [request.standalone_words, request.words]
    return [request.words]


def _choose_without_decider(
    request: RoutingRequest,
    conversation: Conversation,
    state: ConversationState | None,
    config: Config,
    now: float,
) -> Choice | None:
    """Return the choice of the first of rules 1 to 4 that applies, or None if none does."""
    return (
        select_by_header(request, state, config)
        or select_by_model(request, state, config)
        or inherit_earlier_choice(request, state, config, now)
        or default_for_control_group(conversation, config)
        or send_image_to_its_route(request, config)
        or default_without_input(request, config)
    )


def select_by_header(
    request: RoutingRequest, state: ConversationState | None, config: Config
) -> Choice | None:
    """Rule 1: take the route that the client names, unless rule 8 ties it to another."""
    selected = check_selected_route(request.selected_route, config)
    if not selected or (state and request.has_provider_state and state.served_by != selected):
        return None
    return Choice(selected, "header", 1.0)


def select_by_model(
    request: RoutingRequest, state: ConversationState | None, config: Config
) -> Choice | None:
    """Rule 1: give a `model` that is not routed its own route, or else the default's provider."""
    if config.is_routed(request.model):
        return None
    if (selected := config.route_named(request.model)) is None:
        return Choice(route_for_other_model(request.model, config), UNROUTED, 1.0)
    if state and request.has_provider_state and state.served_by != selected:
        return None
    return Choice(selected, "model", 1.0)


def route_for_other_model(model: str | None, config: Config) -> str:
    """Return the route whose provider gets a `model` that no route has, or refuse the request."""
    if config.other_models == "refuse":
        raise Refusal(
            404,
            f"No route has the model {model!r}. Call its provider directly, add a route for it, "
            f"or ask for one of {config.offered_models()}.",
        )
    return config.default_route


def check_selected_route(name: str | None, config: Config) -> str | None:
    """Return the value of the header that selects a route, or refuse it if it names none."""
    if name and name not in config.routes:
        raise Refusal(400, f"{ROUTE_HEADER} must name one of the routes {list(config.routes)}.")
    return name


def inherit_earlier_choice(
    request: RoutingRequest, state: ConversationState | None, config: Config, now: float
) -> Choice | None:
    """Rule 2: keep the choice for a tool continuation, a repeated request or a side call.

    Its source becomes "cache".
    """
    if state and (
        request.has_provider_state
        or _has_no_new_words(request, state)
        or (now < state.expires and _choice_still_applies(request, state, config))
    ):
        return state.choice.inherited()
    return None


def default_for_control_group(conversation: Conversation, config: Config) -> Choice | None:
    """Rule 3: give a conversation in the control group the default route."""
    return Choice(config.default_route, "control", 1.0) if conversation.is_control else None


def send_image_to_its_route(request: RoutingRequest, config: Config) -> Choice | None:
    """Between rules 3 and 4: give an image to the route for images, if the config has one."""
    if config.image_route is not None and request.content.image_count:
        return Choice(config.image_route, "image", 1.0)
    return None


def default_without_input(request: RoutingRequest, config: Config) -> Choice | None:
    """Rule 4: give the default route to a side call, and to a request with no words.

    So does a stored conversation that no route has served yet: it was created at some provider.
    """
    if request.kind == "side" or not request.words or request.body.get("conversation"):
        return Choice(config.default_route, "default")
    return None


def follow_decider(
    request: RoutingRequest,
    state: ConversationState | None,
    advice: Mapping[str, Advice],
    config: Config,
    now: float,
) -> tuple[Choice, Rating]:
    """Rule 5: take the decider's advice. Also return kev's rating of the previous stage.

    The source is the decider's: "router", "unfamiliar", "kev" or "fail-open".
    """
    latest = advice[request.words]
    choice = judging.apply_thresholds(latest.choice, config)
    # A few words can show that the work has become harder, but never that it has become easier.
    floor = _floor_for_follow_up(request, state, advice, config, now)
    if floor and choice.route not in config.routes_at_or_above(floor.route):
        choice = floor._replace(rules=(*floor.rules, "follow_up_floor"))
    if not config.rates_stages:
        return choice, Rating()
    rating = judging.applicable_rating(latest.rating, choice, request, state, config)
    if primary := judging.primary_after_low_rating(choice, rating, config):
        choice = choice.moved_to(primary, "low_competence")
    return choice, rating


def keep_warm_prompt_cache(
    choice: Choice,
    rating: Rating,
    request: RoutingRequest,
    state: ConversationState | None,
    config: Config,
    now: float,
) -> Choice:
    """Rule 6: leave a warm prompt cache for a cheaper model only when that pays."""
    if state is None or choice.source == "fail-open":
        return choice
    if judging.primary_after_low_rating(choice, rating, config):
        return choice  # no saving holds back a move away from a model that did badly
    if is_cheaper_to_stay(request, state, choice.route, config, now):
        return choice.moved_to(state.served_by, "prompt_cache_kept")
    return choice


def skip_incapable_routes(
    choice: Choice,
    chain: list[str],
    request: RoutingRequest,
    state: ConversationState | None,
    config: Config,
) -> tuple[Choice, list[str]]:
    """Rule 7: pass over routes that cannot take the request. Also return the routes to try.

    The source becomes what the chosen route lacked: "image", "tools", "overflow" or "protocol".
    The rule is that word with "_rerouted", as in "overflow_rerouted".
    """
    if request.handles and (state or config.routes[chain[0]].addresses.speaks(request.protocol)):
        return choice, chain  # no other route could take it
    routes = capable_routes(request, chain, config)[: 1 if request.handles else None]
    if routes[0] != choice.route:
        missing = missing_capability(config.routes[choice.route], request)
        if missing:
            choice = choice.moved_to(routes[0], f"{missing}_rerouted", source=missing)
    return choice, routes


def stay_with_answering_model(
    choice: Choice, request: RoutingRequest, state: ConversationState | None, config: Config
) -> list[str]:
    """Rule 8: return the choice's chain, from the answering model on if the request needs that.

    State that belongs to one model needs it, and so does a tool loop that was relayed.
    """
    chain = config.chain(choice.route)
    if state and (
        request.has_provider_state
        or (choice.source == "cache" and _has_no_new_words(request, state))
    ):
        if state.served_by in chain:
            chain = chain[chain.index(state.served_by) :]
        else:
            chain = config.chain(state.served_by)
    return chain[:1] if request.handles else chain  # a handle means nothing to another provider


def _has_no_new_words(request: RoutingRequest, state: ConversationState) -> bool:
    """Tell whether the user has said nothing new, not even before a tool result or a prefill."""
    if request.kind == "continuation":
        earlier_turns = request.turn_keys[1:]
        return state.turn not in earlier_turns
    return request.kind == "side"


def _choice_still_applies(
    request: RoutingRequest, state: ConversationState, config: Config
) -> bool:
    """Tell whether a choice covers these words too. A new revision decides a repeat afresh."""
    is_same_revision = state.revision == config.fingerprint
    if config.decide == "conversation":
        return is_same_revision or not request.is_opening
    return is_same_revision and state.turn == request.latest_turn


def _follows_undecided_words(request: RoutingRequest, state: ConversationState | None) -> bool:
    """Tell whether this is a follow-up to words for which no choice is remembered."""
    is_undecided = state is None or state.choice.source == "fail-open"
    return is_undecided and request.standalone_words != request.words


def _floor_for_follow_up(
    request: RoutingRequest,
    state: ConversationState | None,
    advice: Mapping[str, Advice],
    config: Config,
    now: float,
) -> Choice | None:
    """Return the choice for the words that a follow-up refers to, or None for other requests."""
    if _follows_undecided_words(request, state):
        return judging.apply_thresholds(advice[request.standalone_words].choice, config)
    if state is None or not request.is_follow_up:
        return None
    if request.turn_keys == [state.turn]:  # the opening again, which follows nothing
        return None
    is_current = now < state.expires and state.turn in request.turn_keys
    return state.choice.inherited() if is_current or not request.is_standalone_question else None


def _next_state(
    choice: Choice,
    request: RoutingRequest,
    conversation: Conversation,
    state: ConversationState | None,
    config: Config,
    now: float,
) -> ConversationState:
    """Return what to remember of a conversation once this choice is made."""
    turn = request.latest_turn or ""
    stage = judging.current_stage(request, state, choice, config) if config.rates_stages else None
    if state and choice.source == "cache":
        return state._replace(conversation=conversation, turn=turn, stage=stage)
    # A choice that no decider made holds for its tool loop, and no longer.
    lifetimes = {"fail-open": config.fail_cache_ttl_s, "header": 0, "model": 0, "default": 0}
    return ConversationState(
        conversation,
        choice,
        config.fingerprint,
        turn,
        expires=now + lifetimes.get(choice.source, config.cache_ttl_s),
        served_by=state.served_by if state else choice.route,
        warm_until=state.warm_until if state else 0,
        stage=stage,
        foreign_reasoning=(
            state.foreign_reasoning
            if state
            else reasoning.mark_unknown(request, choice.route, config)
        ),
    )
