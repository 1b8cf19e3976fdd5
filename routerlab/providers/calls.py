"""Making a client's request into a call that a model accepts.

The endpoint and `collect` both go through `CallSearch`. They differ only in how they send.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from routerlab.providers.addresses import Address, is_wrong_path
from routerlab.providers.model import Model
from routerlab.providers.params import Params
from routerlab.wire.chat import CHAT
from routerlab.wire.dialect import Dialect
from routerlab.wire.drafts import Untranslatable
from routerlab.wire.protocol import Protocol, model_name
from routerlab.wire.request import OUTPUT_LIMITS, output_limit
from routerlab.wire.translation.options import SHARED
from routerlab.wire.translation.request import ClientRequest, Translated
from routerlab.wire.values import Json

NextStep: TypeAlias = Literal["another path", "another header", "another dialect"] | None


class PreparedCall(NamedTuple):
    """A request as one model gets it."""

    address: Address
    body: Json
    dialect: Dialect
    left_out: list[str]  # the names of what the client asked for and the model does not get
    translated: Translated | None = None  # None if the model speaks the client's protocol


class CallSearch:
    """The ways of calling a model with one request, the likeliest first.

    Send each call that this yields, until `is_settled` says that its response is the answer, or
    none is left. What worked is remembered, so that later requests need only one call. Iterating
    raises `Untranslatable` if the request cannot be written in any protocol that is left.

    Args:
        foreign_reasoning: As for `ClientRequest.in_own_protocol`.
        own_protocol_fields: Added to the body, if it is not translated.
        is_own_request: routerlab wrote the request, so it may be fitted to the model's dialect
            even in the same protocol.
    """

    def __init__(
        self,
        model: Model,
        request: ClientRequest,
        *,
        foreign_reasoning: int = 0,
        own_protocol_fields: Json | None = None,
        is_own_request: bool = False,
    ) -> None:
        self._model, self._request, self._model_id = model, request, model_id_for(model, request)
        self._foreign_reasoning, self._is_own_request = foreign_reasoning, is_own_request
        self._own_protocol_fields = own_protocol_fields
        self._absent: list[Protocol] = []
        self._next_step: NextStep = None  # what the latest response calls for

    def __iter__(self) -> Iterator[PreparedCall]:
        addresses, problem = self._model.addresses, None
        for protocol in addresses.protocols_for(self._request.protocol):
            try:
                yield from self._calls_in(protocol)
            except Untranslatable as error:
                problem = problem or str(error)
                continue
            if not self.found_no_path or addresses.is_confirmed(protocol):
                return
            self._absent.append(protocol)
        if problem:
            raise Untranslatable(problem)

    def is_settled(self, call: PreparedCall, status: int, error: str = "") -> bool:
        """Tell whether a response is the model's answer, good or bad, and learn from it.

        Args:
            error: The words of its body, if it is an error.
        """
        self._next_step = None
        if status == 200:
            self._model.addresses.confirm(call.address, self._absent)
        elif is_wrong_path(status, error):
            self._next_step = "another path"
        elif status in (401, 403):
            self._next_step = "another header"
        elif status in (400, 422) and (call.translated or self._is_own_request):
            has_learned = self._model.dialects.learn(self._model_id, call.dialect, error)
            self._next_step = "another dialect" if has_learned else None
        return not self._next_step

    @property
    def found_no_path(self) -> bool:
        """Whether the latest response said that nothing is served at its URL."""
        return self._next_step == "another path"

    def _calls_in(self, protocol: Protocol) -> Iterator[PreparedCall]:
        for addresses in self._model.addresses.to_try(protocol, has_key=bool(self._model.key)):
            for address in addresses:  # the same URL, with the key in each of its headers
                yield (call := self._prepare(address))
                while self._next_step == "another dialect":
                    sent, call = call, self._prepare(address)
                    if call.body == sent.body:
                        return
                    yield call
                if self._next_step != "another header":
                    break
            if not self.found_no_path:
                return

    def _prepare(self, address: Address) -> PreparedCall:
        model, request, protocol = self._model, self._request, address.protocol
        dialect = model.dialects.of(self._model_id)
        if protocol is not request.protocol:
            return self._translate(address, dialect)
        body = request.in_own_protocol(dialect, self._foreign_reasoning)
        if self._own_protocol_fields:
            body = body | self._own_protocol_fields
        body = model.adapt_body(body, protocol)
        if not self._is_own_request:
            return PreparedCall(address, body, dialect, [])
        refused = sorted(dialect.refused_options & body.keys())
        fitting = Params(drop=tuple(refused), rename={"max_tokens": dialect.output_limit_field})
        return PreparedCall(address, fitting.apply(body), dialect, refused)

    def _translate(self, address: Address, dialect: Dialect) -> PreparedCall:
        model, request, protocol = self._model, self._request, address.protocol
        translated = request.translate(
            protocol, dialect, self._foreign_reasoning, _overrides(model)
        )
        # The model's other fields are in its own protocol, unless they were just translated.
        fields = {
            name: value
            for name, value in model.request.items()
            if name not in (*SHARED, *OUTPUT_LIMITS)
            and (name in translated.left_out or request.body.get(name) != value)
        }
        body = model.adapt_body({"model": self._model_id} | translated.body, protocol, fields)
        left_out = [name for name in translated.left_out if name not in fields]
        return PreparedCall(address, body, dialect, left_out, translated)


def model_id_for(model: Model, request: ClientRequest) -> str:
    """Return the id that a call will ask for: the model's own, or else the client's."""
    return model.model or model_name(request.body) or ""


def why_untranslatable(model: Model, request: ClientRequest) -> str | None:
    """Return what a request needs that no protocol of a model's can express, or None."""
    protocols = model.addresses.protocols_for(request.protocol)
    if protocols[0] is request.protocol:
        return None
    dialect, problems = model.dialects.of(model_id_for(model, request)), []
    for protocol in protocols:
        try:
            request.check(protocol, dialect, _overrides(model))
        except Untranslatable as error:
            problems.append(str(error))
        else:
            return None
    return problems[0]


def _overrides(model: Model) -> Json:
    """Return the options that a model's `request` sets, and as None those that it drops."""
    if not (model.request or model.params.drop):
        return {}
    overrides = CHAT.read_options({k: v for k, v in model.request.items() if k in SHARED})
    if limit := output_limit(model.request):
        overrides["max_output_tokens"] = limit
    return overrides | dict.fromkeys(model.params.drop)
