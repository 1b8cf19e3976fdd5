"""Who may use the endpoint, and which of a client's credentials may travel further."""

import functools
import hmac
from collections.abc import Mapping

from routerlab.config.schema import Config
from routerlab.errors import RouterlabError
from routerlab.serve.http.refusal import Refusal
from routerlab.urls import is_loopback, web_url

KEY_HEADERS = ("authorization", "x-api-key", "openai-organization", "openai-project")


class Access:
    """Admits requests: those with the config's token, or without one, those from this machine."""

    def __init__(self, config: Config, host: str) -> None:
        self._token = config.auth_token
        if config.auth_token_env and not self._token:
            raise RouterlabError(
                f"Set {config.auth_token_env} to the token that clients must send."
            )
        if not self._token and not is_loopback(host):
            raise RouterlabError(
                f"On {host}, other machines could spend your keys. Add auth_token_env to the "
                "config, naming a variable that holds the token that clients must send."
            )

    def admit(self, headers: Mapping[str, str]) -> dict[str, str]:
        """Refuse a request, or return its credentials without the endpoint's own token."""
        # Any web page can make a browser post to loopback, or point its own name at it.
        if "origin" in headers and not _is_loopback_url(headers["origin"]):
            raise Refusal(403, "Requests from web pages on other hosts are refused.")
        keys = {name: headers[name] for name in KEY_HEADERS if name in headers}
        if not self._token:
            if not _is_loopback_url(f"http://{headers.get('host')}"):
                raise Refusal(403, "The Host header must be localhost or a loopback address.")
            return keys
        if not any(map(self._is_token, keys.values())):
            raise Refusal(401, "Send the endpoint's token as the API key.")
        return {name: value for name, value in keys.items() if self._token not in value}

    def _is_token(self, value: str) -> bool:
        scheme, _, rest = value.partition(" ")
        token = rest.strip() if scheme.lower() == "bearer" and rest else value
        return hmac.compare_digest(token.encode(), self._token.encode())


@functools.lru_cache(64)
def _is_loopback_url(text: str) -> bool:
    url = web_url(text)
    return url is not None and is_loopback(url.host)
