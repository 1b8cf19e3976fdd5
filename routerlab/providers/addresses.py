"""From a model's base URL to the address of a call: its protocol, its URL and its key's header."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from yarl import URL

from routerlab.providers.hosts import BEARER, known_host
from routerlab.wire.detect import PROTOCOLS
from routerlab.wire.protocol import Protocol
from routerlab.wire.values import Json

CALL_PATH = re.compile(r"/(chat/completions|messages|responses)$")
VERSIONED = re.compile(r"/v\d+((alpha|beta)\d*)?(/openai)?$|/deployments/[^/]+$")
# A 404 that says this has found the path, and misses something that the request names.
MISSING_THING = re.compile(
    r"(?<![/a-z])(model|previous.response|deployment|with id|no such \w+ object|no endpoints)",
    re.IGNORECASE,
)
MODEL_NEEDS_OTHER_PROTOCOL = re.compile(
    r"(only|not) supported in (the )?/?v1/|not a chat model"  # OpenAI
    r"|operation does not work with the specified model"  # Azure
    r"|does not support the '/v1/|isn't supported on this route"  # Bedrock
)
# OpenAI's newer models take tools together with reasoning only in Responses.
REQUEST_NEEDS_OTHER_PROTOCOL = re.compile(r"not supported for \S+ in /v1/chat/completions")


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


class Address(NamedTuple):
    """One way of reaching a model."""

    protocol: Protocol
    base: URL
    key_header: str


class Addresses:
    """The ways in which a model may be reached, until answers show which are right.

    Args:
        declared: The names of the protocols that the user says it speaks.

    Attributes:
        source: How its protocols are known: "config", "host", or "calls" if they must be found out.
    """

    def __init__(self, url: URL | None, declared: Sequence[str] | None) -> None:
        self._url, self._host = url, known_host(url) if url else None
        names = declared or (self._host.protocols if self._host else PROTOCOLS)
        self.source = "config" if declared else "host" if self._host else "calls"
        self._possible = [PROTOCOLS[name] for name in dict.fromkeys(names)]
        self._confirmed: dict[Protocol, Address] = {}

    def speaks(self, protocol: Protocol) -> bool:
        """Tell whether the model speaks a protocol, or may yet turn out to."""
        return protocol in self._possible

    def is_confirmed(self, protocol: Protocol) -> bool:
        """Tell whether the model has answered in a protocol."""
        return protocol in self._confirmed

    def protocols_for(self, client: Protocol) -> list[Protocol]:
        """Return the protocols to try for a client: its own, and then those that have worked."""
        return sorted(self._possible, key=lambda p: (p is not client, p not in self._confirmed))

    def to_try(self, protocol: Protocol, *, has_key: bool) -> list[list[Address]]:
        """Return, for each base URL to try, an address for each header that may carry the key."""
        if address := self._confirmed.get(protocol):
            return [[address]]
        assert self._url is not None
        usual = (BEARER, "x-api-key") if protocol.name == "messages" else (BEARER,)
        headers = self._host.key_headers if self._host else usual
        return [
            [Address(protocol, base, header) for header in (headers if has_key else headers[:1])]
            for base in candidate_bases(self._url, protocol.name)
        ]

    def confirm(self, address: Address, absent: Sequence[Protocol]) -> None:
        """Remember an address that has answered, and the protocols not found before it."""
        self._confirmed[address.protocol] = address
        if absent:
            gone = {protocol for protocol in absent if protocol not in self._confirmed}
            self._possible = [protocol for protocol in self._possible if protocol not in gone]

    def describe(self) -> Json:
        """Return the names of the protocols that it speaks and of those not tried yet."""
        is_known = {p.name: self.source != "calls" or p in self._confirmed for p in self._possible}
        return {
            "speaks": [name for name, known in is_known.items() if known],
            "untried": [name for name, known in is_known.items() if not known],
            "source": self.source,
        }


def is_wrong_path(status: int, error: str) -> bool:
    """Tell whether a response says that nothing is served at its URL."""
    return status in (405, 501) or (status == 404 and not MISSING_THING.search(error))


def is_wrong_protocol(status: int, error: str) -> bool:
    """Tell whether a response says that this model, or this request, needs another protocol."""
    wordings = (MODEL_NEEDS_OTHER_PROTOCOL, REQUEST_NEEDS_OTHER_PROTOCOL)
    return status in (400, 404) and any(words.search(error) for words in wordings)
