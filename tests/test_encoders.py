import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import routerlab as rl
from routerlab.cache import cached
from routerlab.encoders import DEFAULT_ENCODER, embed, load_encoder, minilm
from tests.samples import EASY, HARD, texts, two_topics

FULL_PRECISION = "sentence-transformers/all-MiniLM-L6-v2"


def test_int8_agrees_with_sentence_transformers_up_to_its_last_token():
    sample = [EASY, HARD, "filler " * 150 + " ".join(texts(20))]
    ours, theirs = (embed(name, sample, cache=False) for name in (DEFAULT_ENCODER, FULL_PRECISION))
    assert (ours * theirs).sum(axis=1).min() > 0.97


def test_a_vector_is_the_same_alone_in_a_batch_and_from_the_cache():
    sample = texts(6)
    alone = np.vstack([embed(DEFAULT_ENCODER, [text], cache=False) for text in sample])
    for cache in (False, True, True):
        assert np.array_equal(embed(DEFAULT_ENCODER, sample, cache=cache), alone)


@given(st.text(min_size=1, max_size=40), st.integers(1, 200))
def test_the_shortcut_for_long_texts_changes_no_token(phrase, times):
    encoder, text = load_encoder(DEFAULT_ENCODER), f"{phrase} unbelievably " * times
    assert encoder._token_ids(text) == encoder._tokenizer.encode(text[: minilm.MAX_CHARACTERS]).ids


def test_another_encoder_routes():
    router = rl.KNNRouter(k=5, cost_weight=0.1, encoder=FULL_PRECISION)
    assert router.fit(rl.load_experiment(two_topics())).predict([EASY, HARD]) == ["small", "large"]


def test_a_damaged_encoder_is_refused(monkeypatch):
    monkeypatch.setitem(minilm.CHECKSUMS, minilm.WEIGHTS, "0" * 64)
    with pytest.raises(rl.RouterlabError, match="checksum is wrong"):
        minilm.MiniLM()


def test_the_cache_keeps_interrupted_work_and_tells_models_apart():
    def interrupted(missing):
        yield missing[0].encode()
        raise KeyboardInterrupt

    def shouted(missing):
        return [text.upper().encode() for text in missing]

    with pytest.raises(KeyboardInterrupt):
        cached("one model", ["a", "b"], interrupted)
    assert cached("one model", ["b", "a", "b"], shouted) == [b"B", b"a", b"B"]
    assert cached("another", ["a"], shouted) == [b"A"]
