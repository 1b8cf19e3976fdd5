"""Scripts for a provider that speaks some protocols, or refuses some calls."""

from aiohttp import web

from tests.serve.replies import PATHS


def refusal(message, status=400):
    return web.json_response({"error": {"message": message}}, status=status)


def speaks(provider, *protocols, base="/v1", script=None):
    """Make the provider answer only at these protocols' paths, as `script` or else as usual."""
    paths = [base + PATHS[protocol] for protocol in protocols]

    def answer(seen):
        if seen.path not in paths:
            return web.Response(text="404 page not found", status=404)
        response = script(seen) if script else None
        return provider.answer(seen) if response is None else response

    provider.script = answer


def refuses(provider, protocol, is_refused, message):
    """Make the provider speak one protocol, and refuse the bodies for which `is_refused` holds."""
    speaks(
        provider, protocol, script=lambda seen: refusal(message) if is_refused(seen.body) else None
    )


def take_calls(provider):
    """The calls since this was last asked."""
    calls, provider.seen = provider.seen, []
    return calls
