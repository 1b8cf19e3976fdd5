"""The variables and flags that point a program at the endpoint. No file of its own is changed."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from routerlab.config.schema import Config
from routerlab.errors import RouterlabError
from routerlab.serve.process.threaded import HOST
from routerlab.wire.values import Json

PROVIDER = "routerlab"  # the endpoint's name among an agent's providers
TOKEN_VARIABLE = "ROUTERLAB_TOKEN"
TOKEN_HEADER = "x-api-key"  # carries the endpoint's token beside a user's own key
CLAUDE_MODEL_VARIABLES = (
    *("ANTHROPIC_MODEL", "ANTHROPIC_SMALL_FAST_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL"),
    *(f"ANTHROPIC_DEFAULT_{size}_MODEL" for size in ("FABLE", "OPUS", "SONNET", "HAIKU")),
)
# With one of these on, Claude Code ignores ANTHROPIC_BASE_URL.
CLAUDE_CLOUDS = (
    *("BEDROCK", "VERTEX", "FOUNDRY"),
    *("MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD"),
)


class Invocation(NamedTuple):
    """A program's arguments, and the variables that it gets on top of the user's."""

    arguments: list[str]
    variables: dict[str, str]


class ClientSettings(NamedTuple):
    """What any client must know of the endpoint."""

    url: str  # ends in /v1
    model: str  # the one to ask for
    token: str  # "" if the endpoint needs none
    keeps_own_key: bool  # some route is paid for with the client's key

    @property
    def key(self) -> str:
        """The API key for a client that does not keep its own."""
        return self.token or "unused"


def point_at_endpoint(command: Sequence[str], url: str, config: Config) -> Invocation:
    """Return how to run a command so that its calls to models go to the endpoint at `url`."""
    keeps_own_key = any(
        route.pass_client_key and route.key_headers() is None for route in config.routes.values()
    )
    model = "auto" if config.is_routed("auto") else config.offered_models()[0]
    settings = ClientSettings(url, model, config.auth_token, keeps_own_key)
    prepare = AGENTS.get(Path(command[0]).stem.lower(), _sdk_program)
    arguments, variables = prepare(list(command[1:]), settings)
    return Invocation(arguments, variables | _proxy_exceptions())


def _sdk_program(arguments: list[str], settings: ClientSettings) -> Invocation:
    variables = dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), settings.url)
    root = settings.url.removesuffix("/v1")
    variables |= dict.fromkeys(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"), root)
    if not settings.keeps_own_key:
        variables |= dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), settings.key)
        if "ANTHROPIC_AUTH_TOKEN" in os.environ:
            variables["ANTHROPIC_AUTH_TOKEN"] = settings.key
    elif settings.token:
        # OpenAI's SDK reads no other header from a variable. The endpoint does not pass it on.
        spare = "OPENAI_PROJECT_ID" if os.environ.get("OPENAI_ORG_ID") else "OPENAI_ORG_ID"
        variables |= {spare: settings.token} | _token_in_anthropic_header(settings.token)
    return Invocation(arguments, variables)


def _claude_code(arguments: list[str], settings: ClientSettings) -> Invocation:
    variables = {
        "ANTHROPIC_BASE_URL": settings.url.removesuffix("/v1"),
        "CLAUDE_CODE_GATEWAY_HINT_HEADERS": os.getenv("CLAUDE_CODE_GATEWAY_HINT_HEADERS", "1"),
        **dict.fromkeys(CLAUDE_MODEL_VARIABLES, settings.model),
        **{f"CLAUDE_CODE_USE_{cloud}": "" for cloud in CLAUDE_CLOUDS},
    }
    # The `env` of its settings files overrules variables, and this flag overrules those files.
    # Keys stay out of it, as other users can read a command line.
    flags = ["--settings", json.dumps({"env": variables})]
    if not settings.keeps_own_key:
        variables |= {"ANTHROPIC_AUTH_TOKEN": settings.key, "ANTHROPIC_API_KEY": ""}
    elif settings.token and os.environ.get("ANTHROPIC_API_KEY"):  # that key takes TOKEN_HEADER
        variables["ANTHROPIC_AUTH_TOKEN"] = settings.token
    elif settings.token:
        variables |= _token_in_anthropic_header(settings.token)
    return Invocation([*flags, *arguments], variables)


def _codex(arguments: list[str], settings: ClientSettings) -> Invocation:
    provider: Json = {"name": PROVIDER, "base_url": settings.url, "wire_api": "responses"}
    if not settings.keeps_own_key:
        provider["env_key"] = TOKEN_VARIABLE
    elif os.environ.get("OPENAI_API_KEY"):
        provider["env_key"] = "OPENAI_API_KEY"
    else:
        provider["requires_openai_auth"] = True  # its own login
    if settings.keeps_own_key and settings.token:
        provider[f"env_http_headers.{TOKEN_HEADER}"] = TOKEN_VARIABLE
    # A name that the user's config.toml lacks, as Codex would merge the two providers' keys.
    name = f"{PROVIDER}_launched"
    keys = {f"model_providers.{name}.{key}": value for key, value in provider.items()}
    keys |= {"model_provider": name, "model": settings.model}
    flags = [f"--config={key}={json.dumps(value)}" for key, value in keys.items()]
    return Invocation([*flags, *_config_flags_first(arguments)], {TOKEN_VARIABLE: settings.key})


def _config_flags_first(arguments: list[str]) -> list[str]:
    """Return Codex's arguments with each `-c` moved ahead of the subcommand.

    One that follows a subcommand makes Codex forget all before it, and so call OpenAI directly.

    >>> _config_flags_first(["exec", "-c", "a=1", "--config=b=2", "--", "-c"])
    ['-c', 'a=1', '--config=b=2', 'exec', '--', '-c']
    """
    flags: list[str] = []
    others: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument == "--":
            others += [argument, *remaining]
        elif argument in ("-c", "--config"):
            flags += [argument, next(remaining, "")]
        elif argument.startswith(("-c", "--config=")):
            flags.append(argument)
        else:
            others.append(argument)
    return [*flags, *others]


def _opencode(arguments: list[str], settings: ClientSettings) -> Invocation:
    options: Json = {"baseURL": settings.url}
    if not settings.keeps_own_key:
        options["apiKey"] = f"{{env:{TOKEN_VARIABLE}}}"
    elif os.environ.get("OPENAI_API_KEY"):  # or else it sends the key that it stores for PROVIDER
        options["apiKey"] = "{env:OPENAI_API_KEY}"
    if settings.keeps_own_key and settings.token:
        options["headers"] = {TOKEN_HEADER: f"{{env:{TOKEN_VARIABLE}}}"}
    # It holds back images from a model that is not said to take them.
    abilities = {"modalities": {"input": ["text", "image"], "output": ["text"]}}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": options,
        "models": {settings.model: abilities},
    }
    try:
        content = json.loads(os.environ.get("OPENCODE_CONFIG_CONTENT") or "{}")
        content.setdefault("provider", {})[PROVIDER] = provider
    except (ValueError, AttributeError, TypeError):
        raise RouterlabError(
            "The endpoint cannot be added to OPENCODE_CONFIG_CONTENT. Make it a JSON object "
            "without comments, or unset it."
        ) from None
    content |= dict.fromkeys(("model", "small_model"), f"{PROVIDER}/{settings.model}")
    variables = {"OPENCODE_CONFIG_CONTENT": json.dumps(content), TOKEN_VARIABLE: settings.key}
    return Invocation(arguments, variables)


def _token_in_anthropic_header(token: str) -> dict[str, str]:
    lines = os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "").splitlines()
    return {"ANTHROPIC_CUSTOM_HEADERS": "\n".join([*lines, f"{TOKEN_HEADER}: {token}"])}


def _proxy_exceptions() -> dict[str, str]:
    """Return the variables that keep a proxy out of calls to the endpoint, in both spellings."""
    exceptions = {}
    for name in ("no_proxy", "NO_PROXY"):
        hosts = os.environ.get(name) or os.environ.get(name.swapcase())
        # A star means every host only while it stands alone.
        exceptions[name] = hosts if hosts == "*" else ",".join(filter(None, [hosts, HOST]))
    return exceptions


AGENTS: dict[str, Callable[[list[str], ClientSettings], Invocation]] = {
    "claude": _claude_code,
    "codex": _codex,
    "opencode": _opencode,
}
