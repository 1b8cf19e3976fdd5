"""What a notebook user holds: routers compared on one experiment, and a working point."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.evaluation.advice.situation import DEFAULT_TOLERANCE, Situation, check_situation
from routerlab.evaluation.breakdown import breakdown, find_labels
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.insights import model_table, standings
from routerlab.evaluation.router_difference import compare_routers
from routerlab.evaluation.scoreboard import scoreboard
from routerlab.experiment import Experiment
from routerlab.export.folder import Export, save_router
from routerlab.export.footprint import measure_footprint
from routerlab.export.router_files import kind_of
from routerlab.export.routes import Endpoints
from routerlab.lab.router_difference import WordedDifference
from routerlab.lab.verdict import Verdict
from routerlab.lab.working_point import WorkingPoint
from routerlab.parallel import Executor, running_on
from routerlab.routers.arguments import check_experiment
from routerlab.routers.base import Router
from routerlab.routers.blend import BlendRouter
from routerlab.routers.knn import KNNRouter
from routerlab.routers.own import as_router
from routerlab.study_file.study import read_study, write_study

if TYPE_CHECKING:
    import altair as alt

    from routerlab.lab.explorer.widget import Explorer
    from routerlab.lab.review.widget import Review
    from routerlab.serve.background import Server


def compare(
    experiment: Experiment,
    routers: Mapping[str, object] | None = None,
    *,
    current: str | None = None,
    monthly_requests: float | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    protect: str | None = None,
    max_latency: float | None = None,
    max_models: int | None = None,
    models: Sequence[str] | None = None,
    executor: Executor | None = None,
) -> "Study":
    """Measure models and routers on inputs they have not seen, and advise what to run.

    Args:
        experiment: The results, from `load_experiment` or `collect`.
        routers: Routers by name, your own included. They are not changed. The first is the
            default, and another is picked only where it is clearly better. Left out, they are
            "blend", "knn" (the neighbours' mean) and "vote".
        current: The model in use, against which savings and losses are counted. Left out, it is
            the logged model, or else the best. An export routes the requests that ask for it.
        monthly_requests: Your volume, for a saving in money a month. Traffic supplies it.
        tolerance: The loss of score that you accept: 0.02 is 2 points.
        protect: A column, such as "task", each of whose values must stay within the tolerance.
        max_latency: The most seconds that 95% of the replies may take.
        max_models: How many models you are willing to keep.
        models: Which models you are willing to keep, if not any.
        executor: A Dask client or any `concurrent.futures` executor, on which to run embedding,
            kev's passes and the folds.

    >>> study = rl.compare(rl.load_example(), current="SmolLM2-1.7B", monthly_requests=1e8)
    >>> study.verdict.action, study.verdict.monthly_saving.low > 0
    ('route', True)
    """
    check_experiment(experiment)
    limits = (tolerance, protect, max_latency, max_models, cast(Any, models))
    situation = check_situation(Situation(current, monthly_requests, *limits), experiment)
    if routers is None:
        routers = {"blend": BlendRouter(), "knn": KNNRouter(), "vote": KNNRouter(rule="vote")}
    if not isinstance(routers, Mapping) or not routers:
        raise RouterlabError('Give routers by name, as in routers={"knn": rl.KNNRouter()}.')
    with running_on(executor):
        comparison = Comparison(experiment, {str(n): as_router(r) for n, r in routers.items()})
    return Study(WorkingPoint(comparison, situation))


def load_study(path: str | os.PathLike[str]) -> "Study":
    """Return the study that `Study.save` wrote, at the same working point. Nothing is fitted.

    A router of your own comes back with its measurements, and cannot route.

    >>> rl.load_study(study.save("example.study")).verdict == study.verdict
    True
    """
    return Study(read_study(Path(path).expanduser()))


class Study:
    """The result of `compare`. In a notebook it displays as a verdict and a chart.

    It holds a working point: one model, or a router with its K and cost weight. That starts at the
    recommended point. The examples of its methods use this study:

    >>> study = rl.compare(rl.load_example())
    >>> print(study.verdict.advice)
    Route: send ...

    Attributes:
        experiment: The experiment that the routers were measured on.
    """

    def __init__(self, working: WorkingPoint) -> None:
        self.experiment = working.comparison.experiment
        self._comparison, self._working = working.comparison, working

    @property
    def curve(self) -> pd.DataFrame:
        """Held-out score and cost, with 95% intervals, for every router, K and cost weight."""
        return self._comparison.curve.copy()

    @property
    def verdict(self) -> Verdict:
        """What to run: `.action`, `.model` and `.monthly_saving`, or plain words as a string."""
        return self._working.verdict

    @property
    def standings(self) -> pd.DataFrame:
        """Each router's score above the best random mix, averaged over budgets, from 0 to 1."""
        return standings(self._comparison)

    def model_table(self) -> pd.DataFrame:
        """Return a row for each model as if it took every request, the cheapest first.

        Returns:
            `score`, its `difference` from that of the model in use, and `cost` per request, each
            with `_low` and `_high` for its 95% interval; and the model's `share` of the requests at
            the working point. Where they are known, also `monthly_cost`, `latency` (the median, in
            seconds), `latency_p95`, and the shares of replies judged `worse` and `better`.

        >>> study.model_table()["score"].idxmax()
        'SmolLM2-1.7B'
        """
        working = self._working
        monthly = working.situation.monthly_requests
        return model_table(self._comparison.evaluator, working.point, working.figures, monthly)

    def breakdown(self, column: str) -> pd.DataFrame:
        """Return the working point's figures for each value of a column, such as "task".

        Returns:
            The number of `inputs`; `score` and `cost` per request, beside the `current_score` and
            `current_cost` of the model in use; the `difference` in score; and the `model` that gets
            most of those inputs, with its `share`. Where they are known, also `monthly_saving`,
            `latency` (the median, in seconds) and `latency_p95`. The difference and the saving have
            `_low` and `_high` for their 95% intervals.

        >>> int(study.breakdown("task")["inputs"].sum())
        600
        """
        comparison, working = self._comparison, self._working
        choices = comparison.choices(working.point)[0]
        labels, monthly = find_labels(self.experiment, column), working.situation.monthly_requests
        return breakdown(comparison.evaluator, choices, labels, working.current, monthly)

    def router(
        self,
        name: str | None = None,
        k: int | None = None,
        cost_weight: float | None = None,
        *,
        budget: float | None = None,
        score: float | None = None,
        model: str | None = None,
    ) -> Router:
        """Return the fitted router at the working point, or at the point given, without refitting.

        Args:
            name: Another router of this study, which starts from its own default point.
            k: The number of neighbours. Given alone, it means KNN.
            cost_weight: The score to give up for the priciest model's mean cost.
            budget: In place of a weight: the best score within this cost per input.
            score: In place of a weight: the cheapest point that keeps this score, from 0 to 1.
            model: In place of all these: the one model that gets every request.

        >>> study.router("vote", k=5, cost_weight=0.3)
        KNNRouter(k=5, cost_weight=0.3, rule='vote', encoder='minilm-int8')
        """
        return self._working.router(self._working.find(name, k, cost_weight, budget, score, model))

    def choose(
        self,
        name: str | None = None,
        k: int | None = None,
        cost_weight: float | None = None,
        *,
        budget: float | None = None,
        score: float | None = None,
        model: str | None = None,
    ) -> "Study":
        """Move the working point, and return this study. The arguments are those of `router`.

        >>> study.choose(cost_weight=0.3).router().cost_weight
        0.3
        """
        self._working.move(self._working.find(name, k, cost_weight, budget, score, model))
        return self

    def versus(self, name: str, other: str) -> WordedDifference:
        """Return two routers' paired difference, and the inputs on which they disagree.

        >>> list(study.versus("blend", "knn").disagreements.columns)
        ['input', 'blend', 'blend score', 'knn', 'knn score']
        """
        point, other_setting = self._working.find(name), self._working.find(other).setting
        difference = compare_routers(
            self._comparison, point, other_setting, self._working.curve_models
        )
        return WordedDifference(**vars(difference), currency=self.experiment.currency)

    def footprint(self) -> pd.DataFrame:
        """Return each exportable router's median time for a decision, and the memory it needs.

        >>> list(study.footprint().columns)
        ['milliseconds', 'megabytes']
        """
        texts = self.experiment.texts[:: max(1, len(self.experiment) // 20)].tolist()
        routers = {name: self.router(name) for name in self._comparison.candidates}
        measured = {
            name: measure_footprint(each, texts) for name, each in routers.items() if kind_of(each)
        }
        return pd.DataFrame.from_dict(measured, orient="index")

    def test(self, other: Experiment) -> pd.DataFrame:
        """Return a table of the router and the fixed models on another experiment's new inputs.

        >>> rows = rl.load_example().to_frame()
        >>> is_later = rows["id"].str.endswith("7")
        >>> earlier = rl.compare(rl.load_experiment(rows[~is_later]))
        >>> list(earlier.test(rl.load_experiment(rows[is_later]))["model"])
        ['router', 'SmolLM2-135M', 'SmolLM2-360M', 'SmolLM2-1.7B']
        """
        check_experiment(other)
        return scoreboard(self.router(), self.experiment, other)

    def chart(self) -> "alt.LayerChart":
        """Return score against cost, as an Altair chart to restyle or save.

        >>> study.chart().properties(width=400).save("tradeoff.svg")
        """
        from routerlab.lab.charts.tradeoff import tradeoff_chart

        return tradeoff_chart(self._working)

    def explore(
        self, folder: str | os.PathLike[str] = "router", endpoints: Endpoints | None = None
    ) -> "Explorer":
        """Return the interactive view, which moves the working point.

        Its button exports that point. The arguments are those of `export`.

        >>> study.explore("router")
        Run this cell in JupyterLab for the live view.
        """
        from routerlab.lab.explorer.widget import Explorer

        return Explorer(self._working, export=lambda: str(self.export(folder, endpoints).export))

    def review(self) -> "Review":
        """Return a view in which you rate blind pairs of replies, to check the judge.

        Each rating is saved at once. From 20 on, the verdict is corrected by them. It is for a
        study of `collect(traffic, models, score=rl.Judge(...))`, which the example is not:

        >>> study.review()
        Traceback (most recent call last):
        routerlab.errors.RouterlabError: There is no judge to check: ...
        """
        from routerlab.lab.review.widget import Review

        return Review(self._working)

    def report(self, path: str | os.PathLike[str] = "report.html") -> Path:
        """Write the page for a manager: the advice, the money, the risks, and then the detail.

        It opens with no network. It quotes the twelve prompts that lose most, and no reply.

        >>> study.report("report.html").name
        'report.html'
        """
        from routerlab.lab.report import write_report

        return write_report(self._working, Path(path).expanduser())

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the study, with its situation and working point, as one file for `load_study`.

        The file holds the inputs and replies, so only you can read it. It holds no key.

        >>> study.save("example.study").name
        'example.study'
        """
        path = Path(path).expanduser()
        write_study(self._working, path)
        return path

    def export(
        self,
        folder: str | os.PathLike[str] = "router",
        endpoints: Endpoints | None = None,
        *,
        with_encoder: bool = False,
    ) -> "Exported":
        """Save the working point for `python -m routerlab.serve`.

        Args:
            folder: A new folder, or an earlier export, whose routerlab.yaml keeps your edits.
            endpoints: For each model, a base URL or a mapping of route keys. After `collect` it is
                not needed. Otherwise a model that is left out is found through an environment
                variable, which the result names.
            with_encoder: Copy the encoder in, so that the folder serves with no network.

        >>> study.export("router", {"SmolLM2-135M": "http://localhost:8000/v1"})
        Route: ...
        """
        saved = save_router(self.router(), folder, endpoints, with_encoder=with_encoder)
        return Exported(self.verdict, replace(saved, point=str(self._working.point)))

    def serve(self, endpoints: Endpoints | None = None, port: int = 0, **settings: Any) -> "Server":
        """Serve the working point from this process, until `.stop()` or the end of a `with`.

        Args:
            endpoints: As for `export`.
            port: On loopback; 0 picks a free one.
            settings: Keys of the config. No records are kept unless `records=` names a file.

        >>> with study.serve() as server:
        ...     print(server.url)
        http://127.0.0.1:.../v1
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
