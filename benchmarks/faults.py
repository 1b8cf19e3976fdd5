"""Mixed traffic through the endpoint while providers fail, stall and cut streams, and kev dies.

    python -m benchmarks.faults [--requests 10000] [--at-once 64] [--seed 0]

The seed fixes each request and what each provider does to it. Which routes are cooling when it
arrives depends on timing. The exit status is 1 if any promise was broken.
"""

import argparse
import asyncio
import collections
import json
import random
import socket
import sys
import tempfile
from pathlib import Path

import aiohttp
import psutil
from aiohttp import web

from benchmarks.fault_providers import Providers, answer
from routerlab.serve.pins import MAX_KEYS
from tests.serve import replies
from tests.serve.harness import command

CHAIN = ["regular", "regular-spare", "primary", "primary-spare"]
KEV_DEAD = (0.4, 0.6)  # the share of the run at which it dies, and returns
LEAVING = 0.02  # the share of clients that hang up after the headers
# The memory of conversations fills towards its bound, at under 1 kB a request. A leaked body
# or connection would cost several times that.
GROWTH_MB = 15  # for 10,000 requests


def config(origin):
    routes = {name: {"target": f"{origin}/{name}", "pass_client_key": True} for name in CHAIN}
    routes["regular"] |= {"criteria": "Anything", "relay": ["regular-spare"], "primary": "primary"}
    routes["primary"] |= {"relay": ["primary-spare"]}
    keys = {"format": 1, "kev_url": f"{origin}/kev/v1/systemone", "default_route": "primary"}
    return keys | {"read_timeout_s": 2, "routes": routes}


class Run:
    def __init__(self, options, providers, endpoint):
        self.options, self.providers, self.endpoint = options, providers, endpoint
        self.outcomes, self.sources = collections.Counter(), collections.Counter()
        self.broken, self.memory = [], []

    async def traffic(self):
        numbers = iter(range(self.options.requests))
        timeout = aiohttp.ClientTimeout(120)
        async with aiohttp.ClientSession(timeout=timeout) as session:
            await asyncio.gather(
                *(self.user(session, numbers) for _ in range(self.options.at_once))
            )

    async def user(self, session, numbers):
        for number in numbers:
            progress = number / self.options.requests
            self.providers.kev_alive = not KEV_DEAD[0] <= progress < KEV_DEAD[1]
            if number % max(1, self.options.requests // 10) == 0:
                self.sample_memory()
            try:
                self.outcomes[await self.request(session, number)] += 1
            except (AssertionError, aiohttp.ClientError, TimeoutError) as error:
                self.broken.append(f"request {number}: {error!r}")

    def sample_memory(self):
        self.memory.append(psutil.Process(self.endpoint.process.pid).memory_info().rss / 1e6)

    async def request(self, session, number):
        draw = random.Random(f"{self.options.seed} {number}")
        protocol, streamed = draw.choice(replies.PROTOCOLS), draw.random() < 0.6
        hard, key = draw.random() < 0.3, f"client-{draw.randrange(500)}"
        text = f"Question {number} is {'hard' if hard else 'easy'}. " + "More. " * draw.randrange(
            2000
        )
        history = [replies.user(text), *replies.tool_round(protocol) * (draw.random() < 0.3)]
        async with session.post(
            self.endpoint.url + replies.PATHS[protocol],
            json=replies.request(protocol, history, stream=streamed),
            headers={"x-request-id": str(number), "x-api-key": key},
        ) as response:
            if draw.random() < LEAVING:
                response.close()
                return "client left"
            body = await response.read()

        fields = json.loads(response.headers["x-kev-route"])
        self.sources[fields["source"]] += 1
        calls = self.providers.calls.pop(number, [])
        order = [CHAIN.index(route) for route, _ in calls]
        weakest = CHAIN.index("primary") if hard or fields["source"] == "fail-open" else 0
        assert order == sorted(set(order)), f"relayed backwards: {order}"
        assert all(place >= weakest for place in order), "went to a weaker group"
        assert all(used == key for _, used in calls), "carried another client's key"
        return outcome(response.status, body, answer(protocol, streamed, fields["route"], number))

    def report(self):
        self.sample_memory()
        # The first fifth is left out, while threads and connection pools are being made.
        growth = max(self.memory[2:]) - self.memory[2]
        if growth > GROWTH_MB * max(1, min(self.options.requests, MAX_KEYS) / 10_000):
            self.broken.append(f"memory grew by {growth:.1f} MB")
        if "Traceback" in self.endpoint.output():
            self.broken.append("the endpoint logged a traceback")
        if not {"kev", "fail-open"} <= self.sources.keys():
            self.broken.append("the run did not see kev both alive and dead")
        faults = self.providers.faults
        print(
            f"Calls to providers: {faults.total()}, of which {faults.total() - faults[None]} faulty"
        )
        print("Outcomes:", dict(self.outcomes.most_common()))
        print("Sources:", dict(self.sources.most_common()))
        print("Resident MB, by tenth:", *(f"{size:.0f}" for size in self.memory))
        print(f"Broken promises: {len(self.broken)}", *self.broken[:20], sep="\n  ")


def outcome(status, body, pieces):
    """A reply is one route's whole answer, or a start of it and then one error."""
    if status == 200 and body == b"".join(pieces):
        return "complete"
    if body.startswith(b"{"):
        assert json.loads(body).get("error"), "neither the answer nor an error"
        return f"error, status {status}"
    *events, last = [event + b"\n\n" for event in body.split(b"\n\n")[:-1]] or [b""]
    assert events == pieces[: len(events)], "spliced"
    assert b'"error": {' in last and body.endswith(last), "cut off in silence"
    return "error event"


async def main(options):
    providers, listener = Providers(options.seed), socket.create_server(("127.0.0.1", 0))
    runner = web.AppRunner(providers.app, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    with tempfile.TemporaryDirectory() as folder:
        keys = config(f"http://127.0.0.1:{listener.getsockname()[1]}")
        Path(folder, "routerlab.yaml").write_text(json.dumps(keys))
        with command(Path(folder)) as endpoint:
            await (run := Run(options, providers, endpoint)).traffic()
            run.report()
    await runner.cleanup()
    return 1 if run.broken else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--at-once", type=int, default=64)
    parser.add_argument("--seed", type=int, default=0)
    sys.exit(asyncio.run(main(parser.parse_args())))
