"""OpenAI's Chat Completions, which most other providers speak too."""

from routerlab.wire.chat.codec import CHAT

__all__ = ["CHAT"]
