import contextlib

import pytest

from routerlab.config.schema import Config
from routerlab.serve.background import Server
from routerlab.serve.deciders.decider import Decider
from tests.serve.harness import Client, Upstream


@pytest.fixture
def provider():
    yield (upstream := Upstream("Paris"))
    upstream.stop()


@pytest.fixture
def endpoint(tmp_path):
    """Starts an endpoint that sends every request to the first of these routes."""

    def start(**routes):
        keys = {"format": 1, "default_route": next(iter(routes)), "routes": routes}
        config = Config.check(keys | {"records": tmp_path / "records.sqlite"}, "the test")
        return Client(stack.enter_context(Server(config, Decider(config))).url)

    with contextlib.ExitStack() as stack:
        yield start
