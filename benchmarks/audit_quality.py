"""How often the audit finds that quality holds, on simulated feedback. "Routing paid" needs that.

python -m benchmarks.audit_quality
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from routerlab.audit.feedback import Measure, Ratings
from routerlab.audit.quality import compare_quality

TRIALS = 500
SIZES = (500, 2000, 8000, 20000)
LOSSES = (0, 0.02, 0.04)

Draw = Callable[[np.random.Generator, np.ndarray], pd.Series]


def failures(rate: float, most_tasks: int = 1) -> Draw:
    """Draw failed tasks. Those of one conversation fail together, which is the hardest case."""

    def draw(rng: np.random.Generator, loss: np.ndarray) -> pd.Series:
        failed = pd.Series(rng.random(len(loss)) < rate + loss, dtype=float)
        return failed.repeat(rng.integers(1, most_tasks + 1, len(loss)))

    return draw


def scores(rng: np.random.Generator, loss: np.ndarray) -> pd.Series:
    """Draw scores around 0.9. A loss comes as rare zeros, which a small arm can miss."""
    ruined = rng.random(len(loss)) < loss / 0.9
    return pd.Series(np.where(ruined, 0, rng.beta(9, 1, len(loss))))


SITUATIONS: dict[str, tuple[Measure, Draw, float]] = {
    "1% fail, half in control": ("failure", failures(0.01), 0.5),
    "10% fail, half in control": ("failure", failures(0.1), 0.5),
    "10% fail, a tenth in control": ("failure", failures(0.1), 0.1),
    "10% fail, 1 to 5 tasks a conversation": ("failure", failures(0.1, 5), 0.5),
    "Scores near 90, half in control": ("score", scores, 0.5),
}


def share_that_holds(measure: Measure, draw: Draw, share: float, size: int, loss: float) -> float:
    rng, held = np.random.default_rng(0), 0
    for _ in range(TRIALS):
        control = rng.random(size) < share
        ratings = Ratings(draw(rng, np.where(control, 0, loss)), None)
        enrolled = pd.DataFrame({"control": control, "weight": 1.0})
        held += compare_quality(measure, ratings, enrolled).finding == "holds"
    return held / TRIALS


def main() -> None:
    print("Conversations:", *SIZES)
    for name, situation in SITUATIONS.items():
        for loss in LOSSES:
            shares = (f"{share_that_holds(*situation, size, loss):.1%}" for size in SIZES)
            print(f"{name}, {100 * loss:g} points worse:", *shares, flush=True)


if __name__ == "__main__":
    main()
