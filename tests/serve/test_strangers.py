"""Users who share a key and open with the same words, and send no session id."""

import json

import pytest

from routerlab.wire.chat import CHAT
from routerlab.wire.messages import MESSAGES
from routerlab.wire.observer import ReplyObserver
from routerlab.wire.reply_start import ReplyStart
from routerlab.wire.responses import RESPONSES
from tests.serve import replies
from tests.serve.crowd import Crowd, with_system
from tests.serve.harness import EASY, HARD
from tests.serve.replies import PROTOCOLS, assistant, tool_round, user

every_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
RELAYING = {"relay": ["spare"]}


@pytest.mark.parametrize("seed", range(3))
def test_interleaved_conversations_keep_their_own_id_arm_and_route(
    serve, small, spare, large, seed
):
    client = serve(control_share=0.3, small=RELAYING)
    Crowd([client], small, spare, large, seed).talk(users=25, requests=150)


def test_300_who_say_hi_and_get_the_same_answer_are_300_draws(serve):
    client = serve(control_share=0.5)
    firsts = [client.ask("Hi") for _ in range(300)]
    assert len({reply.conversation for reply in firsts}) == 300
    assert 100 < sum(reply.went == ("large", "control") for reply in firsts) < 200
    seconds = [client.ask([user("Hi"), assistant(first.went[0]), user(EASY)]) for first in firsts]
    assert {reply.conversation for reply in seconds} == {reply.conversation for reply in firsts}
    assert [reply.went[0] for reply in seconds] == [reply.went[0] for reply in firsts]


@pytest.mark.parametrize(
    "opening",
    [
        [user("An example"), assistant("Its answer"), user("Hi")],
        [user("Some context"), user("Hi")],
        [assistant("Welcome."), user("Hi")],
        [user("Hi"), assistant("A prefill")],
    ],
)
def test_an_opening_of_several_messages_is_a_draw_of_its_own(serve, opening):
    client = serve()
    firsts = [client.ask(opening).conversation for _ in range(3)]
    later = [*opening, assistant("small"), user(EASY)]
    assert len(set(firsts)) == 3 and {client.ask(later).conversation for _ in firsts} <= set(firsts)


@every_protocol
@pytest.mark.parametrize("apart_by", ["system", "changing system", "user"])
def test_one_users_relay_does_not_move_anothers_tool_loop(serve, small, protocol, apart_by):
    """The histories are equal throughout, and do not hold the replies that were given."""
    client = serve(small=RELAYING)

    def ask(name, rounds):
        history = [user(EASY), *tool_round(protocol) * rounds]
        keys = {"metadata": {"user_id": name}} if protocol == "messages" else {"user": name}
        if apart_by != "user":
            day = rounds if apart_by == "changing system" else 1
            history, keys = with_system(protocol, history, f"You help {name}. It is May {day}.")
        reply = client.ask(history, protocol, **keys)
        return reply.went[0], reply.conversation

    ann = ask("Ann", 0)
    small.fails(404)
    bob = ask("Bob", 0)
    small.script = small.answer
    assert (ann[0], bob[0]) == ("small", "spare") and ann[1] != bob[1]
    for rounds in (1, 2, 3):
        assert (ask("Ann", rounds), ask("Bob", rounds)) == (ann, bob)


def test_a_repeated_opening_is_one_conversation_only_from_the_same_sender(serve):
    client = serve()
    first = client.ask().conversation
    assert client.ask(headers={"x-stainless-retry-count": "1"}).conversation == first
    assert client.ask(headers={"x-stainless-retry-count": "0"}).conversation != first
    assert client.ask(user="ann").conversation == client.ask(user="ann").conversation


@pytest.mark.parametrize("sent_back", ["small", "An answer that the client has changed"])
def test_a_retry_an_edit_and_a_side_call_stay_in_their_conversation(serve, sent_back):
    client, past = serve(), [user("Hi"), assistant(sent_back)]
    own = client.ask("Hi").conversation
    if sent_back == "small":
        client.ask("Hi", headers={"x-routerlab-route": "spare"})  # a stranger, who never goes on
    for words in ("Generate a title for this conversation", EASY, EASY, HARD):
        assert client.ask([*past, user(words)]).conversation == own


def test_a_history_that_was_cut_or_rewritten_stays_in_its_conversation(serve):
    client, history = serve(), [user(HARD), *tool_round("chat")]
    own = client.ask(history[:1]).conversation
    client.ask(history)
    cleared = json.loads(json.dumps(history).replace('"easy"', '"[cleared]"'))
    reply = client.ask(cleared + tool_round("chat"))
    assert (reply.went, reply.conversation) == (("large", "cache"), own)
    client.ask([*history, assistant(), user(EASY)])
    assert client.ask([history[0], assistant("Later."), user("go on")]).conversation == own


def test_an_image_alone_opens_a_conversation(serve):
    client = serve()
    openings = [[user([replies.image("chat", data)])] for data in ("AAAA", "BBBB")]
    firsts = [client.ask(opening).conversation for opening in openings]
    assert client.ask([user("Hi"), assistant("large"), user(EASY)]).conversation not in firsts
    seconds = [client.ask([*opening, assistant("large"), user(EASY)]) for opening in openings]
    assert [reply.conversation for reply in seconds] == firsts


@pytest.mark.parametrize("protocol", [CHAT, MESSAGES, RESPONSES], ids=PROTOCOLS)
@pytest.mark.parametrize("repeats", [1, 40])
def test_a_reply_starts_the_same_however_its_stream_is_cut(protocol, repeats):
    text, observer = "\n Où ça? 港口. " * repeats, ReplyObserver(protocol)
    at = replies.SPOKEN[protocol.name] - 1
    for place in range(0, len(text), 3):
        events = replies.stream(protocol.name, text[place : place + 3])
        observer.read_events(b"".join(events[at if place else 0 : at + 1]))
    (whole := ReplyStart()).add([text.strip()])
    assert observer.start.text == whole.text == ("Oùça?港口." * repeats)[:200]
