import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st

from routerlab.text import RoutingText, user_words

PREFIX = "You are a careful assistant. " * 200 + "\nQuestion: "


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        ("  hello ", "hello"),
        ("<system-reminder>rules</system-reminder>hello<env>\nlinux\n</env>", "hello"),
        ("what does <env> mean?", "what does <env> mean?"),
        ("a\ud800b", "a?b"),
        ([{"role": "user", "content": "first"}, {"role": "user", "content": "last"}], "last"),
        ([{"role": "user", "content": "ask"}, {"role": "system", "content": "rules"}], "ask"),
        ([{"role": "user", "content": [{"type": "text", "text": "a"}, {"text": "b"}]}], "a\nb"),
        ([{"role": "user", "content": [{"type": "image_url"}]}, {"role": "user"}, 7], ""),
    ],
)
def test_the_router_sees_the_users_own_latest_words(prompt, words):
    assert user_words(prompt) == words


def test_a_shared_prefix_is_dropped_at_a_word_boundary_and_not_stored():
    text = RoutingText.learn([PREFIX + "Why is the sky blue?", PREFIX + "Who wrote Emma?"])
    assert text(PREFIX + "Where is Lima?") == "Where is Lima?"
    assert text("Where is Lima?") == "Where is Lima?"
    assert "careful" not in str(dataclasses.asdict(text))


@given(st.lists(st.text(), min_size=1), st.text())
def test_a_text_and_the_message_that_carries_it_are_read_alike(training, prompt):
    text = RoutingText.learn(training)
    assert text(prompt) == text([{"role": "user", "content": prompt}])
    assert user_words(prompt).endswith(text(prompt))
