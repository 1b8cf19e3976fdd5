"""An OpenAI-compatible endpoint on loopback whose replies a test writes."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SUMS = {f"What is {n} plus {n + 10}?": str(2 * n + 10) for n in range(10)}
USAGE = {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 25}


def adder(request):
    """Answers the last sum in the request. A model called small gets the odd ones wrong."""
    a, b = map(int, re.findall(r"(\d+) plus (\d+)", json.dumps(request["messages"]))[-1])
    return "999" if "small" in request["model"] and a % 2 else str(a + b)


def completion(text, **fields):
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": text},
    }
    body = {"id": "1", "object": "chat.completion", "created": 1, "choices": [choice]}
    return body | {"usage": USAGE} | fields


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        self.server.headers.append(self.headers)
        status, body = 200, self.server.script(request)
        if isinstance(body, int):
            said = f"refused {self.headers['authorization']}"
            status, body = body, {"error": {"message": said}}
        elif isinstance(body, str):
            body = completion(body, model=request["model"])
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(content)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def running(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def scripted(script=adder):
    """`script` turns a request into a reply's text, a whole body, or an error's status."""
    server = Server(("127.0.0.1", 0), Handler)
    server.script, server.requests, server.headers = script, [], []
    with running(server) as origin:
        server.url = f"{origin}/v1"
        yield server
