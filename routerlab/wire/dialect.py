"""How one model's API differs from its protocol's plainest form."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Dialect:
    """What a translation must heed for one model. `providers/dialects.py` knows whose is which."""

    refused_options: frozenset[str] = frozenset()
    max_output_limit: int | None = None  # it refuses a request that allows a longer reply
    # Chat Completions
    output_limit_field: str = "max_tokens"
    sends_reasoning_back: Literal["never", "if any", "always"] = "if any"
    call_id_pattern: str = ".{1,40}"
    takes_stream_options: bool = True
    is_gemini: bool = False  # it needs plain schemas, and a signature on each step's first call
    # Messages
    is_claude: bool = False
    default_output_limit: int = 8192  # the protocol requires one
    thinking: Literal["budget", "adaptive"] = "budget"
    caches_on_request: bool = False  # it caches a prompt only if a top-level field asks it to
    # Responses
    encrypts_reasoning: bool = False
