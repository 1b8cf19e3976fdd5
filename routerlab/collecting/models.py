"""The models that `collect` calls, checked before any call is paid for."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

from yarl import URL

from routerlab.collecting.replies_file import call_key
from routerlab.config.schema import Route
from routerlab.errors import RouterlabError
from routerlab.providers.model import Model
from routerlab.providers.names import model_id
from routerlab.providers.prices import PRICE_FORMS, Price, list_price
from routerlab.urls import USUAL_KEYS
from routerlab.wire.values import Json

Messages: TypeAlias = list[Mapping[str, Any]]


@dataclass(frozen=True, eq=False)
class NamedModel:
    """A model under the user's name for it, with all that calling it needs."""

    name: str
    model: Model = field(repr=False)
    url: URL = field(repr=False)
    price: Price
    shared_fields: Json  # what the run adds to every model's requests
    route_keys: Mapping[str, Any] = field(
        repr=False
    )  # the user's mapping, completed, for an export

    @classmethod
    def from_argument(cls, name: str, given: object, shared_fields: Json) -> Self:
        """Check a base URL or a model's mapping, and fill in the usual id, key and price."""
        route_keys: dict[str, Any] = (
            dict(given) if isinstance(given, Mapping) else {"target": given}
        )
        source = f"The model {name!r}"
        url = Model.check({"target": route_keys.get("target")}, source).url
        if url is None:
            raise RouterlabError(
                f"{source} needs a base URL, such as 'http://localhost:11434/v1', alone or under "
                "the key 'target'."
            )
        # At any other server, such as a gateway, `ollama/llama3` may be the real id.
        usual_id = model_id(name, url) if str(url.origin()) in USUAL_KEYS else name
        route_keys["model"] = route_keys.get("model") or usual_id
        if variable := route_keys.get("api_key_env") or USUAL_KEYS.get(str(url.origin())):
            _check_secret(str(variable), name)
            route_keys["api_key_env"] = variable
        model = Route.check(route_keys, source)  # its keys for routing only come along to an export
        for variable in model.header_variables:
            _check_secret(variable, name)
        if (price := model.price or list_price(route_keys["model"], str(url))) is None:
            raise RouterlabError(
                f"No list price is known for {route_keys['model']!r} at {url.origin()}. Give "
                f"the model as {{'target': URL, 'price': PRICE}}. {PRICE_FORMS}."
            )
        return cls(name, model, url, price, shared_fields, route_keys | {"price": price})

    def body(self, messages: Messages) -> Json:
        """Return the request that sends these messages."""
        fields = self.shared_fields | self.model.request
        return fields | {"model": self.model.model, "messages": messages}

    def call_key(self, messages: Messages) -> str:
        """Return the key under which the reply to these messages is stored."""
        return call_key(self.name, self.model.params.apply(self.body(messages)))


def _check_secret(variable: str, model_name: str) -> None:
    """Raise unless this environment variable holds something that could be a key."""
    secret = os.environ.get(variable, "").strip()
    if not (secret and secret.isascii() and secret.isprintable()):
        # A key that was pasted where its variable's name belongs must not be shown.
        shown = variable if variable.isupper() else "The variable that the model names"
        raise RouterlabError(f"{shown} holds no key. Set it to the key for {model_name!r}.")
