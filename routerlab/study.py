"""What a notebook user holds: routers compared on one experiment, and a working point."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from routerlab.config.export import Export, save_router
from routerlab.config.plan import Endpoints
from routerlab.errors import RouterlabError
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.duel import Duel, duel
from routerlab.evaluation.footprint import footprint
from routerlab.evaluation.insights import standings
from routerlab.evaluation.scoreboard import scoreboard
from routerlab.evaluation.verdict import Verdict
from routerlab.evaluation.working_point import WorkingPoint
from routerlab.experiment import Experiment
from routerlab.parallel import Executor, running_on
from routerlab.routers.base import Router, check_experiment
from routerlab.routers.blend import BlendRouter
from routerlab.routers.knn import KNNRouter
from routerlab.routers.own import as_router

if TYPE_CHECKING:
    import altair as alt

    from routerlab.lab.explorer import Explorer
    from routerlab.serve.background import Server


def compare(
    experiment: Experiment,
    routers: Mapping[str, object] | None = None,
    *,
    executor: Executor | None = None,
) -> "Study":
    """Measure routers at every cost weight on inputs they have not seen, and pick a point.

    `routers` maps names to routers, your own included; they are copied, not changed. The first
    is the default, and another is picked only where it is clearly better. Without `routers`,
    they are "blend", "knn" (the neighbours' mean) and "vote".

    Embedding, kev's passes and the folds run on `executor` if one is given: a Dask client, or any
    `concurrent.futures` executor.
    """
    check_experiment(experiment)
    if routers is None:
        routers = {"blend": BlendRouter(), "knn": KNNRouter(), "vote": KNNRouter(rule="vote")}
    if not isinstance(routers, Mapping) or not routers:
        raise RouterlabError('Give routers by name, as in routers={"knn": rl.KNNRouter()}.')
    with running_on(executor):
        return Study(Comparison(experiment, {str(n): as_router(r) for n, r in routers.items()}))


class Study:
    """The result of `compare`. In a notebook it displays as a verdict and a chart."""

    def __init__(self, comparison: Comparison) -> None:
        self.experiment = comparison.experiment
        self._comparison, self._working = comparison, WorkingPoint(comparison)

    @property
    def curve(self) -> pd.DataFrame:
        """Held-out score and cost, with 95% intervals, for every router, K and cost weight."""
        return self._comparison.curve.copy()

    @property
    def verdict(self) -> Verdict:
        """Whether to route: `.routing_helps`, or in plain words as a string."""
        return self._working.verdict

    @property
    def standings(self) -> pd.DataFrame:
        """Each router's score above the best random mix, averaged over budgets, from 0 to 1."""
        return standings(self._comparison)

    def router(
        self,
        name: str | None = None,
        k: int | None = None,
        cost_weight: float | None = None,
        *,
        budget: float | None = None,
        score: float | None = None,
    ) -> Router[Any]:
        """The fitted router at the working point, or at the point given. It never refits.

        In place of a weight, give a `budget` per input or a `score` to keep, from 0 to 1.
        Another router's name starts from its own default point, and `k` alone means KNN.
        """
        return self._comparison.router(self._working.find(name, k, cost_weight, budget, score))

    def choose(
        self,
        name: str | None = None,
        k: int | None = None,
        cost_weight: float | None = None,
        *,
        budget: float | None = None,
        score: float | None = None,
    ) -> "Study":
        """Move the working point, as the explorer does. The arguments are those of `router`."""
        self._working.move(self._working.find(name, k, cost_weight, budget, score))
        return self

    def versus(self, name: str, other: str) -> Duel:
        """Two routers' paired difference, and the inputs on which they disagree."""
        return duel(self._comparison, self._working.find(name), self._working.find(other).setting)

    def footprint(self) -> pd.DataFrame:
        """Each exportable router's median time for a decision, and the memory that it needs."""
        texts = self.experiment.texts[:: max(1, len(self.experiment) // 20)].tolist()
        routers = {name: self.router(name) for name in self._comparison.candidates}
        measured = {name: footprint(each, texts) for name, each in routers.items() if each.kind}
        return pd.DataFrame.from_dict(measured, orient="index")

    def test(self, other: Experiment) -> pd.DataFrame:
        """The router as one more model on another experiment, less the inputs it has seen."""
        check_experiment(other)
        return scoreboard(self.router(), self.experiment, other)

    def chart(self) -> "alt.LayerChart":
        """Score against cost, as an Altair chart to restyle or save."""
        from routerlab.lab.tradeoff import tradeoff_chart

        return tradeoff_chart(self._comparison, self._working.point)

    def explore(
        self, folder: str | os.PathLike[str] = "router", endpoints: Endpoints | None = None
    ) -> "Explorer":
        """The interactive view. It moves the working point, and its button exports to `folder`."""
        from routerlab.lab.explorer import Explorer

        return Explorer(self._working, export=lambda: str(self.export(folder, endpoints).export))

    def report(self, path: str | os.PathLike[str] = "report.html") -> Path:
        """Write the verdict, chart and tables as one page that opens with no network."""
        from routerlab.lab.report import write_report

        return write_report(self._working, Path(path).expanduser())

    def export(
        self,
        folder: str | os.PathLike[str] = "router",
        endpoints: Endpoints | None = None,
        *,
        with_encoder: bool = False,
    ) -> "Exported":
        """Save the working point for `python -m routerlab.serve`.

        `endpoints` maps each model to a base URL, or to a mapping of route keys. After `collect`
        it is not needed. Otherwise a model left out is found through an environment variable,
        which the result names. `with_encoder` copies the encoder in, so that the folder serves on
        a machine with no network.
        """
        return Exported(
            self.verdict, save_router(self.router(), folder, endpoints, with_encoder=with_encoder)
        )

    def serve(self, endpoints: Endpoints | None = None, port: int = 0, **settings: Any) -> "Server":
        """Serve the working point from this process, until `.stop()` or the end of a `with`.

        `settings` are keys of the config. No records are kept unless `records=` names a file.
        """
        from routerlab.serve.background import serve_in_background

        return serve_in_background(self.router(), endpoints, port, **settings)

    def __repr__(self) -> str:
        return str(self.verdict)

    def _ipython_display_(self) -> None:
        from routerlab.lab.show import show_study

        show_study(self._working)


@dataclass(frozen=True, repr=False)
class Exported(os.PathLike[str]):
    """The exported folder's path. It displays as the verdict and the next steps."""

    verdict: Verdict
    export: Export

    def __fspath__(self) -> str:
        return os.fspath(self.export)

    def __repr__(self) -> str:
        return f"{self.verdict}\n\n{self.export}"
