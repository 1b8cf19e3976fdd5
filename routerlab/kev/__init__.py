"""kev, a model that answers typed questions about a text in one forward pass.

Users hold a `Kev` (api.py). It wraps a `KevBackend` (backend.py), which either calls a URL
(remote.py) or runs the model in this process (model/). Only model/ and training/ need torch.
"""

from routerlab.kev.api import Kev
from routerlab.kev.conversation import conversation_state

__all__ = ["Kev", "conversation_state"]
