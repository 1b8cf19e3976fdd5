"""A spending cap that holds while calls run side by side."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from routerlab.experiment.collecting.store import Store


class Budget:
    """A call's cost is known only afterwards, so each reserves its model's dearest so far."""

    def __init__(self, cap: float, store: Store) -> None:
        self.cap, self.store = cap, store
        self._reserved: list[float] = []
        self._changed = threading.Condition()

    def affords(self, models: Sequence[str]) -> float:
        """How often these calls surely fit. Of a model that has not answered, nothing is sure."""
        cost = sum(self.store.dearest.get(model, math.nan) for model in models)
        if math.isnan(cost):
            return 0
        return (self.cap - self.store.spent) / cost if cost else math.inf

    @contextmanager
    def turn(self, model: str) -> Iterator[bool]:
        """Wait until a call fits, and say whether it may be made.

        A model's first call, of unknown cost, runs alone.
        """

        def expected() -> float:
            return self.store.dearest.get(model, math.inf)

        def fits() -> bool:
            return self.store.spent + sum(self._reserved) + expected() <= self.cap

        with self._changed:
            self._changed.wait_for(lambda: fits() or not self._reserved)
            first = model not in self.store.dearest
            allowed = fits() or (first and self.store.spent < self.cap)
            self._reserved.append(reserved := expected())
        try:
            yield allowed
        finally:
            with self._changed:
                self._reserved.remove(reserved)
                self._changed.notify_all()
