"""The process of these cases can reach the stand-in, and nothing else."""

import httpx2
import pytest
from huggingface_hub import constants, hf_api

from tests.kev.servers import listening


def test_the_hubs_library_knows_no_other_address(stand_in):
    assert constants.ENDPOINT == hf_api.api.endpoint == stand_in.url
    assert constants.HUGGINGFACE_CO_URL_TEMPLATE.startswith(stand_in.url)


def test_another_server_is_never_reached(stand_in):
    with listening(lambda call: (200, {}, {})) as other, pytest.raises(httpx2.ConnectError):
        httpx2.get(other.url)
    assert other.calls == []
    assert stand_in.refused.pop()[0] == "127.0.0.1"
