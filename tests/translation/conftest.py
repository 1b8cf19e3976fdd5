import pytest

from tests.serve.conftest import _large, _small, _spare, records, serve, start  # noqa: F401
from tests.translation.providers import Provider


@pytest.fixture
def gateway(serve, small, spare, large):  # noqa: F811
    """Starts an endpoint whose routes all speak one protocol. Easy questions go to `.provider`."""

    def gateway(protocol, *answers, **route):
        route = {"protocols": [protocol], "model": Provider.MODELS[protocol]} | route
        client = serve(small=route, spare=route, large=route)
        client.provider = Provider(small, protocol, *answers)
        for other in (spare, large):
            other.fails()
        return client

    return gateway
