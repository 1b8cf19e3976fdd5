"""A Hub cache that holds only a part of an encoder."""

import numpy as np
import pytest
from sentence_transformers import SentenceTransformer

import routerlab as rl
from routerlab.encoders.sentence import SentenceEncoder
from tests.hub.caches import cache_all_but, offline
from tests.kev.tiny import VECTORS
from tests.samples import EASY, HARD

PLAIN = VECTORS / "qwen3" / "base"  # a transformers model with no settings for sentences


@pytest.fixture(scope="module")
def tiny_encoder(tmp_path_factory):
    """The folder of an encoder whose pooling and prompt both differ from the defaults."""
    model = SentenceTransformer(str(PLAIN), prompts={"q": "Query: "}, default_prompt_name="q")
    model[1] = type(model[1])(model.get_embedding_dimension(), "max")
    model.save(str(folder := tmp_path_factory.mktemp("encoder")), create_model_card=False)
    return folder


@pytest.fixture
def hub(stand_in, tiny_encoder):
    stand_in.repositories |= {
        "sentence-transformers/tiny": {"main": tiny_encoder},
        "lab/plain": {"main": PLAIN},
    }
    return stand_in


def vectors(name):
    return np.stack(list(SentenceEncoder(str(name)).encode([EASY, HARD])))


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize(
    "left_out",
    [
        "modules.json",
        "config_sentence_transformers.json",
        "sentence_bert_config.json",
        "1_Pooling/config.json",
        "config.json",
        "tokenizer.json",
        "model.safetensors",
    ],
)
def test_a_partly_cached_encoder_is_refused_offline_and_completed_online(
    hub, tiny_encoder, left_out, listed
):
    cache_all_but("sentence-transformers/tiny", tiny_encoder, [left_out], listed)
    with offline(), pytest.raises(rl.RouterlabError, match="tiny"):
        vectors("tiny")
    assert np.array_equal(vectors("tiny"), vectors(tiny_encoder))


@pytest.mark.parametrize("first_load", [SentenceEncoder, SentenceTransformer])
@pytest.mark.parametrize("name", ["sentence-transformers/tiny", "lab/plain"])
def test_an_encoder_that_has_loaded_once_needs_no_network(hub, tiny_encoder, name, first_load):
    first_load(name)
    hub.calls.clear()
    assert np.array_equal(vectors(name), vectors(PLAIN if name == "lab/plain" else tiny_encoder))
    assert hub.calls == []
