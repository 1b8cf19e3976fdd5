"""Making a client's request into a call that a model accepts.

The endpoint and `collect` both go through `CallSearch`. They differ only in how they send.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias

from routerlab.providers.addresses import (
    MODEL_NEEDS_OTHER_PROTOCOL,
    Address,
    is_wrong_path,
    is_wrong_protocol,
)
from routerlab.providers.dialects import corrected
from routerlab.providers.model import Model
from routerlab.providers.params import Params
from routerlab.wire.chat import CHAT
from routerlab.wire.dialect import Dialect
from routerlab.wire.drafts import Untranslatable
from routerlab.wire.failures import Failure, classify_failure
from routerlab.wire.protocol import Protocol, model_name
from routerlab.wire.request import OUTPUT_LIMITS, output_limit
from routerlab.wire.translation.options import IRRELEVANT, SHARED
from routerlab.wire.translation.request import ClientRequest, Translated
from routerlab.wire.values import Json

NextStep: TypeAlias = (
    Literal["another protocol", "another path", "another header", "another dialect"] | None
)
MAX_CORRECTIONS = 6  # of one request's dialect, as a provider's refusals may contradict each other
WEB_PAGE = "text/html"
ONLY_IN_CHAT = ("seed", "frequency_penalty", "presence_penalty")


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
        self._corrected: Dialect | None = None  # on trial, until the model answers in it
        self._next_step: NextStep = None  # what the latest response calls for

    def __iter__(self) -> Iterator[PreparedCall]:
        addresses, problem = self._model.addresses, None
        for protocol in addresses.protocols_for(self._request.protocol):
            try:
                yield from self._calls_in(protocol)
            except Untranslatable as error:
                problem = problem or str(error)
                continue
            if self.found_no_path and not addresses.is_confirmed(protocol):
                self._absent.append(protocol)
            elif self._next_step != "another protocol":
                return
        if problem:
            raise Untranslatable(problem)

    def is_settled(self, call: PreparedCall, status: int, content_type: str, error: str) -> bool:
        """Tell whether a response is the model's answer, good or bad, and learn from it.

        Args:
            error: The words of its body, if it is an error.
        """
        self._next_step = None
        if status == 200 and content_type.startswith(WEB_PAGE):
            self._next_step = "another path"  # a server with a web interface may show it anywhere
        elif status == 200:
            self._remember(call)
        elif is_wrong_protocol(status, error):
            self._next_step = "another protocol"
            # Where clients name the model, the next one may well speak this protocol.
            if self._model.model and MODEL_NEEDS_OTHER_PROTOCOL.search(error):
                self._absent.append(call.address.protocol)
        elif is_wrong_path(status, error):
            self._next_step = "another path"
        elif status in (401, 403) and classify_failure(status, error) is Failure.UNAUTHORIZED:
            self._next_step = "another header"
        elif status in (400, 422) and (call.translated or self._is_own_request):
            dialect = corrected(call.dialect, error)
            if dialect != call.dialect:
                self._corrected, self._next_step = dialect, "another dialect"
        return not self._next_step

    @property
    def found_no_path(self) -> bool:
        """Whether the latest response said that nothing is served at its URL."""
        return self._next_step == "another path"

    def _remember(self, call: PreparedCall) -> None:
        """Keep what it took to get an answer."""
        self._model.addresses.confirm(call.address, self._absent)
        if self._corrected:
            options = {**self._request.content.options, **_overrides(self._model)}
            self._model.dialects.remember(self._model_id, self._corrected, options)

    def _calls_in(self, protocol: Protocol) -> Iterator[PreparedCall]:
        for addresses in self._model.addresses.to_try(protocol, has_key=bool(self._model.key)):
            for address in addresses:  # the same URL, with the key in each of its headers
                yield from self._calls_to(address)
                if self._next_step != "another header":
                    break
            if not self.found_no_path:
                return

    def _calls_to(self, address: Address) -> Iterator[PreparedCall]:
        """Yield a call, and a corrected one for as long as a refusal leads to a new body."""
        self._corrected = None
        sent: list[Json] = []
        while len(sent) <= MAX_CORRECTIONS and (call := self._prepare(address)).body not in sent:
            sent.append(call.body)
            yield call
            if self._next_step != "another dialect":
                return

    def _prepare(self, address: Address) -> PreparedCall:
        model, request, protocol = self._model, self._request, address.protocol
        dialect = self._corrected or model.dialects.of(self._model_id)
        if protocol is not request.protocol:
            return self._translate(address, dialect)
        body = request.in_own_protocol(dialect, self._foreign_reasoning)
        if self._own_protocol_fields:
            body = body | self._own_protocol_fields
        body = model.adapt_body(body, protocol)
        if not self._is_own_request:
            return PreparedCall(address, body, dialect, [])
        refused = sorted(dialect.refused_options & body.keys())
        fitting = Params(
            drop=tuple(refused),
            rename={"max_tokens": dialect.output_limit_field} if protocol is CHAT else {},
            cap={"max_tokens": dialect.max_output_limit} if dialect.max_output_limit else {},
        )
        return PreparedCall(address, fitting.apply(body), dialect, refused)

    def _translate(self, address: Address, dialect: Dialect) -> PreparedCall:
        model, request, protocol = self._model, self._request, address.protocol
        overrides, left_out = _overrides(model), []
        limit = output_limit(overrides) or output_limit(request.body)
        if dialect.max_output_limit and limit > dialect.max_output_limit:
            overrides["max_output_tokens"] = dialect.max_output_limit
            left_out.append(f"output above {dialect.max_output_limit} tokens")
        # No later turn follows a request of routerlab's own, so a cache would only add to its cost.
        written_in = replace(dialect, caches_on_request=False) if self._is_own_request else dialect
        translated = request.translate(protocol, written_in, self._foreign_reasoning, overrides)
        fields = self._untranslated_fields(translated)
        body = model.adapt_body({"model": self._model_id} | translated.body, protocol, fields)
        left_out += [name for name in translated.left_out if name not in fields]
        return PreparedCall(address, body, dialect, left_out, translated)

    def _untranslated_fields(self, translated: Translated) -> Json:
        """Return the fields of the model's `request` that are taken to be in its own protocol."""
        not_written = {*translated.left_out, *IRRELEVANT} - {*ONLY_IN_CHAT}
        return {
            name: value
            for name, value in self._model.request.items()
            if name not in (*SHARED, *OUTPUT_LIMITS)
            and (name in not_written or self._request.body.get(name) != value)
        }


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
