"""A fitted router on new inputs, as one more model beside the fixed ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.evaluation.evaluator import Evaluator
from routerlab.experiment import Experiment
from routerlab.experiment.links import connected, links_within
from routerlab.experiment.near_duplicates import find_near_duplicates
from routerlab.routers.base import Router, make_learner
from routerlab.text import RoutingText


def scoreboard(router: Router, trained_on: Experiment, other: Experiment) -> pd.DataFrame:
    """Return a row for the router and for each model, on the inputs that it has not seen."""
    if absent := [model for model in router.models if model not in other.models]:
        raise RouterlabError(
            f"The router chooses among models that the new experiment lacks: {', '.join(absent)}. "
            "Add their results under the same names."
        )
    new = _unseen(other, trained_on, make_learner(router).encoder_name)
    if not len(new):
        raise RouterlabError(
            "The router was trained on every input of this experiment, or on a near-duplicate or "
            "its group, so a test would flatter it. Give new inputs; `study.curve` has held-out "
            "figures for these."
        )
    routed = np.array([new.models.index(model) for model in router.predict(new.texts)])
    choices = np.vstack([routed, np.indices(new.score.T.shape)[0]])
    table = pd.DataFrame({"model": ["router", *new.models], "inputs": len(new)})
    for name, bounds in Evaluator(new).bounds(choices)._asdict().items():
        table[[name, f"{name}_low", f"{name}_high"]] = bounds.T
    if "latency" in new.rows:
        by_model = new.rows.pivot(index="id", columns="model", values="latency")
        latency = by_model.reindex(index=new.ids, columns=new.models).to_numpy()
        table["latency"] = pd.DataFrame(latency[np.arange(len(new)), choices]).mean(axis=1)
    table["share"] = [1.0, *np.bincount(routed, minlength=len(new.models)) / len(new)]
    return table


def _unseen(other: Experiment, trained_on: Experiment, encoder: str | None) -> Experiment:
    """Return the inputs that share neither a near-duplicate nor a `group` with the training."""
    texts = [*trained_on.texts, *other.texts]
    found = find_near_duplicates(texts, [encoder], RoutingText.learn(trained_on.texts))
    seen, families = np.split(found.families, [len(trained_on)])
    is_seen = np.isin(families, seen) | _group_names(other).isin(_group_names(trained_on).dropna())
    groups = connected(len(other), links_within(other.groups), links_within(families))
    return replace(other, groups=groups).take(np.flatnonzero(~is_seen))


def _group_names(experiment: Experiment) -> pd.Series:
    """Return each input's `group`, or NaN where it has none."""
    rows = experiment.rows.reindex(columns=["id", "group"])
    return rows.groupby("id")["group"].first().reindex(experiment.ids)
