"""Users who share a key, send no session id, and mostly say the same things."""

import json
import random
from dataclasses import dataclass, field

from aiohttp import web

from tests.serve import replies
from tests.serve.harness import EASY, HARD
from tests.serve.replies import PROTOCOLS, assistant, tool_round, user


def with_system(protocol, history, prompt):
    """Return the history and the other fields of a request that has this system prompt."""
    if protocol == "chat":
        return [{"role": "system", "content": prompt}, *history], {}
    return history, {"system" if protocol == "messages" else "instructions": prompt}


@dataclass
class Talker:
    protocol: str
    history: list = field(default_factory=lambda: [user("Hi")])
    conversation: str | None = None
    is_control: bool = False
    loop_route: str | None = None  # that must answer, while a tool loop runs


class Crowd:
    """Interleaves their requests at random, and checks each reply against its own conversation."""

    def __init__(self, clients, small, spare, large, seed):
        self.clients, self.random = clients, random.Random(seed)
        for upstream in (small, spare, large):
            upstream.script = lambda seen, name=upstream.name: self._answer(seen, name)

    def talk(self, users, requests):
        talkers = [Talker(self.random.choice(PROTOCOLS)) for _ in range(users)]
        for number in range(requests):
            self._step(self.random.choice(talkers), number)
        conversations = [talker.conversation for talker in talkers if talker.conversation]
        assert len(set(conversations)) == len(conversations) > 1

    def _step(self, talker, number):
        draw, protocol = self.random, talker.protocol
        self._text = "Let me think. " * draw.choice([0, 1, 12]) + f"Answer {number}. " * 20
        self._call_id = f"call_{number}" if draw.random() < 0.5 else None
        self._is_small_down = draw.random() < 0.2
        prompt = f"You are an agent. Files changed: {draw.randrange(3)}"
        history, keys = with_system(protocol, talker.history, prompt)
        reply = draw.choice(self.clients).ask(history, protocol, stream=draw.random() < 0.5, **keys)
        route, source = reply.went

        assert reply.status == 200
        if talker.conversation is None:
            talker.conversation, talker.is_control = reply.conversation, source == "control"
        assert reply.conversation == talker.conversation
        if talker.loop_route:
            is_relayed = talker.loop_route == "small" and self._is_small_down
            assert (route, source) == ("spare" if is_relayed else talker.loop_route, "cache")
        else:
            assert (source == "control") == talker.is_control
        assert route == "large" or not talker.is_control

        if self._call_id:
            looped = json.dumps(tool_round(protocol)).replace("c1", self._call_id)
            talker.history, talker.loop_route = talker.history + json.loads(looped), route
        else:
            words = draw.choice([EASY, EASY, HARD, "go on"])
            talker.history = [*talker.history, assistant(self._text.strip()), user(words)]
            talker.loop_route = None

    def _answer(self, seen, name):
        if name == "small" and self._is_small_down:
            return web.json_response({}, status=404)  # relays, and starts no cooldown
        protocol = seen.protocol
        tool = ("read", {}) if self._call_id else None
        if protocol == "chat" and tool:
            call = {"index": 0, "id": self._call_id, "function": {"name": "read"}}
            message = assistant(None) | {"tool_calls": [call]}
            choice = {"index": 0, "finish_reason": "tool_calls"}
            whole = {"choices": [choice | {"message": message}]}
            events = [replies.event({"choices": [choice | {"delta": message}]})]
        else:
            text = self._call_id.removeprefix("call_") if tool else self._text
            whole = replies.whole(protocol, text, tool)
            events = replies.stream(protocol, text, tool)
        if seen.body.get("stream"):
            return [event.replace(b"toolu_", b"call_") for event in events]
        return web.json_response(text=json.dumps(whole).replace("toolu_", "call_"))
