"""Mixed traffic through the endpoint while providers fail, stall and cut streams, and kev dies.

    python -m benchmarks.faults [--requests 10000] [--at-once 64] [--seed 0]

The config is replaced, spoilt and replaced again on the way. The seed fixes each request and what
each provider does to it. Which routes are cooling when it arrives depends on timing. The exit
status is 1 if any promise was broken.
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

from benchmarks.fault_providers import Providers, answer, answer_text
from routerlab.records import store
from routerlab.records.rows import AttemptRow, RequestRow
from tests.serve import replies
from tests.serve.harness import command

CHAIN = ["regular", "regular-spare", "primary", "primary-spare"]
# The other clients of these routes are translated. The second speaks all three protocols.
ONLY_PROTOCOL = {"regular": "chat", "primary": "messages", "primary-spare": "responses"}
KEV_DEAD = (0.4, 0.6)  # the share of the run at which it dies, and returns
EDITIONS = {0.25: 2, 0.5: None, 0.7: 3}  # by the share of the run; None is a bad edit
LAST_EVENTS = ("message_stop", "response.completed")
LEAVING = 0.02  # the share of clients that hang up after the headers
GROWTH_MB = 15  # a leaked body or connection would cost several times that
# The bounded stores are made small, so that they fill early and any later growth is a leak.
WITH_SMALL_STORES = """
import runpy, sys
from routerlab.serve.conversations import responses, store
store.MAX_KEYS, responses.MAX_BYTES = 1000, 2**20
del sys.argv[1:3]
runpy.run_module("routerlab.serve", run_name="__main__")
"""


def config(origin, edition):
    """Each edition names other models, so a request that mixed two would show."""
    shared = {"pass_client_key": True, "model": f"edition-{edition}"}
    routes = {name: {"target": f"{origin}/{name}"} | shared for name in CHAIN}
    routes["regular"] |= {"criteria": "Anything", "relay": ["regular-spare"], "primary": "primary"}
    routes["primary"] |= {"relay": ["primary-spare"]}
    for name, protocol in ONLY_PROTOCOL.items():
        routes[name]["protocols"] = [protocol]
    keys = {"format": 1, "kev_url": f"{origin}/kev/v1/systemone", "default_route": "primary"}
    return keys | {"read_timeout_s": 2, "records": "records.sqlite", "routes": routes}


class Run:
    def __init__(self, options, providers, endpoint, folder, origin):
        self.folder, self.origin, self.editing = folder, origin, asyncio.Lock()
        self.edits = {int(share * options.requests): new for share, new in EDITIONS.items()}
        self.received = {}  # by request id: the revision and status that its client saw
        self.read, self.complete = set(), set()  # the ids of replies read, and of those whole
        self.models = collections.defaultdict(set)  # by revision
        self.options, self.providers, self.endpoint = options, providers, endpoint
        self.outcomes, self.sources = collections.Counter(), collections.Counter()
        self.broken, self.memory, self.translated = [], [], 0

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
                if number in self.edits:
                    await self.edit(session, self.edits[number])
                self.outcomes[await self.request(session, number)] += 1
            except (AssertionError, aiohttp.ClientError, TimeoutError) as error:
                self.broken.append(f"request {number}: {error!r}")

    async def edit(self, session, edition):
        """Replace the config in place, and wait until the endpoint has taken it or refused it."""

        async def revision():
            async with session.get(self.endpoint.url.replace("v1", "router/health")) as response:
                return (await response.json())["revision"]

        async with self.editing, asyncio.timeout(60):
            before = await revision()
            keys = config(self.origin, edition) | ({} if edition else {"default_route": "none"})
            (self.folder / "routerlab.yaml").write_text(json.dumps(keys))
            while (after := await revision()) == before:
                await asyncio.sleep(0.05)
        assert (after["id"] == before["id"]) == bool(after["problem"]) == (not edition), after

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
            name, revision = (response.headers[f"x-routerlab-{h}"] for h in ("request", "revision"))
            self.received[name] = revision, response.status
            if draw.random() < LEAVING:
                response.close()
                return "client left"
            body = await response.read()

        fields = json.loads(response.headers["x-kev-route"])
        self.sources[fields["source"]] += 1
        calls = self.providers.calls.pop(number, [])
        order = [CHAIN.index(route) for route, _, _ in calls]
        weakest = CHAIN.index("primary") if hard or fields["source"] == "fail-open" else 0
        assert order == sorted(set(order)), f"relayed backwards: {order}"
        assert all(place >= weakest for place in order), "went to a weaker group"
        assert all(used == key for _, used, _ in calls), "carried another client's key"
        self.models[revision] |= {model for _, _, model in calls}
        if "x-routerlab-translated" in response.headers:
            text = answer_text(fields["route"], number)
            result = translated_outcome(protocol, response.status, body, text)
            self.translated += 1
        else:
            pieces = answer(protocol, streamed, fields["route"], number)
            result = outcome(response.status, body, pieces)
        self.read.add(name)
        self.complete |= {name} if result == "complete" else set()
        return result

    def check_records(self):
        tables = store.read(self.folder / "records.sqlite")
        requests = [RequestRow(*row) for row in tables[RequestRow]]
        attempts = [AttemptRow(*row) for row in tables[AttemptRow]]
        revisions = {row.id: row.revision for row in requests}
        answered = {row.id for row in requests if row.outcome == "answered"}
        print(f"Records: {len(requests)} requests, {len(attempts)} attempts")
        for row in attempts:
            self.models[revisions[row.request]].add(row.model)
        promises = {
            "one record for each request": len(requests) == self.options.requests,
            "records say what clients saw": self.received
            == {row.id: (row.revision, row.status) for row in requests},
            "one attempt for each call": len(attempts) == self.providers.faults.total(),
            "answered means complete": answered & self.read == self.complete,
            "a request keeps its revision": all(len(m) == 1 for m in self.models.values()),
            "requests met a new revision": len(self.models) > 1,
        }
        self.broken += [f"not so: {promise}" for promise, kept in promises.items() if not kept]

    def report(self):
        # The first fifth is left out, while threads and connection pools are being made.
        growth = max(self.memory[2:]) - self.memory[2]
        if growth > GROWTH_MB:
            self.broken.append(f"memory grew by {growth:.1f} MB")
        if "Traceback" in self.endpoint.output():
            self.broken.append("the endpoint logged a traceback")
        if not {"kev", "fail-open"} <= self.sources.keys():
            self.broken.append("the run did not see kev both alive and dead")
        if not self.translated:
            self.broken.append("no reply was translated")
        faults = self.providers.faults
        print(
            f"Calls to providers: {faults.total()}, of which {faults.total() - faults[None]} faulty"
        )
        print("Outcomes:", dict(self.outcomes.most_common()))
        print("Translated replies:", self.translated)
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
    assert b'"error":' in last and body.endswith(last), "cut off in silence"
    return "error event"


def translated_outcome(protocol, status, body, text):
    """The same for a translated reply, whose text is read as a client would read it."""
    if body.startswith(b"{"):
        reply = json.loads(body)
        if status != 200:
            assert reply["error"]["message"], "an error that says nothing"
            return f"error, status {status}"
        said = {
            "chat": lambda: reply["choices"][0]["message"]["content"],
            "messages": lambda: reply["content"][0]["text"],
            "responses": lambda: reply["output"][0]["content"][0]["text"],
        }
        assert said[protocol]() == text, "another answer"
        return "complete"
    lines = [line.removeprefix("data: ") for line in body.decode().splitlines()]
    events = [json.loads(line) for line in lines if line.startswith("{")]
    said = "".join(map(text_in, events))
    assert text.startswith(said), "spliced"
    if events[-1].get("error"):
        return "error event"
    has_ended = "[DONE]" in lines or events[-1].get("type") in LAST_EVENTS
    assert said == text and has_ended, "cut off in silence"
    return "complete"


def text_in(event):
    """Return the text that an event of any protocol adds."""
    if event.get("type") == "response.output_text.delta":
        return event["delta"]
    if event.get("type") == "content_block_delta":
        return event["delta"]["text"]
    return "".join(choice["delta"].get("content", "") for choice in event.get("choices", ()))


async def main(options):
    providers, listener = Providers(options.seed), socket.create_server(("127.0.0.1", 0))
    runner = web.AppRunner(providers.app, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    with tempfile.TemporaryDirectory() as folder:
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        Path(folder, "routerlab.yaml").write_text(json.dumps(config(origin, 1)))
        with command(Path(folder), options=["-c", WITH_SMALL_STORES]) as endpoint:
            await (run := Run(options, providers, endpoint, Path(folder), origin)).traffic()
            run.sample_memory()
            endpoint.process.terminate()
            await asyncio.to_thread(endpoint.process.wait)
            run.check_records()
            run.report()
    await runner.cleanup()
    return 1 if run.broken else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--at-once", type=int, default=64)
    parser.add_argument("--seed", type=int, default=0)
    sys.exit(asyncio.run(main(parser.parse_args())))
