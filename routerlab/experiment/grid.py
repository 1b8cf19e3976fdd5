"""An experiment: what every model scored and cost on every input."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from routerlab.experiment.loading.costs import cost_notes
from routerlab.providers.prices import Prices

# Starts the name of a column that holds the model that a router chose for each input.
ROUTER = "router:"


@dataclass(frozen=True, eq=False, repr=False)
class Experiment:
    """A complete grid of inputs by models. Make one with `load_experiment`.

    Models run from the cheapest to the priciest and inputs are sorted by text, so nothing that
    follows depends on the order of the source's rows.
    """

    models: tuple[str, ...]
    ids: NDArray[np.object_]
    texts: NDArray[np.object_]
    score: NDArray[np.float64]  # inputs x models, from 0 to 1
    cost: NDArray[np.float64]  # inputs x models
    groups: NDArray[np.intp]  # inputs with the same number are held out together
    missing: Mapping[str, int]  # for each model that lacks some inputs, how many
    left_out: int  # inputs that some model lacks
    notes: tuple[str, ...]  # what loading did that the user should know
    rows: pd.DataFrame  # every result that was read, those of incomplete inputs too
    source_notes: tuple[str, ...] = ()  # those of the notes that hold at any price
    # How to reach each model and its price, where `collect` or `prices=` said so. `export` starts
    # from it.
    endpoints: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # A number that near-duplicates share. Finding them takes an encoder, so it is None until a
    # router is fitted or compared, and until then `groups` joins only equal texts.
    near_duplicates: NDArray[np.intp] | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, inputs: NDArray[np.intp]) -> Self:
        """Return the experiment on the inputs at these positions, with no trace of the others.

        A router is fitted on such a part and tested on the rest. So the part shares no memory with
        the whole, and drops the notes and counts that describe the whole.
        """
        positions = np.arange(len(self))[inputs]  # a slice would give views of the whole arrays
        rows = _detached(self.rows[self.rows["id"].isin(self.ids[positions])])
        sets = self.near_duplicates
        return replace(
            self,
            ids=self.ids[positions],
            texts=self.texts[positions],
            score=self.score[positions],
            cost=self.cost[positions],
            groups=self.groups[positions],
            near_duplicates=None if sets is None else sets[positions],
            missing={},
            left_out=0,
            notes=cost_notes(rows),
            rows=rows,
            source_notes=(),
        )

    @property
    def group_count(self) -> int:
        """The number of groups, which is the number of inputs that are independent."""
        return len(np.unique(self.groups))

    def shuffled_groups(self) -> NDArray[np.intp]:
        """Each input's group, numbered from 0 in a random order that is the same every time."""
        names, group = np.unique(self.groups, return_inverse=True)
        return np.random.default_rng(0).permutation(len(names))[group]

    def reprice(self, prices: Prices = "list") -> "Experiment":
        """The same results at other prices: by default, today's list prices.

        Args:
            prices: For each model whose costs should change: `(input, output)` in USD per million
                tokens; a mapping with those keys, `cache_read` and `cache_write`; `{"call": USD}`;
                the name of a listed model, such as "openai/gpt-4o-mini"; "list"; or 0.
        """
        from routerlab.experiment.loading.build import repriced

        return repriced(self, prices)

    def to_frame(self) -> pd.DataFrame:
        """One row per complete input and model, in the order of the grid."""
        cells = pd.MultiIndex.from_product([self.ids, self.models], names=["id", "model"])
        table = self.rows.set_index(["id", "model"]).reindex(cells).reset_index()
        return table[self.rows.columns].astype({"input": "str"})

    def summary(self) -> pd.DataFrame:
        """Each model's mean score and mean cost per input, and how many inputs it lacks.

        Routers that took part in `collect` follow the models.
        """
        models, inputs = pd.Index(self.models), np.arange(len(self))
        choices = {model: np.full(len(self), at) for at, model in enumerate(self.models)}
        for column in self.rows.columns[self.rows.columns.str.startswith(ROUTER)]:
            names = self.rows.groupby("id")[column].first().reindex(self.ids)
            chosen = models.get_indexer(pd.Index(names))
            if (chosen >= 0).all():
                choices.setdefault(column.removeprefix(ROUTER), chosen)
        columns = {
            "score": [self.score[inputs, chosen].mean() for chosen in choices.values()],
            "cost": [self.cost[inputs, chosen].mean() for chosen in choices.values()],
            "missing": [self.missing.get(name, 0) for name in choices],
        }
        return pd.DataFrame(columns, index=pd.Index(list(choices), name="model"))

    def __repr__(self) -> str:
        size = f"Experiment: {len(self):,} inputs, {len(self.models)} models."
        table = self.summary().to_string(float_format="{:.3g}".format, index_names=False)
        return "\n".join([size, *self.notes, "", table])


def _detached(rows: pd.DataFrame) -> pd.DataFrame:
    """Return some rows of a table without what they still hold of its other rows."""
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
