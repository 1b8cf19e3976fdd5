import copy
import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath

import peft
import pytest
import safetensors.torch
import torch
import transformers

from routerlab import Kev, RouterlabError
from routerlab.kev.api import backend_of, kev_from_stored
from routerlab.kev.model.prompt import load_tokenizer
from tests.kev.tiny import VECTORS, cases, close, copied, tiny

CASE = cases()["four-questions"]


def assert_exact(kev):
    assert kev.answer(CASE["request"])["answers"] == close(CASE["answers"])


def edit_adapter(folder, change):
    file = folder / "adapter_model.safetensors"
    file.write_bytes(safetensors.torch.save(change(safetensors.torch.load(file.read_bytes()))))


def test_a_base_in_the_checkpoint_wins_over_one_beside_it(tmp_path):
    folder = copied(tmp_path)
    (tmp_path / "base").rename(folder / "base")
    shutil.copytree(VECTORS / "qwen3_5" / "base", tmp_path / "base")
    assert_exact(Kev.load(folder, "float32"))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"base": str(VECTORS / "qwen3_5" / "base")}, "does not fit the base .*qwen3_5"),
        ({"base": "gone"}, "base model 'gone' is neither a folder nor a Hub id"),
        ({"head_dim": 64}, r"head .* has shape \[256, 48\] instead of \[64, 48\]"),
        ({"head": {}}, "head .* is missing"),
        ({"temperature": 0}, "`temperature`"),
        ({"lora_placement": "half"}, "`lora_placement`"),
        ({"weights": "full"}, "weights are 'full', but adapter_model.safetensors is there"),
        ({"delimiters": [*"abcd", "<nowhere>"]}, "lacks kev's delimiter <nowhere>"),
        ({"args": PurePosixPath("an object")}, "more than a head's tensors and plain settings"),
    ],
)
def test_a_faulty_head_is_refused_with_its_cause(tmp_path, settings, cause):
    with pytest.raises(RouterlabError, match=cause):
        Kev.load(copied(tmp_path, **settings))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            lambda t: {k.replace("layers", "language_model.layers"): t[k] for k in t},
            "matches nothing",
        ),
        (lambda t: dict(list(t.items())[1:]), "is missing"),
        (lambda t: {k: v[:2].contiguous() for k, v in t.items()}, "has shape"),
    ],
)
def test_adapter_keys_must_all_match(tmp_path, change, cause):
    edit_adapter(folder := copied(tmp_path), change)
    with pytest.raises(RouterlabError, match=f"The adapter .* {cause}"):
        Kev.load(folder)


@pytest.mark.parametrize(
    "file",
    [
        "checkpoint/head.pt",
        "checkpoint/adapter_model.safetensors",
        "checkpoint/adapter_config.json",
        "base/model.safetensors",
        "base/tokenizer.json",
    ],
)
def test_a_half_copied_file_is_an_error(tmp_path, file):
    folder = copied(tmp_path)
    (tmp_path / file).write_bytes((tmp_path / file).read_bytes()[:300])
    with pytest.raises(RouterlabError, match=str(tmp_path)):
        Kev.load(folder)


def test_other_mistakes_name_their_cause(tmp_path):
    with pytest.raises(RouterlabError, match=r"no head\.pt"):
        Kev.load(VECTORS / "qwen3" / "base")
    with pytest.raises(RouterlabError, match="neither a folder nor a Hub id"):
        Kev.load(tmp_path / "absent")
    with pytest.raises(RouterlabError, match="precision is 'fp8'"):
        Kev.load(VECTORS / "qwen3" / "checkpoint", "fp8")
    with pytest.raises(RouterlabError, match="cannot isolate options"):
        Kev.load(copied(tmp_path, "qwen3_5", option_isolation=True))


def test_a_full_weight_checkpoint_loads(tmp_path):
    folder = copied(tmp_path, weights="full")
    model = transformers.AutoModelForCausalLM.from_pretrained(
        tmp_path / "base", dtype=torch.float32
    )
    peft.PeftModel.from_pretrained(model.model, folder).merge_and_unload()
    for file in folder.glob("adapter_*"):
        file.unlink()
    model.save_pretrained(folder)
    assert_exact(kev := Kev.load(folder, "float32"))
    assert_exact(kev_from_stored(*backend_of(kev).to_stored()))


def test_qwen3_5_splits_words_at_combining_marks_as_in_training():
    splitter = load_tokenizer(VECTORS / "qwen3_5" / "base").backend_tokenizer.pre_tokenizer
    assert len(splitter.pre_tokenize_str("नमस्ते")) == 3


def test_a_kev_travels_by_name_and_notices_changed_weights(tmp_path):
    kev = Kev.load(folder := copied(tmp_path), "float32")
    assert copy.deepcopy(kev) is kev
    sent = pickle.dumps(kev)
    assert len(sent) < 1000
    edit_adapter(folder, lambda tensors: {name: 2 * t for name, t in tensors.items()})
    with pytest.raises(RouterlabError, match="has changed"):
        pickle.loads(sent)
    assert backend_of(Kev.load(folder, "float32")).fingerprint != backend_of(kev).fingerprint


def test_a_kev_survives_as_json_and_arrays():
    values, arrays = backend_of(tiny()).to_stored()
    restored = kev_from_stored(json.loads(json.dumps(values)), arrays)
    assert backend_of(restored).fingerprint == backend_of(tiny()).fingerprint
    assert_exact(pickle.loads(pickle.dumps(restored)))


def test_threads_get_their_own_answers():
    kev, every = tiny("qwen3_5"), list(cases("qwen3_5").values())[:8] * 2
    with ThreadPoolExecutor(4) as threads:
        replies = list(threads.map(kev.answer, [case["request"] for case in every]))
    assert [reply["answers"] for reply in replies] == [close(case["answers"]) for case in every]


def test_a_kev_shows_only_its_documented_names():
    shown = {name for name in dir(tiny()) if not name.startswith("_")}
    assert shown == {"load", "train", "answer", "truncate", "precision", "url"}
