"""Dropping keys, headers and the like from a call, whichever reader it came from."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

from routerlab.experiment.loading.tables.columns import normalise_name
from routerlab.traffic.call import LoggedCall
from routerlab.wire.translation.request import ClientRequest

# These are matched against names as `normalise_name` leaves them.
PRIVATE_NAME = re.compile(
    r"apikey|accesskey|privatekey|secret|passw(or)?d|authorization|credential|cookie|header"
    r"|(access|auth|session|bearer|api|refresh|azuread|hf)token$|apibase|baseurl|metadata$"
    r"|^(user|key|token|auth|bearer|safetyidentifier|ip)$"
    r"|(client|remote|source|user|request(er)?)(ip|addr)(ress)?$|ipaddr|forwardedfor|email|userid$"
)
# The conversation and the schemas are the request itself, whatever their fields are called.
CONTENT_FIELDS = {"messages", "input", "system", "instructions"}
SCHEMA_ENDINGS = ("parameters", "schema", "guided_json", "input_examples")
KEY_TEXT = re.compile(
    r"\b(?:(?:sk|pk|gsk|xai|hf)[-_][\w-]{12,}|AIza[\w-]{20,}|AKIA\w{16}|Bearer +\S{8,})"
    r"|[?&](?:api[-_]?)?(?:key|token)=|://[^/\s]+:[^/\s]+@"
)


def without_secrets(call: LoggedCall) -> LoggedCall:
    """Return the call without the fields and labels that may hold a key or identify a user."""
    labels = {
        name: value
        for name, value in call.labels.items()
        if not _is_private(name) and not KEY_TEXT.search(str(value))
    }
    request = call.request
    if request is not None:
        body = {
            name: value if name in CONTENT_FIELDS else _cleaned(name, value)
            for name, value in request.body.items()
            if not _is_private(name)
        }
        request = request if body == request.body else ClientRequest(request.protocol, body)
    # A provider's error may quote the key that it refused.
    reply = call.reply._replace(error=call.reply.error and "the call failed")
    return replace(call, request=request, reply=reply, labels=labels)


def _cleaned(name: str, value: Any) -> Any:
    """Return a field's value without private fields, at any depth."""
    if name.lower().endswith(SCHEMA_ENDINGS):
        return value
    if isinstance(value, dict):
        return {key: _cleaned(key, item) for key, item in value.items() if not _is_private(key)}
    if isinstance(value, list):
        return [_cleaned(name, item) for item in value]
    if name.endswith("url") and isinstance(value, str) and KEY_TEXT.search(value):
        return re.sub(r"(?<=://)[^/]*@|\?.*", "", value)
    return value


@lru_cache(maxsize=1024)
def _is_private(name: str) -> bool:
    return bool(PRIVATE_NAME.search(normalise_name(name)))
