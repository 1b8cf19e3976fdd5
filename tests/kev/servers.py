"""Loopback stand-ins: any server, and a System One server."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextlib.contextmanager
def listening(respond):
    """Serve `respond(call) -> (status, body, headers)`. Yields its `.url` and the `.calls` made."""
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def reply(self):
            sent = self.rfile.read(int(self.headers.get("content-length", 0)))
            call = SimpleNamespace(path=self.path, headers=self.headers, body=sent)
            calls.append(call)
            status, body, headers = respond(call)
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                for name, value in (headers | {"content-length": len(body)}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else body)

        do_GET = do_HEAD = do_POST = reply

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", calls=calls)
        finally:
            server.shutdown()


def system_one(kev):
    return listening(lambda call: (200, kev.answer(json.loads(call.body)), {}))
