"""What is remembered of a conversation between its requests. None of it is the user's text.

A shared store holds these tuples as JSON arrays, so their fields must keep their order.
"""

from typing import NamedTuple, Self

from routerlab.config.schema import Config
from routerlab.digests import conversation_id
from routerlab.serve.routing.request import RoutingRequest

DRAW_DIGITS = 8  # the hex digits at the end of a conversation's id that draw the control group


class Choice(NamedTuple):
    """A route, and why it was chosen."""

    route: str
    source: str  # the rule or the decider that chose it, as docs/endpoint.md lists them
    confidence: float = 0.0
    complexity: float | None = None  # kev's score, from 0 to 3
    simple: float | None = None  # kev's probability that the task is trivial or simple
    category: str | None = None  # the route that kev named
    rules: tuple[str, ...] = ()  # the rules that then moved it to another route

    def moved_to(self, route: str, rule: str, source: str | None = None) -> Self:
        """Return this choice with another route, noting the rule that moved it."""
        if route == self.route:
            return self
        return self._replace(route=route, source=source or self.source, rules=(*self.rules, rule))

    def inherited(self) -> Self:
        """Return this choice as a later request of the conversation takes it over."""
        return self._replace(source="cache", rules=())


class Conversation(NamedTuple):
    """What never changes about a conversation."""

    id: str  # ends in hex digits that are as good as random
    control_share: float  # as it was when the conversation began

    @property
    def is_control(self) -> bool:
        """Whether it is in the control group, which always takes the default route."""
        draw: float = int(self.id[-DRAW_DIGITS:], 16) / 16**DRAW_DIGITS  # from 0 to 1
        return draw < self.control_share


class Stage(NamedTuple):
    """One turn of the user's, with the requests that inherit its decision. kev may rate it."""

    category: str
    revision: str
    rubric: str
    routes: tuple[str, ...] = ()  # the routes that have answered in it
    is_complete: bool = False  # its latest request was answered to the end


class ConversationState(NamedTuple):
    """What is remembered of a conversation."""

    conversation: Conversation
    choice: Choice
    revision: str  # the fingerprint of the config that made the choice
    turn: str  # the key of the latest turn
    expires: float  # from then on, the user's words are decided afresh
    served_by: str  # the route that last answered, which after a relay is not the one chosen
    warm_until: float = 0  # when that route's prompt cache lapses, if it has a price
    stage: Stage | None = None  # None if it cannot be rated
    foreign_reasoning: str = ""  # marks what is not from `served_by`'s vendor; see reasoning.py

    def answered_by(self, route: str, config: Config, now: float, *, is_complete: bool) -> Self:
        """Return the state after a route has answered, in whole or so far in part."""
        price, stage = config.routes[route].price, self.stage
        if stage:
            routes = tuple(sorted({*stage.routes, route}))
            stage = stage._replace(routes=routes, is_complete=is_complete)
        has_prompt_cache = price is not None and price.cache_read is not None
        warm_until = now + config.prompt_cache_ttl_s if has_prompt_cache else 0
        return self._replace(served_by=route, warm_until=warm_until, stage=stage)


def resume_conversation(
    request: RoutingRequest,
    state: ConversationState | None,
    config: Config,
    now: float,
    *,
    new_name: str,
    is_borrowed: bool,
) -> tuple[Conversation, ConversationState | None]:
    """Return a request's conversation, and as much of the recalled state as applies to it.

    Args:
        new_name: What to call the conversation if it is new, and the client has no name for it.
        is_borrowed: Whether the state is from an earlier request that opened in the same way.
    """
    if is_borrowed and state and now >= state.expires:
        state = None
    is_same_conversation = not is_borrowed or bool(request.user) or request.is_retry
    if state and is_same_conversation:
        conversation = state.conversation
    else:
        name = request.session or request.thread or new_name
        conversation = Conversation(conversation_id(request.account, name), config.control_share)
        if state and not (conversation.is_control or state.conversation.is_control):
            # It takes over the other's choice, but neither its relay nor its prompt cache.
            state = state._replace(served_by=state.choice.route, warm_until=0)
        else:
            state = None
    if state and not (state.choice.route in config.routes and state.served_by in config.routes):
        state = None  # a new revision has removed its route
    return conversation, state
