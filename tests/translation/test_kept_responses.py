"""A client of Responses names what a route of another protocol said, in place of sending it."""

import json

import pytest

from tests.serve.harness import EASY, HARD
from tests.serve.replies import user
from tests.translation import clients
from tests.translation.answers import Answer, Call, calling
from tests.translation.clients import converse
from tests.translation.providers import Provider

TOOLS = [clients.tool("responses")]
FIRST = calling(Call("call_1", "weather", {}), text="Let me look.", reasoning="Hm.")
RESULT = clients.results("responses", ("call_1", "Sunny"))
OWNER = {"authorization": "Bearer client-key-123"}


@pytest.mark.parametrize("route", ["chat", "messages"])
@pytest.mark.parametrize("streamed", [False, True])
def test_naming_a_response_or_its_items_is_the_same_as_sending_them(gateway, route, streamed):
    gateway = gateway(route, FIRST, Answer("Sunny."))
    reply = converse(gateway, "responses", EASY, tools=TOOLS, streamed=streamed)
    references = [{"type": "item_reference", "id": item["id"]} for item in reply["output"]]
    converse(gateway, "responses", [user(EASY), *reply["output"], *RESULT], tools=TOOLS)
    converse(gateway, "responses", [user(EASY), *references, *RESULT], tools=TOOLS)
    second = converse(gateway, "responses", RESULT, tools=TOOLS, previous_response_id=reply["id"])
    assert len({seen.raw for seen in gateway.provider.upstream.seen[1:]}) == 1

    converse(gateway, "responses", EASY, tools=TOOLS, previous_response_id=second["id"])
    assert all(words in json.dumps(gateway.provider.body) for words in ("Let me look.", "Sunny."))


def test_only_its_own_account_can_name_a_response_and_only_if_it_was_stored(gateway):
    gateway = gateway("chat")
    reply = converse(gateway, "responses", EASY)
    unstored = converse(gateway, "responses", EASY, store=False)
    item_id, stranger = reply["output"][0]["id"], {"authorization": "Bearer another-key-456"}
    for headers, keys in [
        (stranger, {"previous_response_id": reply["id"]}),
        (stranger, {"history": [{"type": "item_reference", "id": item_id}, user(EASY)]}),
        ({}, {"previous_response_id": reply["id"]}),
        (OWNER, {"previous_response_id": unstored["id"]}),
        (OWNER, {"history": [{"id": item_id + "9"}, user(EASY)]}),
    ]:
        refused = gateway.ask(protocol="responses", headers=headers, **keys)
        assert refused.status == 400 and "is not found" in refused.json()["error"]["message"]
    assert len(gateway.provider.upstream.seen) == 2


def test_a_provider_of_responses_gets_none_of_our_ids_or_reasoning(serve, small, large):
    gateway = serve(small={"protocols": ["chat"]}, large={"protocols": ["responses"]})
    Provider(small, "chat", Answer("Lima", reasoning="Peru."))
    provider = Provider(large, "responses")
    reply = converse(gateway, "responses", EASY)
    unmarked = [{k: v for k, v in i.items() if k != "encrypted_content"} for i in reply["output"]]
    for keys in (
        {"history": HARD, "previous_response_id": reply["id"]},
        {"history": [user(EASY), *unmarked, user(HARD)]},
    ):
        converse(gateway, "responses", **keys, extra_headers={"x-routerlab-route": "large"})
        assert [item["role"] for item in provider.body["input"]] == ["user", "assistant", "user"]
