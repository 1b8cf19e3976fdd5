"""Anthropic's Messages."""

from routerlab.wire.messages.codec import COUNT_TOKENS, MESSAGES

__all__ = ["COUNT_TOKENS", "MESSAGES"]
