"""What routerlab needs to know about a URL: where it leads, and how to show it."""

import ipaddress

from yarl import URL

OPENAI = "https://api.openai.com"
USUAL_KEYS = {
    OPENAI: "OPENAI_API_KEY",
    "https://api.anthropic.com": "ANTHROPIC_API_KEY",
    "https://openrouter.ai": "OPENROUTER_API_KEY",
}


def web_url(text: str) -> URL | None:
    """Return the http or https URL that a text holds, or None."""
    try:
        url = URL(text.strip())
        return url if url.scheme in ("http", "https") and url.host and url.port else None
    except ValueError:
        return None


def is_loopback(host: str | None) -> bool:
    """Tell whether a host is `localhost` or a loopback address."""
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"


def is_remote(url: URL) -> bool:
    """Tell whether a request to a URL leaves this machine."""
    # Local servers announce themselves as 0.0.0.0, and a connection to that stays on the machine.
    return not is_loopback(url.host) and url.host != "0.0.0.0"


def shown(url: URL) -> str:
    """Return the URL without credentials or query, so that it can be printed."""
    return f"{url.origin()}{url.raw_path}".rstrip("/")
