"""A stand-in for the Hugging Face Hub. `python -m tests.hub.stand_in` runs the cases that use it.

Their models have made-up names, which must never reach the real Hub. Hugging Face's libraries keep
the address that they find on import, so the cases get a process where that is the stand-in's.
"""

import functools
import hashlib
import os
import sys
import tempfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from tests.kev.servers import listening


def commit(folder):
    return hashlib.sha1(str(folder).encode()).hexdigest()


def respond(repositories, call):
    """Answer a call as the Hub would. `repositories` maps ids to folders by revision."""
    parts = unquote(urlsplit(call.path).path).removeprefix("/api/models").split("/")[1:]
    if (revisions := repositories.get("/".join(parts[:2]))) is None:
        return 404, {}, {"x-error-code": "RepoNotFound"}
    verb, revision, *path = parts[2:] or ("revision", "main")
    folder = (revisions | {commit(f): f for f in revisions.values()}).get(revision)
    if folder is None:
        return 404, {}, {"x-error-code": "RevisionNotFound"}
    files = {f.relative_to(folder).as_posix(): f for f in folder.rglob("*") if f.is_file()}
    if verb == "resolve":
        if (file := files.get("/".join(path))) is None:
            return 404, {}, {"x-error-code": "EntryNotFound", "x-repo-commit": commit(folder)}
        return 200, file.read_bytes(), {"x-repo-commit": commit(folder), "etag": commit(file)}
    if verb == "tree" and path:
        return 404, {}, {"x-error-code": "EntryNotFound"}
    if verb == "tree":
        listed = [
            {"type": "file", "path": name, "size": file.stat().st_size, "oid": commit(file)}
            for name, file in files.items()
        ]
        return 200, listed, {}
    siblings = [{"rfilename": name} for name in files]
    return 200, {"id": "/".join(parts[:2]), "sha": commit(folder), "siblings": siblings}, {}


class StandIn:
    """A pytest plugin. The cases need its fixture, so they cannot run in any other process."""

    def __init__(self, server, repositories):
        self.url, self.calls, self.repositories = server.url, server.calls, repositories
        self.refused = []

    @pytest.fixture
    def stand_in(self, tmp_path, monkeypatch):
        """Yield the Hub with no repositories, and with an empty cache."""
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
        self.repositories.clear()
        self.calls.clear()
        yield self
        assert self.refused == []

    def refuse_other_addresses(self, event, arguments):
        """Stop a look-up or a connection before it is made, unless it is for the stand-in."""
        if event in ("socket.getaddrinfo", "socket.connect"):
            host, port = (arguments if event == "socket.getaddrinfo" else arguments[1])[:2]
            if f"http://{host}:{port}" != self.url:
                self.refused.append((host, port))
                raise PermissionError(f"{host}:{port} is not the stand-in Hub.")


def main():
    assert "huggingface_hub" not in sys.modules
    repositories = {}
    with (
        listening(functools.partial(respond, repositories)) as server,
        tempfile.TemporaryDirectory() as home,
    ):
        for name in list(os.environ):
            is_for_the_hub = name.startswith(("HF_", "HUGGING", "TRANSFORMERS_", "SENTENCE_"))
            if is_for_the_hub or name.lower().endswith("_proxy"):
                del os.environ[name]
        # Xet would download in native code, which the audit hook cannot see.
        os.environ.update(HF_ENDPOINT=server.url, HF_HOME=home, HF_HUB_DISABLE_XET="1")
        stand_in = StandIn(server, repositories)
        sys.addaudithook(stand_in.refuse_other_addresses)
        cases = [str(file) for file in sorted(Path(__file__).parent.glob("*_cases.py"))]
        return pytest.main([*cases, "-p", "no:cacheprovider", *sys.argv[1:]], plugins=[stand_in])


if __name__ == "__main__":
    sys.exit(main())
