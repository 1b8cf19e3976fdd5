"""An experiment: what each model scored and cost on each input."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from routerlab.arrays import Flags, Floats
from routerlab.experiment.holes.asking import find_holes
from routerlab.experiment.holes.correcting import predict_costs, predict_scores
from routerlab.experiment.holes.filling import fill_costs, fill_scores
from routerlab.experiment.holes.pattern import Holes
from routerlab.experiment.links import connected, labels_of, links_within
from routerlab.experiment.rows.checks import MIN_INPUTS
from routerlab.experiment.rows.column_names import (
    BETTER,
    CURRENCY,
    DROPPED,
    JUDGED_AGAINST,
    ROUTER_PREFIX,
    WORSE,
)
from routerlab.experiment.rows.costs import cost_notes, find_prices
from routerlab.experiment.rows.endpoints import with_prices
from routerlab.experiment.rows.missing import keep_usable
from routerlab.experiment.rows.repricing import reprice_rows
from routerlab.providers.prices import Prices
from routerlab.text import likeness
from routerlab.units import money
from routerlab.wire.values import Json


@dataclass(frozen=True, eq=False, repr=False)
class Experiment:
    """What each model scored and cost on each input: a grid of inputs by models.

    Make one with `load_experiment` or `collect`. Models run from the cheapest to the priciest and
    inputs are sorted by text, so nothing that follows depends on the order of the source's rows.

    Where a model has no result for an input, `score` and `cost` hold what that input's other
    results suggest, so that a router can learn from whole arrays. `measured` says which are real.

    Attributes:
        models: The models' names.
        ids: Each input's id, shaped (inputs,).
        texts: The user's words in each input, shaped (inputs,).
        score: From 0 to 1, shaped (inputs, models).
        cost: The cost of one call in USD, shaped (inputs, models).
        groups: A number for each input, shaped (inputs,). Equal numbers are held out together.
        missing: For each model that lacks some inputs, how many it lacks.
        left_out: How many inputs were left out because no model has a result for them.
        notes: Sentences about what loading did that the user should know.
        rows: Every result that was read, with those of the inputs that were left out.

    >>> experiment = rl.load_example()
    >>> len(experiment), len(experiment.models), experiment.score.shape
    (600, 3, (600, 3))
    """

    models: tuple[str, ...]
    ids: NDArray[np.object_]
    texts: NDArray[np.object_]
    score: NDArray[np.float64]
    cost: NDArray[np.float64]
    groups: NDArray[np.intp]
    missing: Mapping[str, int]
    left_out: int
    notes: tuple[str, ...]
    rows: pd.DataFrame
    source_notes: tuple[str, ...] = ()  # those of the notes that hold at any price
    # How to reach each model and its price, where `collect` or `prices=` said so. `export` starts
    # from it.
    endpoints: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    current: str | None = None  # the model in use, if that is known
    monthly_requests: float | None = None  # how many it answers, if that is known
    # A sample's requests are a little dearer or cheaper than the whole log's. A study multiplies
    # all costs by this, so that its amounts agree with the bill.
    cost_factor: float = 1.0
    requests: Mapping[str, Json] = field(
        default_factory=dict
    )  # the bodies that `collect` sent, by id
    ratings_file: Path | None = None  # where the user's own ratings of judged replies are kept
    # A number that near-duplicates share. Finding them takes an encoder, so it is None until a
    # router is fitted or compared, and until then `groups` joins only equal texts.
    near_duplicates: NDArray[np.intp] | None = None
    holes: Holes | None = None  # None if every result was measured

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def measured(self) -> Flags:
        """Which scores and costs are real results, shaped (inputs, models). The rest are filled.

        >>> bool(rl.load_example().measured.all())
        True
        """
        return self.holes.measured if self.holes else np.ones(self.score.shape, bool)

    @property
    def currency(self) -> str:
        """The currency of the costs: "USD", unless the results name another."""
        return str(self.rows[CURRENCY].iloc[0]) if CURRENCY in self.rows else "USD"

    @property
    def dropped(self) -> tuple[str, ...]:
        """The models that an adaptive run stopped calling, which routers therefore pass over."""
        if DROPPED not in self.rows:
            return ()
        names = set(self.rows["model"][pd.to_numeric(self.rows[DROPPED], errors="coerce") > 0])
        dropped = tuple(name for name in self.models if name in names)
        return () if dropped == self.models else dropped  # a router needs one to choose

    @property
    def judged_against(self) -> str | None:
        """The logged model, if a judge scored each reply as worse, tied or better than its own."""
        names = self.rows[JUDGED_AGAINST].dropna() if JUDGED_AGAINST in self.rows else ()
        return next((str(name) for name in names[:1] if name in self.models), None)

    def take(self, inputs: NDArray[np.intp]) -> "Experiment":
        """Return the experiment on the inputs at these positions, with no trace of the others.

        A router is fitted on such a part and tested on the rest. So the part shares no memory with
        the whole, and drops the notes and counts that describe the whole. Its holes are filled
        afresh, from its own results.

        Args:
            inputs: Positions from 0 to `len(experiment) - 1`, shaped (count,).

        >>> import numpy as np
        >>> rl.load_example().take(np.arange(100)).score.shape
        (100, 3)
        """
        positions = np.arange(len(self))[inputs]  # a slice would give views of the whole arrays
        rows = _detached(self.rows[self.rows["id"].isin(self.ids[positions])])
        labels = self.near_duplicates
        ids = self.ids[positions]
        part = replace(
            self,
            ids=ids,
            texts=self.texts[positions],
            score=self.score[positions],
            cost=self.cost[positions],
            groups=self.groups[positions],
            near_duplicates=None if labels is None else labels[positions],
            missing={},
            left_out=0,
            notes=cost_notes(rows),
            rows=rows,
            source_notes=(),
            requests={key: self.requests[key] for key in ids if key in self.requests},
            holes=self.holes and self.holes.take(positions),
        )
        return _filled(part)

    @property
    def group_count(self) -> int:
        """The number of groups, which is the number of inputs that are independent."""
        return len(np.unique(self.groups))

    def shuffled_groups(self) -> NDArray[np.intp]:
        """Return each input's group, renumbered from 0 in a random order that never changes.

        The result is shaped (inputs,). Its remainder by 5 makes five folds that split no group.

        >>> folds = rl.load_example().shuffled_groups() % 5
        >>> folds.shape
        (600,)
        """
        names, group = np.unique(self.groups, return_inverse=True)
        return np.random.default_rng(0).permutation(len(names))[group]

    def reprice(self, prices: Prices = "list") -> "Experiment":
        """Return the same results at other prices: by default, today's list prices.

        Args:
            prices: For each model whose costs should change: `(input, output)` in USD per million
                tokens; a mapping with those keys, `cache_read` and `cache_write`; `{"call": USD}`;
                the name of a listed model, such as "openai/gpt-4o-mini"; "list"; or 0.

        >>> repriced = rl.load_example().reprice({"SmolLM2-135M": {"call": 0.5}})
        >>> repriced.models[-1], float(repriced.cost[0, -1])
        ('SmolLM2-135M', 0.5)
        """
        model_prices = find_prices(self.rows, prices)
        rows = reprice_rows(self.rows, model_prices)
        # A part that was taken from an experiment may be smaller than one that can be loaded.
        repriced = make_grid(rows, self.source_notes, min(MIN_INPUTS, len(self)))
        return replace(
            repriced,
            endpoints=with_prices(self.endpoints, model_prices),
            current=self.current,
            monthly_requests=self.monthly_requests,
            cost_factor=self.cost_factor,
            requests=self.requests,
            ratings_file=self.ratings_file,
        )

    def to_frame(self) -> pd.DataFrame:
        """Return a table with one row for each result, in the order of the grid.

        Inputs that were left out have no rows. Filled values never appear: a hole has no row, or
        one without a score. `load_experiment` reads the table back.

        >>> table = rl.load_example().to_frame()
        >>> len(table), list(table.columns[:5])
        (1800, ['id', 'input', 'model', 'score', 'cost'])
        """
        cells = pd.MultiIndex.from_product([self.ids, self.models], names=["id", "model"])
        results = self.rows.set_index(["id", "model"])
        table = results.reindex(cells[cells.isin(results.index)]).reset_index()
        return table[self.rows.columns].astype({"input": "str"})

    def summary(self) -> pd.DataFrame:
        """Return each model's mean score and mean cost per input, and how many inputs it lacks.

        There is one row for each model, and then one for each router that took part in `collect`.
        The means are for all inputs, whichever of them a model was asked. Where a judge compared
        replies with logged ones, `worse` and `better` are the shares of the replies judged so.

        >>> summary = rl.load_example().summary()
        >>> summary.index[0], list(summary.columns)
        ('SmolLM2-135M', ['score', 'cost', 'missing'])
        """
        models, inputs = pd.Index(self.models), np.arange(len(self))
        choices = {model: np.full(len(self), column) for column, model in enumerate(self.models)}
        router_columns = self.rows.columns[self.rows.columns.str.startswith(ROUTER_PREFIX)]
        for router in router_columns:
            names = self.rows.groupby("id")[router].first().reindex(self.ids)
            chosen = models.get_indexer(pd.Index(names))
            if (chosen >= 0).all():
                choices.setdefault(router.removeprefix(ROUTER_PREFIX), chosen)
        cells = inputs, np.array(list(choices.values()))
        score, cost = (results[cells].mean(axis=1) for results in credited_results(self))
        has_results = self.measured[cells].any(axis=1)
        columns = {
            "score": np.where(has_results, score.clip(0, 1), np.nan),
            "cost": np.where(has_results, cost.clip(0), np.nan),
            "missing": [self.missing.get(name, 0) for name in choices],
        }
        if self.judged_against:
            judged = pd.DataFrame(self.score[cells]).where(self.measured[cells])
            for name, verdict in (("worse", WORSE), ("better", BETTER)):
                columns[name] = (judged.eq(verdict).sum(axis=1) / judged.count(axis=1)).to_numpy()
        return pd.DataFrame(columns, index=pd.Index(list(choices), name="model"))

    def __repr__(self) -> str:
        size = f"Experiment: {len(self):,} inputs, {len(self.models)} models."
        summary, logged = self.summary(), self.judged_against
        comparisons = [
            f"Against {logged}, {name} is worse on {row['worse']:.0%}, "
            f"better on {row['better']:.0%}."
            for name, row in summary.iterrows()
            if logged and name != logged
        ]
        table = _in_words(summary, self.currency).to_string(index_names=False)
        return "\n".join([size, *comparisons, *self.notes, "", table])


def _in_words(summary: pd.DataFrame, currency: str) -> pd.DataFrame:
    """Return a summary as it is printed: scores in points, and costs for 1,000 requests."""
    if "worse" in summary:
        table = summary[["worse", "better"]].map("{:.0%}".format, na_action="ignore").fillna("")
    else:
        table = (100 * summary[["score"]]).map("{:.1f}".format)
    table["cost per 1,000 requests"] = [money(1000 * cost, currency) for cost in summary["cost"]]
    return table.assign(missing=summary["missing"]) if summary["missing"].any() else table


def credited_results(experiment: Experiment) -> tuple[Floats, Floats]:
    """Return the scores and costs to average, each shaped (inputs, models).

    Without holes these are the results. With holes they are doubly robust pseudo-outcomes: one
    alone can lie out of range, but their mean is unbiased for any choice of models by the text.
    """
    score, cost, holes = experiment.score, experiment.cost, experiment.holes
    if not holes:
        return score, cost
    return (
        holes.correct(predict_scores(score, holes), score),
        holes.correct(predict_costs(cost, holes, experiment.texts), cost),
    )


def _filled(experiment: Experiment) -> Experiment:
    """Return the experiment with its holes filled from its measured results alone."""
    if not (holes := experiment.holes):
        return experiment
    score = fill_scores(experiment.score, holes)
    return replace(
        experiment, score=score, cost=fill_costs(experiment.cost, holes, experiment.texts)
    )


def _detached(rows: pd.DataFrame) -> pd.DataFrame:
    """Return a copy of some rows that keeps no reference to the table's other rows."""
    rows = rows.reset_index(drop=True)
    rows.attrs = {}
    for name, column in rows.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            rows[name] = column.cat.remove_unused_categories()
        elif column.dtype == object:
            # An array in a cell can be a view of one that holds the whole column.
            cells = [cell.copy() if isinstance(cell, np.ndarray) else cell for cell in column]
            rows[name] = pd.Series(cells, dtype=object)
    return rows


def make_grid(
    rows: pd.DataFrame, source_notes: tuple[str, ...], min_inputs: int = MIN_INPUTS
) -> Experiment:
    """Return the experiment of these rows, which hold at most one result per input and model."""
    inputs = rows.drop_duplicates("id").sort_values(["input", "id"]).set_index("id")
    kept = keep_usable(rows, inputs.index, min_inputs, source_notes)
    inputs = inputs.loc[kept.score.index]
    texts, groups = inputs["input"].to_numpy(object), _number_groups(inputs)
    holes, hole_notes = find_holes(rows, kept.score, texts, groups)

    notes = source_notes + cost_notes(rows) + kept.notes + hole_notes
    if not kept.cost.any(axis=None):
        notes += ("Every model is free, so routing goes by score alone.",)
    experiment = Experiment(
        models=tuple(kept.score.columns),
        ids=inputs.index.to_numpy(object),
        texts=texts,
        score=kept.score.to_numpy(float),
        cost=kept.cost.to_numpy(float),
        groups=groups,
        missing=kept.missing,
        left_out=kept.left_out,
        notes=notes,
        rows=rows.astype({"input": "category"}),  # each text once, and not once per model
        source_notes=source_notes,
        holes=holes,
    )
    return _cheapest_first(_filled(experiment))


def _cheapest_first(experiment: Experiment) -> Experiment:
    """Return the experiment with its models in the order of their mean costs."""
    _, cost = credited_results(experiment)
    order = cost.mean(axis=0).argsort(kind="stable")
    return replace(
        experiment,
        models=tuple(experiment.models[column] for column in order),
        score=experiment.score[:, order],
        cost=experiment.cost[:, order],
        holes=experiment.holes and experiment.holes.take(np.s_[:, order]),
    )


def _number_groups(inputs: pd.DataFrame) -> NDArray[np.intp]:
    """Number the inputs so that those linked by an equal text or a `group` share a number."""
    by_text = labels_of(map(likeness, inputs["input"]))
    if "group" not in inputs:
        return by_text
    by_group = pd.factorize(inputs["group"])[0]
    return connected(len(inputs), links_within(by_text), links_within(by_group))
