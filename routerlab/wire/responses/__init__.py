"""OpenAI's Responses."""

from routerlab.wire.responses.codec import RESPONSES

__all__ = ["RESPONSES"]
