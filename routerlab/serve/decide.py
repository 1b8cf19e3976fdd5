"""Which route a request takes: pure functions of request, pin, advice and config."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from routerlab.config.schema import Config, Route
from routerlab.config.urls import shown
from routerlab.serve.ask import ROUTE_HEADER, Ask
from routerlab.serve.body import output_limit, with_params
from routerlab.serve.refusal import Refusal


@dataclass(frozen=True, slots=True)
class Choice:
    """A route and the grounds for it: a decider's advice, or what the rules made of that."""

    route: str
    source: str
    confidence: float = 0.0
    complexity: float | None = None
    simple: float | None = None  # P(trivial or simple)
    rules: tuple[str, ...] = ()  # those that moved it, by the names of their counters

    def moved(self, route: str, rule: str, source: str | None = None) -> "Choice":
        if route == self.route:
            return self
        return replace(self, route=route, source=source or self.source, rules=(*self.rules, rule))


@dataclass(frozen=True, slots=True)
class Pin:
    """What is remembered of a conversation. It holds no text."""

    choice: Choice
    turn: str  # the key of the latest turn
    expires: float  # from then on, the user's words are decided afresh
    served: str  # the route that last answered, which after a relay is not the one chosen


@dataclass(frozen=True, slots=True)
class Plan:
    choice: Choice
    routes: list[str]  # to try in this order
    pin: Pin  # what to remember

    def answered_by(self, name: str) -> Pin:
        return replace(self.pin, served=name)

    def fields(self, config: Config, name: str) -> dict[str, Any]:
        """The header x-kev-route, for the route that answered."""
        route = config.routes[name]
        return {
            "route": name,
            "target": route.url and shown(route.url),
            "model": route.model,
            "confidence": round(self.choice.confidence, 2),
            "complexity": self.choice.complexity,
            "source": self.choice.source,
        }


def questions(ask: Ask, pin: Pin | None, config: Config, now: float) -> list[str]:
    """The texts on which `decide` needs advice; mostly none or one."""
    if _settled(ask, pin, config, now):
        return []
    return [ask.subject, ask.words] if _must_look_back(ask, pin) else [ask.words]


def decide(
    ask: Ask, pin: Pin | None, advice: Mapping[str, Choice], config: Config, now: float
) -> Plan:
    choice = _settled(ask, pin, config, now) or _advised(ask, pin, advice, config)
    routes = config.chain(choice.route)
    if pin and (ask.signed or ask.handles or (_goes_on(ask, pin) and choice.source == "cache")):
        # Go on with the model that has been answering, and never back down its chain.
        at = routes.index(pin.served) if pin.served in routes else None
        routes = config.chain(pin.served) if at is None else routes[at:]
    routes = routes[:1] if ask.handles else _able(ask, routes, config)

    remembered = _pinned(ask, pin, choice, config, now)
    lack = lacks(config.routes[choice.route], ask) if routes[0] != choice.route else None
    if lack and not ask.handles:
        choice = choice.moved(routes[0], f"{lack}_rerouted", lack)
    return Plan(choice, routes, remembered)


def _settled(ask: Ask, pin: Pin | None, config: Config, now: float) -> Choice | None:
    """The choice, where it takes no advice."""
    if ask.selected and ask.selected not in config.routes:
        raise Refusal(400, f"{ROUTE_HEADER} must name one of the routes {list(config.routes)}.")
    bound = pin is not None and (ask.signed or bool(ask.handles))
    if ask.selected and not (pin and bound and pin.served != ask.selected):
        return Choice(ask.selected, "header", 1.0)
    if pin:
        stands = config.decide == "conversation" or pin.turn in ask.turn_keys[:1]
        if bound or _goes_on(ask, pin) or (stands and now < pin.expires):
            return replace(pin.choice, source="cache", rules=())
    if config.format is None and not config.router and ask.images:
        for name, route in config.routes.items():
            if route.multimodal:
                return Choice(name, "image", 1.0)
    if ask.kind == "side" or not ask.words:
        return Choice(config.default_route, "default")
    return None


def _goes_on(ask: Ask, pin: Pin) -> bool:
    """Whether the user has said nothing new, not even before a tool result or a prefill."""
    return ask.kind == "side" or (ask.kind == "continuation" and pin.turn not in ask.turn_keys[1:])


def _advised(ask: Ask, pin: Pin | None, advice: Mapping[str, Choice], config: Config) -> Choice:
    choice = judged(advice[ask.words], config)
    if _must_look_back(ask, pin):
        before = judged(advice[ask.subject], config)
    elif pin and ask.follow_up and [pin.turn] != ask.turn_keys:  # an opening follows nothing
        before = replace(pin.choice, source="cache", rules=())
    else:
        return choice
    # A few words can show that the work has become harder, but never that it has become easier.
    stronger = {*config.chain(before.route), config.complexity_route}
    return choice if choice.route in stronger else before


def _must_look_back(ask: Ask, pin: Pin | None) -> bool:
    """Whether this is a follow-up to words on which no decision is remembered."""
    return (pin is None or pin.choice.source == "fail-open") and ask.subject != ask.words


def judged(advice: Choice, config: Config) -> Choice:
    """kev's advice after the thresholds. A trained router's stands as it is."""
    if advice.source != "kev":
        return advice
    if primary := config.routes[advice.route].primary:
        simple = advice.simple is not None and advice.simple >= config.simple_threshold
        return advice if simple else advice.moved(primary, "upgraded")
    # The score is an expectation, which never quite reaches the top level without rounding.
    score, threshold = advice.complexity, config.complexity_threshold
    hard = score is not None and max(score, math.floor(score + 0.5)) >= threshold
    if hard and config.complexity_route:
        return advice.moved(config.complexity_route, "upgraded")
    if advice.confidence < config.lowconf_min_confidence:
        return advice.moved(config.default_route, "lowconf_demoted")
    return advice


def _pinned(ask: Ask, pin: Pin | None, choice: Choice, config: Config, now: float) -> Pin:
    turn = ask.turn_keys[0] if ask.turn_keys else ""
    if pin and choice.source == "cache":
        return replace(pin, turn=turn)
    # A choice that no decider made holds for its tool loop, and no longer.
    lifetimes = {"fail-open": config.fail_cache_ttl_s, "header": 0, "default": 0}
    lifetime = lifetimes.get(choice.source, config.cache_ttl_s)
    return Pin(choice, turn, now + lifetime, pin.served if pin else choice.route)


def lacks(route: Route, ask: Ask, *, window: bool = True) -> str | None:
    """Why a route cannot take a request, if it is known that it cannot."""
    if route.protocols is not None and ask.protocol.name not in route.protocols:
        return "protocol"
    if route.multimodal is False and ask.images:
        return "image"
    if route.tools is False and ask.tools:
        return "tools"
    if window and route.max_context_tokens:
        output = output_limit(with_params(route.params, ask.body))
        if ask.input_tokens + output > route.max_context_tokens:
            return "overflow"
    return None


def _able(ask: Ask, chain: list[str], config: Config) -> list[str]:
    """The routes of a chain that can take the request, or else another route's chain."""
    routes = config.routes

    def preference(name: str) -> tuple[int, bool]:
        """Routes that declare what is lacking come first, and then the default."""
        route, lack = routes[name], lacks(routes[chain[0]], ask)
        declared = {"overflow": route.max_context_tokens, "image": route.multimodal}
        return -(declared.get(lack or "") or 0), name != config.default_route

    # The size is an estimate. Where nothing seems large enough, the provider has the last word.
    for window in (True, False):
        if able := [name for name in chain if not lacks(routes[name], ask, window=window)]:
            return able
        others = [name for name in routes if not lacks(routes[name], ask, window=window)]
        if reachable := [name for name in others if routes[name].url]:
            return [name for name in config.chain(min(reachable, key=preference)) if name in others]
    speaking = [name for name in [*chain, *routes] if lacks(routes[name], ask) != "protocol"]
    if not speaking:
        raise Refusal(400, f"No route lists {ask.protocol.name!r} among its protocols.")
    return speaking[:1]
