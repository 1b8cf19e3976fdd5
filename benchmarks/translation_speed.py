"""What translating adds to a request, beside the LiteLLM proxy doing the same, in one run.

    make peers && python -m benchmarks.translation_speed [--seconds 1] [--rounds 3]

The set-up is that of `endpoint_speed`. Each figure is the time through the proxy, less the time of
the same work sent straight to the provider in its own protocol.
"""

import collections
import json
import sys

import uvloop

import routerlab as rl
from benchmarks.endpoint_speed import (
    KEY,
    LITELLM,
    OFFLINE,
    Server,
    main,
    options_parser,
    uvicorn,
    workloads,
)
from routerlab.wire.chat import CHAT
from routerlab.wire.detect import PROTOCOLS
from routerlab.wire.dialect import Dialect
from routerlab.wire.translation.request import ClientRequest

PAIRS = [("messages", "chat"), ("responses", "chat"), ("chat", "messages")]  # client, provider
LITELLM_PREFIXES = {"chat": "custom_openai", "messages": "anthropic"}


def in_protocol(name, chat_body):
    """Return the path and the body of a workload in a protocol."""
    protocol, body = PROTOCOLS[name], json.loads(chat_body) | {"max_tokens": 4000}
    if len(body["messages"]) > 1:
        body["tools"] = [{"type": "function", "function": {"name": "read"}}]
    if protocol is not CHAT:
        body = {"model": "auto"} | ClientRequest(CHAT, body).translate(protocol, Dialect()).body
    return protocol.path, json.dumps(body).encode()


def commands(folder, provider, spoken):
    """Return how to start both proxies in front of a provider of one protocol."""
    router = rl.KNNRouter(cost_weight=0.2).fit(rl.load_example())
    route = {"target": provider, "protocols": [spoken], "price": {"input": 1, "output": 5}}
    rl.save_router(router, folder / spoken, dict.fromkeys(router.models, route))
    with (folder / spoken / "routerlab.yaml").open("a") as file:
        file.write("records: records.sqlite\n")
    base = provider.removesuffix("/v1") if spoken == "messages" else provider
    model = {"model": f"{LITELLM_PREFIXES[spoken]}/m", "api_base": base, "api_key": "unused"}
    keys = {"model_list": [{"model_name": "auto", "litellm_params": model}]}
    keys["litellm_settings"] = {"telemetry": False, "drop_params": True}
    keys["general_settings"] = {"master_key": KEY}
    (config := folder / f"litellm-{spoken}.yaml").write_text(json.dumps(keys))
    return {
        "routerlab": ([sys.executable, "-m", "routerlab.serve", folder / spoken], {}),
        "LiteLLM": ([LITELLM, "--config", config], OFFLINE),
    }


async def measure(options, stack, folder, session):
    figures = collections.defaultdict(lambda: collections.defaultdict(list))
    provider, proxies = Server(stack, folder, [*uvicorn("provider"), "--lifespan", "off"]), {}
    await provider.first_answer(session)
    for spoken in LITELLM_PREFIXES:
        for name, program in commands(folder, provider.url, spoken).items():
            if name == "LiteLLM" and options.without_litellm:
                continue
            proxies.setdefault(spoken, {})[name] = server = Server(stack, folder, *program)
            await server.first_answer(session)

    bodies = {work: body for work, body in workloads().items() if "turns" not in work}
    for _ in range(options.rounds):
        for client, spoken in PAIRS:
            for work, chat_body in bodies.items():
                path, body = in_protocol(spoken, chat_body)
                direct, _, _ = await provider.load(session, body, options.seconds / 2, path=path)
                path, body = in_protocol(client, chat_body)
                for name, server in proxies[spoken].items():
                    wall, _, _ = await server.load(session, body, options.seconds, path=path)
                    figures[f"{client} to {spoken}: {work}, ms added"][name].append(wall - direct)
    return figures


if __name__ == "__main__":
    uvloop.run(main(options_parser(__doc__).parse_args(), measure))
