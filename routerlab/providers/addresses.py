"""From a model's base URL to the URL of a call."""

import functools
import re

from yarl import URL

CALL_PATH = re.compile(r"/(chat/completions|messages|responses)$")
VERSIONED = re.compile(r"/v\d+((alpha|beta)\d*)?(/openai)?$|/deployments/[^/]+$")


def candidate_bases(url: URL, protocol: str) -> list[URL]:
    """Return the base URLs that a user may have meant, the likeliest first.

    There are two if the URL names no version, as it may or may not lack a /v1.

    >>> [str(url) for url in candidate_bases(URL("http://localhost:8000/llm"), "chat")]
    ['http://localhost:8000/llm', 'http://localhost:8000/llm/v1']
    """
    root, names_a_call = CALL_PATH.subn("", url.raw_path.rstrip("/"))
    if names_a_call or VERSIONED.search(root):
        roots = [root]
    elif root in ("", "/api") or protocol == "messages":  # Anthropic's SDK adds the /v1
        roots = [f"{root}/v1", root]
    else:  # OpenAI's SDK adds nothing
        roots = [root, f"{root}/v1"]
    return [url.with_path(root, encoded=True, keep_query=True) for root in roots]


@functools.lru_cache(256)
def call_url(base: URL, path: str, query: str = "") -> URL:
    """Return the URL of a path below a base URL, with both queries and no credentials."""
    query = "&".join(filter(None, [base.raw_query_string, query]))
    ending = f"{path}?{query}" if query else path
    return URL(f"{base.origin()}{base.raw_path.rstrip('/')}{ending}", encoded=True)


class BaseUrls:
    """The base URLs at which a model may be served, until an answer shows which is right."""

    def __init__(self, url: URL) -> None:
        self._url = url
        self._by_protocol: dict[str, list[URL]] = {}

    def to_try(self, protocol: str) -> list[URL]:
        """Return the base URLs to try in turn, for as long as the answer is `is_wrong_path`."""
        if protocol not in self._by_protocol:
            self._by_protocol[protocol] = candidate_bases(self._url, protocol)
        return self._by_protocol[protocol]

    def confirm(self, protocol: str, base: URL) -> None:
        """Remember the base URL that has answered."""
        self._by_protocol[protocol] = [base]


def is_wrong_path(status: int) -> bool:
    """Tell whether a status may mean that nothing is served at a URL."""
    return status in (404, 405)
