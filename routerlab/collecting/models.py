"""The models that `collect` calls, checked before any call is paid for."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from yarl import URL

from routerlab.collecting.replies_file import call_key
from routerlab.config.schema import Route
from routerlab.errors import RouterlabError
from routerlab.providers.fields import add_fields
from routerlab.providers.model import Model
from routerlab.providers.names import model_id
from routerlab.providers.prices import PRICE_FORMS, Price, list_price
from routerlab.urls import USUAL_KEYS
from routerlab.wire.chat import CHAT
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.values import Json

MIN_RATE = 0.001  # USD per million tokens: below any real price, and above any price per token


@dataclass(frozen=True, eq=False)
class NamedModel:
    """A model under the user's name for it, with all that calling it needs."""

    name: str
    model: Model = field(repr=False)
    url: URL = field(repr=False)
    price: Price
    shared_fields: Json  # what the run adds to every model's requests
    # The user's mapping, completed, for an export.
    route_keys: Mapping[str, Any] = field(repr=False)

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
            route_keys["api_key_env"] = variable
        model = Route.check(route_keys, source)  # its keys for routing only come along to an export
        if (price := model.price or list_price(route_keys["model"], str(url))) is None:
            raise RouterlabError(
                f"No list price is known for {route_keys['model']!r} at {url.origin()}. Give "
                f"the model as {{'target': URL, 'price': PRICE}}. {PRICE_FORMS}."
            )
        if 0 < max(price.input, price.output) < MIN_RATE:
            raise RouterlabError(
                f"The price of {name!r} seems to be per token, and would defeat the spending cap. "
                f"Give it per million tokens: ({1e6 * price.input:g}, {1e6 * price.output:g})."
            )
        return cls(name, model, url, price, shared_fields, route_keys | {"price": price})

    def check_secrets(self) -> None:
        """Raise unless the environment holds the model's key, and those that its headers name."""
        for variable in filter(None, (self.model.api_key_env, *self.model.header_variables)):
            _check_secret(variable, self.name)

    def body(self, asked: ClientRequest) -> Json:
        """Return a request's body with this model's id, and with the fields that the run adds."""
        model, fields = self.model, self.shared_fields
        # In another protocol, the model's own fields are added once it is known what it speaks.
        if asked.protocol is CHAT:
            fields = fields | model.request
        dialect = model.dialects.of(model.model or "")
        return add_fields(asked.body, fields, asked.protocol, dialect) | {"model": model.model}

    def call_key(self, asked: ClientRequest) -> str:
        """Return the key under which this model's reply to a request is stored.

        It has the fields as they were given, since a run may learn to spell them otherwise.
        """
        given = asked.body | self.shared_fields | self.model.request | {"model": self.model.model}
        return call_key(self.name, self.model.params.apply(given))


def _check_secret(variable: str, model_name: str) -> None:
    """Raise unless this environment variable holds something that could be a key."""
    secret = os.environ.get(variable, "").strip()
    if not (secret and secret.isascii() and secret.isprintable()):
        # A key that was pasted where its variable's name belongs must not be shown.
        shown = variable if variable.isupper() else "The variable that the model names"
        raise RouterlabError(f"{shown} holds no key. Set it to the key for {model_name!r}.")
