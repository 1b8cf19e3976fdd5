"""What all checked settings share: they are frozen, and their errors never quote a secret."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

import pydantic
from pydantic import AfterValidator, Field

from routerlab.errors import RouterlabError

SECRET_KEYS = {"api_key", "key", "token", "auth_token", "password"}


def _check_variable_name(name: str) -> str:
    looks_like_a_key = len(name) > 24 and re.search("[a-z]", name) and re.search(r"\d", name)
    if looks_like_a_key or not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise ValueError("give the name of an environment variable, not the secret itself")
    return name


Variable = Annotated[str, AfterValidator(_check_variable_name)]
Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0)]


class Settings(pydantic.BaseModel):
    """A mapping that a user wrote. A key that is set to null counts as left out."""

    model_config = pydantic.ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @classmethod
    def check(cls, keys: Mapping[str, Any], source: object, *, strict: bool = True) -> Self:
        """Return the settings, or raise an error that names `source` and each wrong key."""
        try:
            return cls.model_validate(keys, extra="forbid" if strict else "ignore")
        except pydantic.ValidationError as error:
            # Pydantic's own message and the traceback would quote values, which may be secret.
            faults = "".join(f"\n  {explain(fault)}" for fault in error.errors())
            raise RouterlabError(f"{source} cannot be used. Correct this:{faults}") from None

    def replace(self, **changes: Any) -> Self:
        """Return new settings with some values changed. The new values are not checked."""
        # `model_copy` would keep what was worked out from the old values.
        values = {name: getattr(self, name) for name in type(self).model_fields}
        return self.model_construct(self.model_fields_set | set(changes), **values | changes)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_secrets(cls, keys: Any) -> Any:
        if not isinstance(keys, Mapping):
            return keys
        if secrets := SECRET_KEYS & keys.keys():
            raise ValueError(
                f"{min(secrets)} would store a secret. Put it in an environment variable, and "
                "name that in api_key_env or auth_token_env"
            )
        return {key: value for key, value in keys.items() if value is not None}


def read_variable(name: str | None) -> str:
    """Return the value of an environment variable without spaces around it, or "" if unset."""
    return os.environ.get(name or "", "").strip()


def explain(fault: Mapping[str, Any], page: str = "docs/config.md") -> str:
    """Return one of pydantic's errors as the key and what is wrong with it."""
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        message = f"there is no such key; {page} lists them"
    return ": ".join(filter(None, [".".join(map(str, fault["loc"])), message]))
