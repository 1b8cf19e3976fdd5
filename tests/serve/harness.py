"""Scripted providers and real endpoints, all on loopback sockets."""

import asyncio
import contextlib
import http.client
import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

import anthropic
import openai
import psutil
from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from routerlab.records import store
from routerlab.records.rows import TABLES
from tests.serve import replies

EASY = "An easy question: what is the capital of Peru?"
HARD = "A hard question: why does my scheduler deadlock?"
CUT, HANG = object(), object()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


def rows(path, table="requests", count=1):
    """A table of a records file, as dicts, once it has that many rows."""
    (kind,) = [kind for kind, name in TABLES.items() if name == table]

    def written():
        found = store.read(path)[kind] if path.exists() else []
        return len(found) >= count and [kind(*row)._asdict() for row in found]

    return wait_until(written)


def record_of(reply, path):
    return wait_until(lambda: [row for row in rows(path) if row["id"] == reply.id])[0]


@dataclass
class Seen:
    path: str
    headers: dict
    raw: bytes
    dropped: bool = False

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def protocol(self):
        return next((name for name, path in replies.PATHS.items() if path in self.path), None)


class Upstream:
    """A provider that answers with its own name, or does what `script(seen)` returns."""

    def __init__(self, name):
        self.name, self.seen, self.script = name, [], self.answer
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.origin = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.url = f"{self.origin}/v1"
        self._loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[self._run()])
        self._thread.start()

    def answer(self, seen):
        if "count_tokens" in seen.path:
            return web.json_response({"input_tokens": 11})
        if seen.body.get("stream"):
            return replies.stream(seen.protocol, self.name)
        return web.json_response(replies.whole(seen.protocol, self.name))

    def replies(self, body, status=200, headers=None):
        self.script = lambda seen: web.json_response(body, status=status, headers=headers)

    def fails(self, status=500, message="Overloaded", headers=None):
        self.replies({"error": {"message": message}}, status, headers)

    def streams(self, *steps):
        """Each step is bytes to send, an Event to wait for, CUT or HANG."""
        self.script = lambda seen: steps

    def stop(self):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()
            self._loop.close()

    async def _run(self):
        runner = web.ServerRunner(
            web.Server(self._handle, handler_cancellation=True, access_log=None),
            shutdown_timeout=0.01,
        )
        await runner.setup()
        await web.SockSite(runner, self._listener).start()
        await self._stop.wait()
        await runner.cleanup()

    async def _handle(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.seen.append(seen := Seen(request.raw_path, headers, await request.content.read()))
        if isinstance(steps := self.script(seen), web.Response):
            return steps
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        try:
            for step in steps:
                if isinstance(step, bytes):
                    await response.prepare(request)
                    await response.write(step)
                    await asyncio.sleep(0.002)  # lets each step travel alone, mostly
                elif step is CUT:
                    request.transport.close()
                else:
                    while step is HANG or not step.is_set():
                        await asyncio.sleep(0.005)
        except asyncio.CancelledError:
            seen.dropped = True
            raise
        return response


class Client:
    """Plain HTTP and the official SDKs, pointed at an endpoint."""

    def __init__(self, url):
        self.url, self.port = url, urlsplit(url).port

    def open(self, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        raw = json.dumps(body).encode() if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, raw, headers or {})
        return connection

    def call(self, path, body=None, headers=None):
        with contextlib.closing(self.open(path, body, headers)) as connection:
            response = connection.getresponse()
            response.content = response.read()
        response.route = json.loads(response.headers.get("x-kev-route", "{}"))
        response.went = (response.route.get("route"), response.route.get("source"))
        response.id = response.headers.get("x-routerlab-request")
        response.conversation = response.headers.get("x-routerlab-conversation")
        response.json = lambda: json.loads(response.content)
        return response

    def ask(self, history=EASY, protocol="chat", headers=None, **keys):
        body = replies.request(protocol, history, **keys)
        return self.call(f"/v1{replies.PATHS[protocol]}", body, headers)

    def sdk(self, protocol, key="client-key-123"):
        """The SDK's object that has `.create`."""
        if protocol == "messages":
            root = self.url.removesuffix("/v1")
            return anthropic.Anthropic(base_url=root, api_key=key, max_retries=0).messages
        client = openai.OpenAI(base_url=self.url, api_key=key, max_retries=0)
        return client.chat.completions if protocol == "chat" else client.responses

    def say(self, protocol, history=EASY, **keys):
        """The text of the answer, through the SDK."""
        reply = self.sdk(protocol).create(**replies.request(protocol, history, **keys))
        if keys.get("stream"):
            return "".join(map(text_of, reply))
        if protocol == "chat":
            return reply.choices[0].message.content
        return reply.content[0].text if protocol == "messages" else reply.output_text

    def health(self):
        return self.call("/router/health").json()

    def metric(self, name, /, **labels):
        families = text_string_to_metric_families(self.call("/metrics").content.decode())
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == f"routerlab_{name}_total" and labels.items() <= sample.labels.items()
        )


def text_of(event):
    if hasattr(event, "choices"):
        return "".join(choice.delta.content or "" for choice in event.choices)
    if event.type == "content_block_delta":
        return event.delta.text
    return event.delta if event.type == "response.output_text.delta" else ""


@contextlib.contextmanager
def command(folder, *arguments, env=None, options=(), log="endpoint.log"):
    """`python -m routerlab.serve` on a free port. The client has `.process` and `.output()`."""
    log = folder / log
    with log.open("w") as file:
        process = subprocess.Popen(
            [sys.executable, *options, "-m", "routerlab.serve", *arguments, "--port", "0"],
            cwd=folder,
            env=os.environ | (env or {}),
            stdout=file,
            stderr=file,
        )

    def url():
        assert process.poll() is None, log.read_text()
        return re.search(r"^Serving .* at (\S+)\n", log.read_text(), re.MULTILINE)

    try:
        client = Client(wait_until(url)[1])
        client.process, client.output = process, log.read_text
        yield client
    finally:
        if process.poll() is None:
            for each in [process, *psutil.Process(process.pid).children()]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    each.kill()
        process.wait()
