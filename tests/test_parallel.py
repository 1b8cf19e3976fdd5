import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import distributed
import pandas as pd
import pytest

import routerlab as rl
from routerlab.cache import cached
from routerlab.parallel import running_on
from tests.samples import ByKeyword


@contextmanager
def dask_cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        yield cluster.get_client()


def process_pool():
    return ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))


@pytest.mark.parametrize("start", [dask_cluster, process_pool])
def test_worker_processes_give_the_same_study(start, tmp_path, monkeypatch):
    rows = rl.load_example().to_frame()
    experiment = rl.load_experiment(rows[rows["id"].str.endswith("0")])
    routers = {"blend": rl.BlendRouter(), "knn": rl.KNNRouter(), "mine": ByKeyword()}
    if start is dask_cluster:
        routers["kev"] = rl.KevRouter(rl.Kev.load("starter", precision="float32"))
    here = rl.compare(experiment, routers)

    monkeypatch.setenv("ROUTERLAB_CACHE", str(tmp_path))  # so that nothing is known already
    with start() as executor:
        there = rl.compare(experiment, routers, executor=executor)
    pd.testing.assert_frame_equal(here.curve, there.curve, check_exact=True)
    assert str(here.verdict) == str(there.verdict)
    assert (
        here.router().route("What is 2 + 2?").model == there.router().route("What is 2 + 2?").model
    )


def test_what_the_cache_lacks_is_computed_on_the_executor():
    with dask_cluster() as client, running_on(client):
        workers = set(
            cached(
                "process ids",
                [str(n) for n in range(100)],
                lambda texts: [str(os.getpid()).encode()] * len(texts),
            )
        )
    assert workers and str(os.getpid()).encode() not in workers
