"""Making an application's request safe to send again: nothing is run, and nothing is stored."""

from routerlab.wire.responses import RESPONSES
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.values import Json, dig, objects

# Fields about how the first reply was delivered, kept or billed, and not about what it said.
DELIVERY_FIELDS = {
    *("model", "stream", "stream_options", "background", "store", "service_tier"),
    *("user", "safety_identifier", "metadata", "client_metadata"),
    *("prompt_cache_key", "prompt_cache_retention"),
}
# Built-in tools whose calls come back to the client. A provider runs any other by itself.
CLIENT_TOOLS = ("bash", "text_editor", "computer", "memory", "local_shell", "apply_patch")
TOOL_FIELDS = ("mcp_servers", "web_search_options", "plugins", "search_parameters")
STATE_FIELDS = ("previous_response_id", "conversation", "prompt", "container")


def find_obstacle(request: ClientRequest) -> str | None:
    """Return why a request must not be sent again, as words to follow "they", or else None."""
    body = request.body
    built_in = [tool.parameters for tool in request.content.tools if tool.kind == "built_in"]
    has_provider_tool = not all(
        str(dig(tool, "type")).startswith(CLIENT_TOOLS) for tool in built_in
    )
    # Even an empty object turns web search on.
    if has_provider_tool or any(body.get(field) not in (None, []) for field in TOOL_FIELDS):
        return "offer tools that the provider would run"
    history = request.protocol.history(body)
    if any(map(body.get, STATE_FIELDS)) or any(map(_names_stored_content, history)):
        return "build on what the provider has stored"
    return None


def for_resending(request: ClientRequest) -> ClientRequest:
    """Return the request without its delivery fields, and so that no provider stores it."""
    body = {name: value for name, value in request.body.items() if name not in DELIVERY_FIELDS}
    if request.protocol is RESPONSES:
        body["store"] = False  # in this protocol, storing is the default
        if not all(reasoning.signature for reasoning in request.content.reasoning):
            # Such reasoning is only the id of something in the first provider's store.
            body = RESPONSES.without_reasoning(body, lambda reasoning: not reasoning.signature)
    return ClientRequest(request.protocol, body)


def _names_stored_content(message: Json) -> bool:
    """Tell whether a message is only the id of a stored item, or has the id of an uploaded file."""
    if message.get("type") == "item_reference" or message.keys() == {"id"}:
        return True
    return any(
        dig(holder, "file_id")
        for part in objects(message.get("content"))
        for holder in (part, part.get("source"), part.get("file"))
    )
