"""kev, a model that answers typed questions about a text in one forward pass."""

from routerlab.kev.base import Kev
from routerlab.kev.conversation import conversation_state

__all__ = ["Kev", "conversation_state"]
