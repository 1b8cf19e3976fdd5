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
    try:
        url = URL(text.strip())
        return url if url.scheme in ("http", "https") and url.host and url.port else None
    except ValueError:
        return None


def is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"


def is_remote(url: URL) -> bool:
    # Local servers announce themselves as 0.0.0.0, and a connection to that stays on the machine.
    return not is_loopback(url.host) and url.host != "0.0.0.0"


def shown(url: URL) -> str:
    """The URL without credentials or query."""
    return f"{url.origin()}{url.raw_path}".rstrip("/")
