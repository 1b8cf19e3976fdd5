import contextlib

import pytest

from routerlab.config.schema import Config
from routerlab.serve.background import Server
from routerlab.serve.deciders.backend import DeciderBackend
from routerlab.serve.deciders.decider import Decider
from routerlab.serve.routing.decision import Advice
from routerlab.serve.routing.state import Choice
from tests.serve.harness import Client, Upstream


def upstream_fixture(name):
    @pytest.fixture(name=name)
    def fixture():
        with contextlib.ExitStack() as stack:
            stack.callback((upstream := Upstream(name)).stop)
            yield upstream

    return fixture


_small, _spare, _large, _kev = map(upstream_fixture, ["small", "spare", "large", "kev"])


@pytest.fixture
def records(tmp_path):
    return tmp_path / "records.sqlite"


@pytest.fixture
def start():
    """Starts an endpoint from a config."""
    with contextlib.ExitStack() as stack:
        yield lambda config, *load, file=None: Client(
            stack.enter_context(Server(config, Decider(config, *load), file=file)).url
        )


@pytest.fixture
def serve(start, small, spare, large, records):
    """Starts an endpoint whose decider sends "hard" texts to large, and the rest to small.

    Keyword arguments add keys to a route or to the config. `.asked` lists what the decider saw.
    """

    def serve(advise=None, **keys):
        asked = []

        def by_keyword(text):
            asked.append(text)
            return Choice("large" if "hard" in text else "small", "router", 0.9)

        routes = {
            each.name: {"target": each.url, "model": f"{each.name}-1"} | keys.pop(each.name, {})
            for each in (small, spare, large)
        }
        keys = {"format": 1, "router": ".", "default_route": "large", "routes": routes} | keys
        keys.setdefault("records", records)
        # With a URL, a backend is not warmed up, so it sees only the test's texts.
        backend = DeciderBackend(
            lambda words, history, rate: Advice((advise or by_keyword)(words)),
            2,
            "http://localhost",
        )
        client = start(Config.check(keys, "the test"), lambda config: backend)
        client.asked = asked
        return client

    return serve
