"""The state from which kev rates the previous stage of a conversation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from routerlab.kev.api import Kev
from routerlab.kev.request import Json, flatten


class RatingState(NamedTuple):
    """The state to send to kev, and whether it shows all of the stage that is to be rated."""

    state: str | dict[str, Any]
    stage_is_whole: bool  # if not, kev's rating of that stage means nothing


def conversation_state(
    kev: Kev, latest_user: str, turns: Sequence[Json], stage_turns: int = 1
) -> RatingState:
    """Return a state with the latest message, and as many of the newest turns as kev can read.

    Where no turn fits, the state is the latest message alone, truncated.

    Args:
        kev: The model that will read the state.
        latest_user: The user's latest message.
        turns: Oldest first, each like `{"user": ..., "assistant": ..., "tools": ["edit: ok"]}`.
        stage_turns: How many of the last turns make up the stage to be rated.
    """
    fitting = None
    for count in range(1, len(turns) + 1):
        state = {"latest_user": latest_user, "visible_conversation": list(turns[-count:])}
        text = flatten(state)
        if kev.truncate(text) != text:
            break
        fitting = RatingState(state, count >= stage_turns)
    return fitting or RatingState(kev.truncate(latest_user), False)
