"""The state from which kev rates the previous stage of a conversation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from routerlab.kev.base import Kev
from routerlab.kev.request import Json, flatten


class ConversationState(NamedTuple):
    state: str | dict[str, Any]
    stage_is_whole: bool  # if not, kev's rating of that stage means nothing


def conversation_state(
    kev: Kev, latest_user: str, turns: Sequence[Json], stage_turns: int = 1
) -> ConversationState:
    """The latest message, then as many of the newest turns as kev's budget holds.

    Where no turn fits, the state is the latest message alone, cut to the budget.

    Args:
        turns: Oldest first, each like `{"user": ..., "assistant": ..., "tools": ["edit: ok"]}`.
        stage_turns: How many of the last turns make up the stage to be rated.
    """
    fitting = None
    for count in range(1, len(turns) + 1):
        state = {"latest_user": latest_user, "visible_conversation": list(turns[-count:])}
        if kev.truncate(text := flatten(state)) != text:
            break
        fitting = ConversationState(state, count >= stage_turns)
    return fitting or ConversationState(kev.truncate(latest_user), False)
