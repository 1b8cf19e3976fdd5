import pandas as pd
import pytest

import routerlab as rl
from routerlab.experiment import datasets
from tests.experiment.mirrors import serving, small_copy


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ROUTERLAB_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def copy(tmp_path, monkeypatch):
    return small_copy(tmp_path / "copy", monkeypatch)


def test_a_benchmark_is_downloaded_once(copy):
    with serving(copy) as url:
        rl.load_benchmark("routellm-gsm8k", mirror=url)
    experiment = rl.load_benchmark("routellm-gsm8k", mirror=url)
    assert len(experiment) == 9
    assert experiment.summary()["score"].to_dict() == {"mixtral-8x7b": 1 / 3, "gpt-4-1106": 1}
    assert experiment.cost[0] == pytest.approx([4 * 0.24e-6, 3 * 10e-6 + 30e-6])


def test_a_mirror_may_be_a_folder(copy):
    assert len(rl.load_benchmark("routellm-gsm8k", mirror=copy.as_uri())) == 9


def test_a_damaged_cache_is_downloaded_again(copy, tmp_path):
    with serving(copy) as url:
        rl.load_benchmark("routellm-gsm8k", mirror=url)
        next((tmp_path / "cache").rglob("*.csv")).write_text("prompt\n")
        assert len(rl.load_benchmark("routellm-gsm8k", mirror=url)) == 9


def test_changed_files_are_refused_and_not_kept(copy, tmp_path):
    table = next(copy.rglob("*.csv"))
    table.write_text(table.read_text().replace("False", "True"))
    with serving(copy) as url, pytest.raises(rl.RouterlabError, match="checksum"):
        rl.load_benchmark("routellm-gsm8k", mirror=url)
    assert not list((tmp_path / "cache").rglob("*.csv"))


def test_a_failed_download_names_the_file(copy):
    next(copy.rglob("*.csv")).unlink()
    with serving(copy) as url, pytest.raises(rl.RouterlabError, match=r"responses\.csv.*404"):
        rl.load_benchmark("routellm-gsm8k", mirror=url)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(rl.RouterlabError, match="routellm-mmlu"):
        rl.load_benchmark("mmlu")


@pytest.mark.parametrize("name", datasets.BENCHMARKS)
def test_the_real_files_give_the_reference_tables(name, shared):
    with serving(shared / "data" / "routellm-raw") as url:
        loaded = rl.load_benchmark(name, mirror=url).to_frame()
    reference = pd.read_parquet(shared / "data" / f"{name}.parquet")
    loaded, reference = (
        table[reference.columns].sort_values(["id", "model"], ignore_index=True)
        for table in (loaded, reference)
    )
    pd.testing.assert_frame_equal(loaded, reference, rtol=1e-12, atol=0)
