"""An option that does not cross is refused or named."""

import pytest

from routerlab.wire.chat import CHAT
from routerlab.wire.dialect import Dialect
from routerlab.wire.drafts import Untranslatable
from routerlab.wire.messages import MESSAGES
from routerlab.wire.responses import RESPONSES
from routerlab.wire.translation.request import ClientRequest
from tests.serve.replies import assistant, user


def translate(source, target, **keys):
    return ClientRequest(source, {"messages": [user("Hi")]} | keys).translate(target, Dialect())


def test_a_search_with_no_settings_is_still_a_search():
    with pytest.raises(Untranslatable, match="web_search_options"):
        translate(CHAT, MESSAGES, web_search_options={})


def test_turning_thinking_off_is_named():
    assert translate(MESSAGES, CHAT, thinking={"type": "disabled"}).left_out == ["thinking"]


def test_reasoning_that_a_protocol_has_no_place_for_is_named():
    history = [user("Hi"), assistant() | {"reasoning_content": "Hm."}, user("And?")]
    assert translate(CHAT, MESSAGES, messages=history).left_out == ["earlier reasoning"]


@pytest.mark.parametrize("target", [MESSAGES, RESPONSES], ids=["messages", "responses"])
def test_a_schemas_description_reaches_the_model(target):
    described = {"name": "city", "description": "Where it is", "schema": {"type": "object"}}
    wanted = {"type": "json_schema", "json_schema": described}
    assert "Where it is" in str(translate(CHAT, target, response_format=wanted).body)
