"""Loopback stand-ins for a System One server and for the Hugging Face Hub."""

import contextlib
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit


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


def commit(folder):
    return hashlib.sha1(str(folder).encode()).hexdigest()


def hub(repositories):
    """`repositories` maps an id to its folders by revision."""

    def respond(call):
        parts = unquote(urlsplit(call.path).path).removeprefix("/api/models").split("/")[1:]
        if (revisions := repositories.get("/".join(parts[:2]))) is None:
            return 404, {}, {"x-error-code": "RepoNotFound"}
        verb, revision, *path = parts[2:] or ("revision", "main")
        folder = (revisions | {commit(f): f for f in revisions.values()}).get(revision)
        if folder is None:
            return 404, {}, {"x-error-code": "RevisionNotFound"}
        files = {file.name: file for file in folder.iterdir()}
        if verb == "resolve":
            file = files[path[0]]
            return 200, file.read_bytes(), {"x-repo-commit": commit(folder), "etag": commit(file)}
        if verb == "tree":
            listed = [
                {"type": "file", "path": name, "size": file.stat().st_size, "oid": commit(file)}
                for name, file in files.items()
            ]
            return 200, listed, {}
        siblings = [{"rfilename": name} for name in files]
        return 200, {"id": "/".join(parts[:2]), "sha": commit(folder), "siblings": siblings}, {}

    return listening(respond)
