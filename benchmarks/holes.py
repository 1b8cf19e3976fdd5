"""Ways to take results out of a complete experiment, as real ones come to lack them."""

import numpy as np
import pandas as pd

import routerlab as rl

KINDS = ("tenth", "newcomer", "split", "biased", "failures", "routed")
NEWCOMER_INPUTS = 100


def with_holes(whole: rl.Experiment, kind: str, rng: np.random.Generator) -> rl.Experiment:
    inputs, models = whole.score.shape
    ease = whole.score.mean(axis=1)
    asked, extra = np.ones((inputs, models), bool), {}

    def split(to_cheapest: np.ndarray) -> np.ndarray:
        """Each input goes to the cheapest model or to the priciest."""
        return np.where(to_cheapest, 0, models - 1)[:, None] == np.arange(models)

    match kind:
        case "tenth":  # is missing, at random
            asked = rng.random(asked.shape) > 0.1
        case "newcomer":  # one model was run on few inputs
            asked[:, rng.integers(models)] = rng.permutation(inputs) < NEWCOMER_INPUTS
        case "split":  # an A/B test
            asked = split(rng.random(inputs) < 0.5)
        case "biased":  # the easier an input, the likelier the cheap model, at a logged chance
            chance = 0.2 + 0.6 * ease
            to_cheapest = rng.random(inputs) < chance
            asked = split(to_cheapest)
            extra["propensity"] = np.where(to_cheapest, chance, 1 - chance).repeat(models)
        case "failures":  # one model's calls fail on a fifth of the inputs that it would get wrong
            failed = (whole.score < 0.5) & (rng.random(asked.shape) < 0.2)
            failed &= np.arange(models) == rng.integers(models)
            extra["error"] = np.where(failed, "timeout", None).ravel()
        case "routed":  # an earlier router sent every short text to the cheap model, and no other
            lengths = np.array([len(text) for text in whole.texts])
            asked = split(lengths < np.median(lengths))
    columns = {
        "id": whole.ids.repeat(models),
        "input": whole.texts.repeat(models),
        "group": whole.groups.repeat(models),
        "model": np.tile(whole.models, inputs),
        "score": whole.score.ravel(),
        "cost": whole.cost.ravel(),
    }
    return rl.load_experiment(pd.DataFrame(columns | extra)[asked.ravel()])
