"""The endpoint beside a bare FastAPI + aiohttp forwarder and the LiteLLM proxy, in one run.

    make peers && python -m benchmarks.endpoint_speed
    python -m benchmarks.endpoint_speed [--seconds 1] [--rounds 3] [--without-litellm]

Each is one process on loopback, in front of one provider that answers at once. The endpoint serves
a KNN router with records and its log on. They take turns, and each figure is the median of the
rounds. CPU time is the server's own, so it holds better than wall time on a busy machine.
"""

import argparse
import asyncio
import collections
import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import aiohttp
import psutil
import uvloop

import routerlab as rl
from benchmarks.endpoint_peers import EVENTS

ROOT = Path(__file__).parents[1]
LITELLM = ROOT / ".venv-peers/bin/litellm"
KEY = "sk-only-for-this-benchmark-0123456789"
AT_ONCE = 32
BUNDLED = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS")
OFFLINE = {f"LITELLM_LOCAL_{name}": "True" for name in (*BUNDLED, "POLICY_TEMPLATES")}
OFFLINE |= {"LITELLM_TELEMETRY_DISABLED": "True", "LITELLM_MODE": "PRODUCTION"}
CHAT_PATH = "/chat/completions"
ENDINGS = {CHAT_PATH: b'"stop"', "/messages": b'"end_turn"', "/responses": b'"completed"'}
QUESTION = {"role": "user", "content": "Which river flows through Vienna and Budapest?"}


def chat(*messages, **keys):
    return json.dumps({"model": "auto", "messages": messages, **keys}).encode()


def workloads():
    source = "".join(path.read_text() for path in sorted(ROOT.glob("routerlab/**/*.py")))
    pieces = [(source * 9)[start : start + 3800] for start in range(0, 250 * 3800, 3800)]
    agent, talk = [QUESTION], []
    for number, piece in enumerate(pieces):
        function = {"name": "read", "arguments": json.dumps({"path": f"{number}.py"})}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        agent.append({"role": "assistant", "content": None, "tool_calls": [call]})
        agent.append({"role": "tool", "tool_call_id": call["id"], "content": piece})
        talk.append({"role": "user", "content": piece[:1900]})
        talk.append({"role": "assistant", "content": piece[1900:]})
    return {
        "a small request": chat(QUESTION),
        "a 1 MB agent request": chat(*agent),
        "a 1 MB chat of 250 turns": chat(*talk, QUESTION),
        f"a stream of {EVENTS:,} events": chat(QUESTION, stream=True),
    }


class Server:
    def __init__(self, stack, folder, command, env=None):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url, self.log = f"http://127.0.0.1:{port}/v1", folder / f"{port}.log"
        self.started, log = time.perf_counter(), stack.enter_context(self.log.open("w"))
        command = [*command, "--host", "127.0.0.1", "--port", str(port)]
        self.process = psutil.Popen(
            command, cwd=ROOT, env=os.environ | (env or {}), stdout=log, stderr=subprocess.STDOUT
        )
        stack.callback(self.stop)

    def stop(self):
        if self.process.poll() is None:
            self.process.kill()
            self.process.wait()

    async def call(self, session, body, path=CHAT_PATH):
        async with session.post(self.url + path, data=body) as response:
            reply = await response.read()
        assert response.status == 200 and ENDINGS[path] in reply[-50_000:], reply[-1000:]
        return response

    async def first_answer(self, session):
        """The seconds from the start of the process."""
        while self.process.poll() is None:
            with contextlib.suppress(aiohttp.ClientConnectionError):
                response = await self.call(session, chat(QUESTION))
                assert "fail-open" not in response.headers.get("x-kev-route", "")
                return time.perf_counter() - self.started
            await asyncio.sleep(0.01)
        sys.exit(self.log.read_text())

    async def load(self, session, body, seconds, at_once=1, path=CHAT_PATH):
        """The median milliseconds, the server's CPU milliseconds a request, and the rate."""
        times = []

        async def user():
            while (sent := time.perf_counter()) < began + seconds:
                await self.call(session, body, path)
                times.append(time.perf_counter() - sent)

        await self.call(session, body, path)
        cpu, began = sum(self.process.cpu_times()[:2]), time.perf_counter()
        await asyncio.gather(*(user() for _ in range(at_once)))
        rate = len(times) / (time.perf_counter() - began)
        await asyncio.sleep(0.3)  # for what it does after answering, such as writing records
        cpu = sum(self.process.cpu_times()[:2]) - cpu
        return 1000 * median(times), 1000 * cpu / len(times), rate


def uvicorn(app):
    quiet = ["--no-access-log", "--timeout-keep-alive", "600"]
    return [sys.executable, "-m", "uvicorn", f"benchmarks.endpoint_peers:{app}", *quiet]


def commands(folder, provider, with_litellm):
    router = rl.KNNRouter(cost_weight=0.2).fit(rl.load_example())
    route = {"target": provider, "price": {"input": 1, "output": 5, "cache_read": 0.1}}
    rl.save_router(router, folder / "router", dict.fromkeys(router.models, route))
    with (folder / "router/routerlab.yaml").open("a") as file:
        file.write("records: records.sqlite\n")
    model = {"model": "openai/m", "api_base": provider, "api_key": "unused"}
    keys = {"model_list": [{"model_name": "auto", "litellm_params": model}]}
    keys |= {"litellm_settings": {"telemetry": False}, "general_settings": {"master_key": KEY}}
    (folder / "litellm.yaml").write_text(json.dumps(keys))
    litellm = {"LiteLLM": ([LITELLM, "--config", folder / "litellm.yaml"], OFFLINE)}
    return {
        "routerlab": ([sys.executable, "-m", "routerlab.serve", folder / "router"], {}),
        "bare": (uvicorn("forwarder"), {"PROVIDER_URL": provider}),
    } | (litellm if with_litellm else {})


async def measure(options, stack, folder, session):
    figures = collections.defaultdict(lambda: collections.defaultdict(list))
    provider, servers = Server(stack, folder, [*uvicorn("provider"), "--lifespan", "off"]), {}
    await provider.first_answer(session)
    for name, program in commands(folder, provider.url, not options.without_litellm).items():
        for _ in range(2):  # the first start fills the disk's cache
            if name in servers:
                servers[name].stop()
            servers[name] = Server(stack, folder, *program)
            seconds = await servers[name].first_answer(session)
        figures["Process start to first answer, s"][name].append(seconds)

    bodies = workloads()
    for _ in range(options.rounds):
        for work, body in bodies.items():
            direct, _, _ = await provider.load(session, body, options.seconds / 2)
            for name, server in servers.items():
                wall, cpu, _ = await server.load(session, body, options.seconds)
                # A stream's events overlap with the provider's work, so nothing can be subtracted.
                added = (f"Time for {work}", wall) if "stream" in work else None
                title, value = added or (f"Latency added to {work}", wall - direct)
                figures[f"{title}, ms"][name].append(value)
                figures[f"CPU for {work}, ms"][name].append(cpu)
        for name, server in servers.items():
            _, _, rate = await server.load(session, chat(QUESTION), 2 * options.seconds, AT_ONCE)
            figures[f"Requests a second, {AT_ONCE} at once"][name].append(rate)
    for name, server in servers.items():
        figures["Resident memory afterwards, MB"][name].append(
            server.process.memory_info().rss / 1e6
        )
    return figures


def print_table(figures):
    ours, *peers = next(iter(figures.values()))
    head = ["", ours, *peers, *(f"{ours} / {peer}" for peer in peers)]
    print("|", " | ".join(head), "|\n|---" + "|--:" * (len(head) - 1) + "|")
    for title in sorted(figures, key=lambda title: title.startswith("CPU")):
        own, *others = values = [median(each) for each in figures[title].values()]
        cells = [f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in values]
        print("|", " | ".join([title, *cells, *(f"{own / other:.3g}" for other in others)]), "|")


def options_parser(description):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=1, help="for each load, in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--without-litellm", action="store_true")
    return parser


async def main(options, measure):
    if not (options.without_litellm or LITELLM.exists()):
        sys.exit("LiteLLM is not installed. Run `make peers`, or add --without-litellm.")
    headers = {"authorization": f"Bearer {KEY}", "content-type": "application/json"}
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        connector = aiohttp.TCPConnector(keepalive_timeout=2)
        async with aiohttp.ClientSession(headers=headers, connector=connector) as session:
            print_table(await measure(options, stack, Path(folder), session))


if __name__ == "__main__":
    uvloop.run(main(options_parser(__doc__).parse_args(), measure))
