"""What is known of the large providers' addresses. Any other server is found out by calling it."""

import re
from typing import NamedTuple

from yarl import URL

BEARER = "authorization"


class KnownHost(NamedTuple):
    """What is served below a base URL."""

    pattern: str  # of the host and the path, from their start
    protocols: tuple[str, ...]  # the first is preferred for a client that speaks none of them
    key_headers: tuple[str, ...] = (BEARER,)  # tried in turn; a call carries only one


AZURE = r"[^/]+\.(openai\.azure\.com|(services\.ai|cognitiveservices)\.azure\.com)"
BEDROCK = r"bedrock-(runtime|mantle)\.[^/]+\.(amazonaws\.com|api\.aws)"
CLOUDFLARE = r"gateway\.ai\.cloudflare\.com/v1/[^/]+/[^/]+"  # an account, and its gateway
KNOWN_HOSTS = (
    KnownHost(r"([\w-]+\.)?api\.openai\.com/", ("responses", "chat")),
    KnownHost(r"api\.anthropic\.com/", ("messages",), ("x-api-key", BEARER)),
    KnownHost(r"openrouter\.ai/", ("chat", "messages", "responses")),
    KnownHost(r"generativelanguage\.googleapis\.com/", ("chat",)),
    KnownHost(r"([\w-]+-)?aiplatform\.googleapis\.com/", ("chat",)),
    KnownHost(
        rf"({AZURE}|{BEDROCK}|{CLOUDFLARE})/anthropic/", ("messages",), ("x-api-key", BEARER)
    ),
    # Azure's dated API documents `api-key` for a key, and a bearer for a token.
    KnownHost(rf"{AZURE}/openai/deployments/", ("chat",), ("api-key", BEARER)),
    KnownHost(rf"{CLOUDFLARE}/azure-openai/", ("chat",), ("api-key", BEARER)),
    KnownHost(r"[^/]+/openai/deployments/", ("chat",), (BEARER, "api-key")),
    KnownHost(rf"{CLOUDFLARE}/openai/", ("responses", "chat")),
    KnownHost(rf"{CLOUDFLARE}/compat/", ("chat",)),
    KnownHost(rf"{AZURE}/", ("chat", "responses"), (BEARER, "api-key")),
    KnownHost(rf"{BEDROCK}/", ("chat", "responses")),
)


def known_host(url: URL) -> KnownHost | None:
    """Return what is known of a base URL, if anything."""
    place = f"{url.host}{url.path.rstrip('/')}/"
    return next((host for host in KNOWN_HOSTS if re.match(host.pattern, place)), None)
