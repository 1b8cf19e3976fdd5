"""A sentence-transformers encoder goes into an export as ONNX, and then needs no torch."""

import json
import shutil
import string
from pathlib import Path

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from transformers import BertConfig, BertModel, BertTokenizer

import routerlab as rl
from routerlab.encoders import embed
from tests.kev.test_without_torch import assert_names_the_remedies, without_torch
from tests.samples import EASY, HARD, two_topics

TEXTS = [EASY, HARD, "SHOUTED Words", "", "東京 to Москва", "far too many letters " * 40]
WIDTH = 16


def tiny_encoder(folder, **pooling):
    """Save an encoder in which every setting differs from its default, and return its name."""
    torch.manual_seed(0)
    pieces = [prefix + letter for prefix in ("", "##") for letter in string.ascii_letters]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=WIDTH,
        intermediate_size=WIDTH,
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.5,
    )
    BertModel(config).save_pretrained(folder / "base")
    BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(folder / "base")
    layers = [
        modules.Transformer(str(folder / "base"), max_seq_length=48, do_lower_case=True),
        modules.Pooling(WIDTH, **pooling),
        modules.Dense(WIDTH, 12),
        modules.Normalize(),
    ]
    model = SentenceTransformer(
        modules=layers, prompts={"q": "Query "}, default_prompt_name="q", truncate_dim=8
    )
    model.save(str(folder / "encoder"), create_model_card=False)
    return str(folder / "encoder")


def fitted(encoder):
    return rl.KNNRouter(k=5, encoder=encoder).fit(rl.load_experiment(two_topics(24)))


def decisions(router):
    return [*map(router.route, TEXTS)]


def models_without_torch(folder):
    return without_torch(f"rl.load_router({str(folder)!r}).predict({TEXTS})")


def files_of_the_copy(folder):
    return sorted(file.name for file in Path(folder).glob("trained/encoder-*/*"))


@pytest.fixture(scope="module")
def router(tmp_path_factory):
    return fitted(tiny_encoder(tmp_path_factory.mktemp("tiny"), pooling_mode="cls"))


@pytest.fixture(scope="module")
def export(router, tmp_path_factory):
    return Path(rl.save_router(router, tmp_path_factory.mktemp("export"), with_encoder=True))


def test_the_copy_gives_the_same_vectors_and_decides_without_torch(router, export):
    copied = embed(rl.load_router(export).encoder, TEXTS, cache=False)
    np.testing.assert_allclose(copied, embed(router.encoder, TEXTS, cache=False), atol=1e-4)
    assert models_without_torch(export) == str(router.predict(TEXTS))


def test_the_copy_holds_the_weights_once_and_no_path_of_this_machine(export):
    assert files_of_the_copy(export) == ["model.onnx", "routerlab_encoder.json", "tokenizer.json"]
    (model,) = export.rglob("model.onnx")
    assert str(Path(torch.__file__).parent).encode() not in model.read_bytes()


def test_a_reopened_router_can_be_saved_and_fitted_again(router, export, tmp_path):
    rl.save_router(rl.load_router(export), tmp_path)
    rl.save_router(rl.load_router(tmp_path), tmp_path)
    assert files_of_the_copy(tmp_path) == files_of_the_copy(export)
    assert decisions(rl.load_router(tmp_path)) == decisions(rl.load_router(export))
    refitted = rl.load_router(tmp_path).fit(rl.load_experiment(two_topics(24)))
    assert refitted.predict(TEXTS) == router.predict(TEXTS)


@pytest.mark.parametrize("name", ["model.onnx", "routerlab_encoder.json"])
def test_a_damaged_copy_is_refused(export, tmp_path, name):
    (file,) = shutil.copytree(export, tmp_path / "router").rglob(name)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(rl.RouterlabError, match=f"{name} is missing or damaged"):
        rl.load_router(tmp_path / "router").route(EASY)


def test_an_unconverted_copy_opens_and_is_converted_when_saved_again(router, export, tmp_path):
    folder = shutil.copytree(export, tmp_path / "router")
    manifest = json.loads((folder / "trained/router.json").read_text())
    shutil.rmtree(folder / "trained" / manifest["options"]["encoder"])
    manifest["options"]["encoder"] = "encoder-0123456789abcdef"
    shutil.copytree(router.encoder, folder / "trained" / manifest["options"]["encoder"])
    (folder / "trained/router.json").write_text(json.dumps(manifest))

    reopened = rl.load_router(folder)
    assert decisions(reopened) == decisions(router)
    for _ in range(2):  # the first time deletes the copy that `reopened` came from
        rl.save_router(reopened, folder)
        assert files_of_the_copy(folder) == files_of_the_copy(export)


def leaves_its_prompt_out(folder):
    return tiny_encoder(folder, pooling_mode="mean", include_prompt=False)


def counts_words(folder):
    words = modules.BoW(sorted(set(f"{EASY} {HARD}".split())))
    layers = [words, modules.Dense(len(words.vocab), WIDTH)]
    SentenceTransformer(modules=layers).save(str(folder), create_model_card=False)
    return str(folder)


@pytest.mark.parametrize(
    ("make", "reason"), [(leaves_its_prompt_out, "vectors differ"), (counts_words, "ONNX")]
)
def test_an_encoder_that_does_not_convert_is_copied_as_it_is(make, reason, tmp_path):
    router, folder = fitted(make(tmp_path / "model")), tmp_path / "router"
    with pytest.warns(UserWarning, match=f"{reason}.*needs the full install"):
        rl.save_router(router, folder, with_encoder=True)
    assert not list(folder.rglob("*.onnx"))
    assert decisions(rl.load_router(folder)) == decisions(router)
    assert_names_the_remedies(models_without_torch(folder), "with_encoder=True")
