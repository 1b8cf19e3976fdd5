"""What routerlab asks kev. The first two are kev-router's questions, word for word."""

from collections.abc import Mapping
from typing import Any


def route_question(criteria: Mapping[str, str]) -> dict[str, Any]:
    """Return the question that picks a route, given a description of what each is for."""
    return {
        "type": "choice",
        "instructions": "Which model route should handle this request?",
        "criteria": dict(criteria),
    }


COMPLEXITY: dict[str, Any] = {
    "type": "score",
    "instructions": "Overall task complexity",
    "criteria": ["trivial", "simple", "moderate", "complex"],
}

# These two are asked about a `conversation_state`.
COMPETENCE: dict[str, Any] = {
    "type": "score",
    "instructions": "How well did the assistant do the last task in visible_conversation?",
    "criteria": ["failed", "partly done", "done"],
}
APPLICABLE: dict[str, Any] = {
    "type": "noul",
    "instructions": "Does a problem with that last task still affect the request in latest_user?",
}
