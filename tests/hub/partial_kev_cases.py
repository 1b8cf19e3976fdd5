"""A Hub cache that holds only a part of a checkpoint or of its base."""

from types import SimpleNamespace

import pytest
import transformers

from routerlab import Kev, RouterlabError
from tests.hub.caches import cache_all_but, offline
from tests.hub.stand_in import commit
from tests.kev.tiny import cases, close, copied

CASE = cases()["four-questions"]
SHARDS = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]
INDEX = "model.safetensors.index.json"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """A checkpoint, and its base with the weights in two files."""
    root = tmp_path_factory.mktemp("repositories")
    base = root / "base"
    checkpoint = copied(root, base="lab/base", base_revision=commit(base))
    model = transformers.AutoModelForCausalLM.from_pretrained(base)
    size = (base / "model.safetensors").stat().st_size
    model.save_pretrained(root / "sharded", max_shard_size=int(0.7 * size))
    (base / "model.safetensors").unlink()
    for name in (*SHARDS, INDEX):
        (root / "sharded" / name).rename(base / name)
    return {"lab/kev": checkpoint, "lab/base": base}


@pytest.fixture
def hub(stand_in, folders):
    stand_in.repositories |= {name: {"main": folder} for name, folder in folders.items()}
    pinned = f"lab/kev@{commit(folders['lab/kev'])}"
    return SimpleNamespace(calls=stand_in.calls, names=[pinned, "lab/kev"])


def assert_loads(name):
    assert Kev.load(name, "float32").answer(CASE["request"])["answers"] == close(CASE["answers"])


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize(
    ("partial", "left_out"),
    [
        ("lab/base", ["config.json", "generation_config.json", INDEX, *SHARDS]),
        ("lab/base", ["config.json"]),
        ("lab/base", ["tokenizer.json"]),
        ("lab/base", ["tokenizer_config.json"]),
        ("lab/base", [INDEX]),
        ("lab/base", SHARDS[1:]),
        ("lab/kev", ["head.pt"]),
        ("lab/kev", ["adapter_config.json"]),
        ("lab/kev", ["adapter_config.json", "adapter_model.safetensors"]),
    ],
)
def test_a_partial_model_is_refused_offline_and_completed_online(
    hub, folders, partial, left_out, listed
):
    for name, folder in folders.items():
        cache_all_but(name, folder, left_out if name == partial else (), listed)
    for name in hub.names:
        with offline(), pytest.raises(RouterlabError, match=f"{partial}.* only partly"):
            Kev.load(name)
    assert_loads(hub.names[0])


@pytest.mark.parametrize("listed", [False, True])
def test_a_cache_with_all_that_is_read_needs_no_network(hub, folders, listed):
    cache_all_but("lab/base", folders["lab/base"], ["generation_config.json"], listed)
    cache_all_but("lab/kev", folders["lab/kev"], ["tokenizer.json"], listed)
    hub.calls.clear()
    assert_loads(hub.names[0])
    with offline():
        assert_loads(hub.names[1])
    assert hub.calls == []


def test_a_repository_that_is_no_checkpoint_is_not_called_partly_downloaded(hub):
    with pytest.raises(RouterlabError, match="not a kev checkpoint"):
        Kev.load("lab/base")
