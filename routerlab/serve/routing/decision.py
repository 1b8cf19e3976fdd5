"""What a decider says about a text, and the decision that the rules make of it."""

from typing import NamedTuple

from routerlab.serve.routing.state import Choice, ConversationState


class Rating(NamedTuple):
    """How well the previous stage was done, from 0 to 1, or else why that is unknown."""

    competence: float | None = None
    unrated: str | None = None


class Advice(NamedTuple):
    """What the decider said about one text."""

    choice: Choice
    rating: Rating = Rating(unrated="no answer")
    unfamiliar: bool | None = None  # None from a decider that cannot tell
    cost: float | None = 0.0  # of asking, in USD; None if unknown


class RoutingDecision(NamedTuple):
    """Where a request goes, and why."""

    choice: Choice
    routes: list[str]  # to try in this order
    state: ConversationState  # what to remember for the conversation's next request
    rating: Rating
