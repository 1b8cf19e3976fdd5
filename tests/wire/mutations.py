"""Requests with a little of everything, and random changes to them."""

import copy

from tests.serve.replies import image, request, tool_round, user
from tests.translation import answers, clients

CALLS = answers.Call("c1", "read", {"a": [1]}), answers.Call("c2", "patch", {"input": "x"})
ANSWER = answers.calling(*CALLS, text="Hé", reasoning="Hm")
ODD_VALUES = [None, True, 0, -1, 2**70, 1.5, "", " ", "\ud83d", "data:,", [], {}, [{}], [[]]]


def tools(client):
    free_text = [] if client == "messages" else [{"type": "custom", "name": "patch"}]
    return [clients.tool(client, "read"), *free_text]


def rich_request(client):
    file = {"type": "document", "source": {"media_type": "text/plain", "data": "SGk="}}
    history = [user([image(client), file, clients.document(client)]), *tool_round(client)]
    history += [*clients.as_history(client, answers.whole(client, ANSWER)), user("Go on.")]
    schema = {"type": "json_schema", "schema": clients.SCHEMA}
    options = {
        "chat": {"response_format": schema, "reasoning_effort": "low", "tool_choice": "required"},
        "messages": {"output_config": {"format": schema}, "thinking": {"type": "enabled"}},
        "responses": {"text": {"format": schema}, "tool_choice": {"name": "read"}},
    }
    return request(client, history, tools=tools(client), temperature=1, **options[client])


def with_one_change(value, chance):
    """A copy of a JSON object, with one value removed, made odd, or copied from elsewhere in it."""
    value = copy.deepcopy(value)
    found = list(_places(value))
    (holder, key), (other, other_key) = chance.choice(found), chance.choice(found)
    holder[key] = copy.deepcopy(chance.choice([other[other_key], chance.choice(ODD_VALUES)]))
    if chance.random() < 0.2:
        del holder[key]
    return value


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
