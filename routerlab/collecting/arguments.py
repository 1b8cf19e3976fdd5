"""Checking the arguments of `collect`, before any call is paid for."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import pydantic
from pydantic import BeforeValidator, Field

from routerlab.errors import RouterlabError
from routerlab.experiment.rows.checks import MIN_INPUTS, MIN_MODELS
from routerlab.providers.calls import ONLY_IN_CHAT
from routerlab.providers.model import check_request_fields
from routerlab.wire.chat import CHAT
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.values import Json, as_builtin


class RunLimits(pydantic.BaseModel):
    """How much a run may spend, and how fast. Each description is the remedy in an error."""

    model_config = pydantic.ConfigDict(frozen=True, strict=True)

    max_cost: Annotated[float, BeforeValidator(as_builtin)] = Field(
        ge=0, description="Give an amount in USD, or math.inf."
    )
    concurrency: Annotated[int, BeforeValidator(as_builtin)] = Field(
        ge=1, description="Give a whole number, 1 or more."
    )


def check_run_limits(max_cost: float, concurrency: int) -> RunLimits:
    """Return the limits as Python's own numbers, or raise for the first that cannot be used."""
    try:
        return RunLimits(max_cost=max_cost, concurrency=concurrency)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        remedy = RunLimits.model_fields[name].description
        raise RouterlabError(f"{name} is {fault['input']!r}. {remedy}") from None


def is_router(model: object) -> bool:
    """Tell whether a value in `models` is a fitted router, and not a model to call."""
    return hasattr(model, "predict")


def check_models(models: object, input_count: int, logged_model: str | None) -> None:
    """Raise unless `models` maps names to models, and there are enough of them and of inputs."""
    if not isinstance(models, Mapping) or not all(isinstance(name, str) for name in models):
        raise RouterlabError("models maps each model's name to its base URL, or to a mapping.")
    names = {name for name, model in models.items() if not is_router(model)}
    model_count = len(names | {logged_model} if logged_model else names)
    if model_count < MIN_MODELS or input_count < MIN_INPUTS:
        raise RouterlabError(
            f"Routing needs at least {MIN_MODELS} models and {MIN_INPUTS} distinct inputs, and "
            f"there are {model_count} and {input_count}. Add more."
        )


def check_fields_fit(fields: Json, requests: Iterable[ClientRequest]) -> None:
    """Raise if `request=` has a field of Chat Completions that the inputs' protocol lacks."""
    protocols = {request.protocol.name for request in requests} - {CHAT.name}
    if protocols and (misfits := fields.keys() & {*ONLY_IN_CHAT, "response_format"}):
        raise RouterlabError(
            f"request has {min(misfits)!r}, which does not exist in the inputs' protocol, "
            f"{min(protocols)}. Put it in the 'request' of each model that takes it."
        )


def check_shared_fields(request: Mapping[str, Any] | None) -> Json:
    """Return the fields that `request=` adds to every request, as plain JSON."""
    try:
        return check_request_fields(request or {})
    except ValueError as error:
        raise RouterlabError(f"request cannot be used: {error}.") from None
