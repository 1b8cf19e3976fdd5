"""What deciding works with and leaves behind. All of it is plain data, and none of it is text."""

from typing import Any, NamedTuple

from routerlab.config.schema import Config


class Choice(NamedTuple):
    """A route and the grounds for it: a decider's advice, or what the rules made of that."""

    route: str
    source: str
    confidence: float = 0.0
    complexity: float | None = None
    simple: float | None = None  # P(trivial or simple)
    category: str | None = None  # the route that kev named
    rules: tuple[str, ...] = ()  # those that moved it

    def moved(self, route: str, rule: str, source: str | None = None) -> "Choice":
        if route == self.route:
            return self
        return self._replace(route=route, source=source or self.source, rules=(*self.rules, rule))

    def inherited(self) -> "Choice":
        return self._replace(source="cache", rules=())


class Rating(NamedTuple):
    """How well the previous stage was done, from 0 to 1, or else why nobody knows."""

    competence: float | None = None
    unrated: str | None = None


class Advice(NamedTuple):
    choice: Choice
    rating: Rating = Rating(unrated="no answer")
    unfamiliar: bool | None = None  # None from a decider that cannot tell
    cost: float | None = 0.0  # USD


class Conversation(NamedTuple):
    id: str  # ends in hex digits that are as good as random
    control_share: float  # as it was when the conversation began

    @property
    def control(self) -> bool:
        return int(self.id[-8:], 16) < self.control_share * 16**8


class Stage(NamedTuple):
    """One turn of the user's, with the requests that inherit its decision."""

    category: str
    revision: str
    rubric: str
    routes: tuple[str, ...] = ()  # those that have answered
    whole: bool = False  # its latest request was answered to the end


class Pin(NamedTuple):
    """What is remembered of a conversation."""

    conversation: Conversation
    choice: Choice
    revision: str  # that made the choice
    turn: str  # the key of the latest turn
    expires: float  # from then on, the user's words are decided afresh
    served: str  # the route that last answered, which after a relay is not the one chosen
    warm_until: float = 0  # when that route's prompt cache lapses, if it has a price
    stage: Stage | None = None  # if it could be rated

    def answered_by(self, name: str, config: Config, now: float, *, whole: bool) -> "Pin":
        price, stage = config.routes[name].price, self.stage
        cached = price is not None and price.cache_read is not None
        if stage:
            stage = stage._replace(routes=tuple(sorted({*stage.routes, name})), whole=whole)
        warm_until = now + config.prompt_cache_ttl_s if cached else 0
        return self._replace(served=name, warm_until=warm_until, stage=stage)


class Plan(NamedTuple):
    choice: Choice
    routes: list[str]  # to try in this order
    pin: Pin  # what to remember
    rating: Rating

    def fields(self, config: Config, name: str) -> dict[str, Any]:
        """The header x-kev-route, for the route that answered."""
        route = config.routes[name]
        return {
            "route": name,
            "target": route.shown_url,
            "model": route.model,
            "confidence": round(self.choice.confidence, 2),
            "complexity": self.choice.complexity,
            "source": self.choice.source,
        }
