"""A fitted router on new inputs, as one more model beside the fixed ones."""

from typing import Any

import numpy as np
import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.evaluation.trial import Trial
from routerlab.experiment import Experiment
from routerlab.routers.base import Router
from routerlab.text import likeness


def scoreboard(router: Router[Any], trained_on: Experiment, other: Experiment) -> pd.DataFrame:
    if absent := [model for model in router.models if model not in other.models]:
        raise RouterlabError(
            f"The router chooses among models that the new experiment lacks: {', '.join(absent)}. "
            "Add their results under the same names."
        )
    seen = set().union(*_links(trained_on))
    new = other.take(np.flatnonzero([seen.isdisjoint(links) for links in _links(other)]))
    if not len(new):
        raise RouterlabError(
            "The router was trained on every input of this experiment, or on its group, so a test "
            "would flatter it. Give new inputs; `study.curve` has held-out figures for these."
        )
    routed = np.array([new.models.index(model) for model in router.predict(new.texts)])
    choices = np.vstack([routed, np.indices(new.score.T.shape)[0]])
    table = pd.DataFrame({"model": ["router", *new.models], "inputs": len(new)})
    for name, bounds in Trial(new).bounds(choices)._asdict().items():
        table[[name, f"{name}_low", f"{name}_high"]] = bounds.T
    if "latency" in new.rows:
        latency = new.to_frame()["latency"].to_numpy().reshape(new.score.shape)
        table["latency"] = pd.DataFrame(latency[np.arange(len(new)), choices]).mean(axis=1)
    table["share"] = [1.0, *np.bincount(routed, minlength=len(new.models)) / len(new)]
    return table


def _links(experiment: Experiment) -> list[set[tuple[str, str]]]:
    """For each input, what it could share with another: its text, and its group if it has one."""
    rows = experiment.rows
    groups = rows.groupby("id")["group"].first().dropna().to_dict() if "group" in rows else {}
    return [
        {("text", likeness(text))} | ({("group", groups[id_])} if id_ in groups else set())
        for id_, text in zip(experiment.ids, experiment.texts, strict=True)
    ]
