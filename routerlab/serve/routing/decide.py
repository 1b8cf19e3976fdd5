"""Which route a request takes: pure functions of request, pin, advice and config."""

from collections.abc import Mapping
from typing import NamedTuple

from routerlab.config.schema import Config
from routerlab.digests import conversation_id
from routerlab.serve.http.refusal import Refusal
from routerlab.serve.routing import judging
from routerlab.serve.routing.ask import ROUTE_HEADER, Ask
from routerlab.serve.routing.capabilities import able, lacks
from routerlab.serve.routing.choices import Advice, Choice, Conversation, Pin, Plan, Rating
from routerlab.serve.routing.prompt_cache import worth_staying


class Case(NamedTuple):
    """All that a decision depends on, but for advice."""

    ask: Ask
    pin: Pin | None
    conversation: Conversation
    config: Config
    now: float


class Question(NamedTuple):
    """What a decider is asked."""

    words: str
    context: Ask | None = None  # the request, where the turns before these words may be read
    rate: bool = False  # whether to rate the last of those turns


def open_case(
    ask: Ask, pin: Pin | None, config: Config, now: float, nonce: str, *, is_borrowed: bool = False
) -> Case:
    """Return a request's case.

    Args:
        nonce: The conversation's name if it is new, and the client has no name for it.
        is_borrowed: Whether the pin is from an earlier request that opened in the same way.
    """
    if pin and is_borrowed and now >= pin.expires:
        pin = None
    if pin and (not is_borrowed or ask.user or ask.is_retry):
        conversation = pin.conversation
    else:
        name = conversation_id(ask.owner, ask.session or ask.thread or nonce)
        conversation = Conversation(name, config.control_share)
        pin = None if conversation.control else _decision_alone(pin)
    known = pin and pin.choice.route in config.routes and pin.served in config.routes
    return Case(ask, pin if known else None, conversation, config, now)


def _decision_alone(pin: Pin | None) -> Pin | None:
    """Return what a new conversation can use of another's pin: neither its arm nor its relay."""
    if pin is None or pin.conversation.control:
        return None
    return pin._replace(served=pin.choice.route, warm_until=0)


def questions(case: Case) -> list[Question]:
    """Those on which `decide` needs advice; mostly none or one."""
    ask, pin, _, config, _ = case
    if _settled(case):
        return []
    # kev-router's file promises that kev gets the latest message alone.
    context = ask if len(ask.turns) > 1 and (config.format or config.judges) else None
    latest = Question(ask.words, context, config.judges and not judging.obstacle(ask, pin, config))
    return [Question(ask.subject), latest] if _must_look_back(ask, pin) else [latest]


def decide(case: Case, advice: Mapping[str, Advice]) -> Plan:
    ask, pin, _, config, _ = case
    choice, rating = (settled, Rating()) if (settled := _settled(case)) else _advised(case, advice)
    routes = config.chain(choice.route)
    if pin and (
        ask.request.has_signed_reasoning
        or ask.handles
        or (_goes_on(ask, pin) and choice.source == "cache")
    ):
        # Go on with the model that has been answering, and never back down its chain.
        at = routes.index(pin.served) if pin.served in routes else None
        routes = config.chain(pin.served) if at is None else routes[at:]
    routes = routes[:1] if ask.handles else able(ask, routes, config)

    remembered = _pinned(case, choice)
    lack = lacks(config.routes[choice.route], ask) if routes[0] != choice.route else None
    if lack and not ask.handles:
        choice = choice.moved(routes[0], f"{lack}_rerouted", lack)
    return Plan(choice, routes, remembered, rating)


def _settled(case: Case) -> Choice | None:
    """The choice, where it takes no advice."""
    ask, pin, conversation, config, now = case
    if ask.selected and ask.selected not in config.routes:
        raise Refusal(400, f"{ROUTE_HEADER} must name one of the routes {list(config.routes)}.")
    bound = pin is not None and (ask.request.has_signed_reasoning or bool(ask.handles))
    if ask.selected and not (pin and bound and pin.served != ask.selected):
        return Choice(ask.selected, "header", 1.0)
    if pin and (bound or _goes_on(ask, pin) or (now < pin.expires and _stands(ask, pin, config))):
        return pin.choice.inherited()
    if conversation.control:
        return Choice(config.default_route, "control", 1.0)
    if config.format is None and not config.router and ask.request.image_count:
        for name, route in config.routes.items():
            if route.multimodal:
                return Choice(name, "image", 1.0)
    if ask.kind == "side" or not ask.words:
        return Choice(config.default_route, "default")
    return None


def _goes_on(ask: Ask, pin: Pin) -> bool:
    """Whether the user has said nothing new, not even before a tool result or a prefill."""
    return ask.kind == "side" or (ask.kind == "continuation" and pin.turn not in ask.turn_keys[1:])


def _stands(ask: Ask, pin: Pin, config: Config) -> bool:
    """Whether a decision holds for these words too. A repeat is put to a new revision afresh."""
    if config.decide == "conversation":
        return pin.revision == config.fingerprint or not ask.opens
    return pin.revision == config.fingerprint and pin.turn in ask.turn_keys[:1]


def _advised(case: Case, advice: Mapping[str, Advice]) -> tuple[Choice, Rating]:
    ask, pin, _, config, now = case
    choice, rating = judging.judged(advice[ask.words].choice, config), Rating()
    # A few words can show that the work has become harder, but never that it has become easier.
    floor = _floor(case, advice)
    if floor and choice.route not in (*config.chain(floor.route), config.complexity_route):
        choice = floor
    if config.judges:
        rating = judging.rated(advice[ask.words].rating, choice, ask, pin, config)
        if primary := judging.rescuer(rating, choice, config):
            return choice.moved(primary, "low_competence"), rating
    if pin and choice.source != "fail-open" and worth_staying(ask, pin, choice.route, config, now):
        choice = choice.moved(pin.served, "prompt_cache_kept")
    return choice, rating


def _floor(case: Case, advice: Mapping[str, Advice]) -> Choice | None:
    """The choice for the words that a short follow-up leans on."""
    ask, pin = case.ask, case.pin
    if _must_look_back(ask, pin):
        return judging.judged(advice[ask.subject].choice, case.config)
    if not (pin and ask.follow_up) or [pin.turn] == ask.turn_keys:  # an opening follows nothing
        return None
    is_current = case.now < pin.expires and pin.turn in ask.turn_keys
    return pin.choice.inherited() if is_current or not ask.is_whole_question else None


def _must_look_back(ask: Ask, pin: Pin | None) -> bool:
    """Whether this is a follow-up to words on which no decision is remembered."""
    return (pin is None or pin.choice.source == "fail-open") and ask.subject != ask.words


def _pinned(case: Case, choice: Choice) -> Pin:
    ask, pin, conversation, config, now = case
    turn = ask.turn_keys[0] if ask.turn_keys else ""
    stage = judging.stage(ask, pin, choice, config) if config.judges else None
    if pin and choice.source == "cache":
        return pin._replace(conversation=conversation, turn=turn, stage=stage)
    # A choice that no decider made holds for its tool loop, and no longer.
    lifetimes = {"fail-open": config.fail_cache_ttl_s, "header": 0, "default": 0}
    expires = now + lifetimes.get(choice.source, config.cache_ttl_s)
    served, warm_until = (pin.served, pin.warm_until) if pin else (choice.route, 0)
    return Pin(conversation, choice, config.fingerprint, turn, expires, served, warm_until, stage)
