"""Translation without sockets."""

from routerlab.wire.detect import PROTOCOLS
from routerlab.wire.dialect import Dialect
from routerlab.wire.drafts import Untranslatable
from routerlab.wire.observer import ReplyObserver
from routerlab.wire.streams import whole_events
from routerlab.wire.translation.reply import ReplyTranslator
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.values import dump_json

PLAIN = Dialect()
DIALECTS = [
    PLAIN,
    Dialect(is_claude=True, thinking="adaptive", caches_on_request=True),
    Dialect(frozenset({"temperature"}), sends_reasoning_back="never", is_gemini=True),
    Dialect(sends_reasoning_back="always", call_id_pattern="[a-z0-9]{9}"),
]


def translate(client, route, body, dialect=PLAIN, foreign_reasoning=0):
    request = ClientRequest(PROTOCOLS[client], body)
    return request.translate(PROTOCOLS[route], dialect, foreign_reasoning)


def translator_for(client, route, body):
    """A translator for the reply to a request, and the observer that it feeds."""
    request, observer = ClientRequest(PROTOCOLS[client], body), ReplyObserver(PROTOCOLS[route])
    translated = request.translate(PROTOCOLS[route], PLAIN)
    return ReplyTranslator(request, translated, observer, "asked-model"), observer


def regrouped(chunks):
    """What `whole_events` yields for these chunks, which never make it wait."""

    async def arrive():
        for chunk in chunks:
            yield chunk

    async def collect():
        return [events async for events in whole_events(arrive())]

    try:
        collect().send(None)
    except StopIteration as ending:
        return ending.value
    raise AssertionError("it waited")


def translate_stream(client, route, body, chunks):
    """The client's bytes for a provider's stream, ended as the endpoint ends it."""
    usage = {"stream_options": {"include_usage": True}} if client == "chat" else {}
    translator, observer = translator_for(client, route, body | {"stream": True} | usage)
    written = b"".join(map(translator.translate_events, regrouped(chunks)))
    return written + (translator.finish() if observer.is_complete else translator.fail("Cut off."))


def check_any_request(client, route, body, dialect):
    """Assert that a body is translated, or else refused by `check` and `translate` alike."""

    def attempt(step):
        try:
            return step()
        except Untranslatable:
            return Untranslatable

    request = ClientRequest(PROTOCOLS[client], body)
    before = dump_json(body)
    checked = attempt(lambda: request.check(PROTOCOLS[route], dialect, {}))
    written = attempt(lambda: dump_json(request.translate(PROTOCOLS[route], dialect).body))
    assert (checked is Untranslatable) == (written is Untranslatable)
    assert written == attempt(lambda: dump_json(translate(client, route, body, dialect).body))
    dump_json(request.in_own_protocol(dialect, foreign_reasoning=1))
    assert dump_json(body) == before
