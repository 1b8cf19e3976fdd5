"""A checkpoint and its base, by their names and revisions on the Hub."""

import pickle

import pytest

from routerlab import Kev, RouterlabError
from routerlab.kev.api import backend_of
from tests.hub.stand_in import commit
from tests.kev.test_loading import assert_exact
from tests.kev.tiny import VECTORS, copied


@pytest.fixture
def hub(stand_in, tmp_path):
    base, other = VECTORS / "qwen3" / "base", VECTORS / "qwen3_5" / "base"
    on_hub = {"base": "lab/base", "base_revision": commit(base)}
    tagged = copied(tmp_path / "tagged", **on_hub)
    (tagged / "train.py").write_text("raise SystemExit")
    stand_in.repositories |= {
        "lab/kev": {"main": copied(tmp_path / "main", **on_hub, temperature=9.0), "v1.0": tagged},
        "lab/base": {"main": other, "old": base},
        "lab/orphan": {"main": copied(tmp_path / "orphan", base="lab/withdrawn")},
    }
    return stand_in


def test_the_hub_gives_the_named_revisions_of_checkpoint_and_base(hub):
    assert_exact(kev := Kev.load("lab/kev@v1.0", "float32"))
    assert not any("train.py" in call.path for call in hub.calls)
    assert backend_of(Kev.load("lab/kev", "float32")).checkpoint.settings.temperature == 9

    hub.calls.clear()
    assert_exact(pickle.loads(pickle.dumps(kev)))
    assert hub.calls == []


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("lab/absent", "checkpoint lab/absent .*404"),
        ("lab/kev@v9", "checkpoint lab/kev@v9 .*404"),
        ("lab/orphan", "base model lab/withdrawn .*404"),
    ],
)
def test_what_the_hub_lacks_is_named_and_nothing_stands_in(hub, name, cause):
    with pytest.raises(RouterlabError, match=cause):
        Kev.load(name)
