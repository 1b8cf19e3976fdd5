"""Route the prompts of kev_probes.yaml by criteria, with any kev, beside MiniLM similarity.

python -m benchmarks.kev_routing [CHECKPOINT or URL] [--each] [--drift]
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ruamel.yaml import YAML

import routerlab as rl
from routerlab.encoders import DEFAULT_ENCODER, embed
from routerlab.kev import conversation_state
from routerlab.kev.questions import APPLICABLE, COMPETENCE, COMPLEXITY, route_question
from routerlab.routers.base import fitted_state

SETS = YAML(typ="safe").load(Path(__file__).with_name("kev_probes.yaml"))
STAGES = YAML(typ="safe").load(Path(__file__).with_name("kev_stages.yaml"))
EASY_ROUTES = {"fast": True, "mini-8b": True, "powerful": False, "titan-400b": False}


class Probe(NamedTuple):
    set: str
    prompt: str
    expected: str
    routed: str
    confidence: float
    first_ms: float
    cached_ms: float
    similar: str  # the route whose name and criteria MiniLM finds nearest


def criteria(name):
    return {route: keys["criteria"] for route, keys in SETS[name]["routes"].items()}


def labelled(name):
    return [(p, route) for route, keys in SETS[name]["routes"].items() for p in keys["prompts"]]


def most_similar(name):
    described = [f"{route}: {text}" for route, text in criteria(name).items()]
    routes, prompts = (
        embed(DEFAULT_ENCODER, texts, cache=False)
        for texts in (described, [prompt for prompt, _ in labelled(name)])
    )
    return [list(criteria(name))[best] for best in (prompts @ routes.T).argmax(axis=1)]


def probes(kev, name):
    router = rl.KevRouter(kev, criteria(name))

    def decide(prompt):
        started = time.perf_counter()
        decision = fitted_state(router).forecast([prompt]).decision(0)
        return decision, (time.perf_counter() - started) * 1000

    for (prompt, expected), similar in zip(labelled(name), most_similar(name), strict=True):
        (decision, first), (_, again) = decide(prompt), decide(prompt)
        yield Probe(
            name, prompt, expected, decision.model, decision.confidence, first, again, similar
        )


def show_each(results):
    print(f"{'':52}{'expected':12}{'routed':12}confidence  first ms  cached ms")
    for p in results:
        print(
            f"{'  ' if p.routed == p.expected else 'x '}{p.prompt[:48]:50}{p.expected:12}"
            f"{p.routed:12}{p.confidence:10.2f}{p.first_ms:10.0f}{p.cached_ms:11.1f}"
        )


def show_totals(results):
    groups = {name: [p for p in results if p.set == name] for name in SETS}
    groups["new subjects"] = [p for p in results if SETS[p.set].get("new")]
    print(f"{'':14}{'prompts':>8}{'kev':>11}{'MiniLM':>11}")
    for name, some in (groups | {"all": results}).items():
        right = (
            sum(p.routed == p.expected for p in some),
            sum(p.similar == p.expected for p in some),
        )
        print(f"{name:14}{len(some):8}", *(f"{n:5} {n / len(some):4.0%}" for n in right))
    differing = [p for p in results if (p.routed == p.expected) != (p.similar == p.expected)]
    won = sum(p.routed == p.expected for p in differing)
    print(f"Only kev is right on {won}, and only MiniLM on {len(differing) - won}.")
    first, cached = (
        statistics.median(getattr(p, k) for p in results) for k in ("first_ms", "cached_ms")
    )
    print(f"Median decision: {first:.0f} ms, and {cached:.1f} ms from the notebook's cache.")


def show_other_questions(kev):
    def easy(prompt):
        answers = kev.answer({"state": prompt, "questions": {"q": COMPLEXITY}})["answers"]
        return answers["q"]["score"] < 1.5

    clear = [(p, route) for name in SETS for p, route in labelled(name) if route in EASY_ROUTES]
    right = sum(easy(prompt) == EASY_ROUTES[route] for prompt, route in clear)
    print(f"complexity: {right} of {len(clear)} on the right side of the middle")
    rated = applied = 0
    for user, assistant, tools, latest, level, applicable in STAGES:
        turn = {"user": user, "assistant": assistant, "tools": tools}
        questions = {"competence": COMPETENCE, "applicable": APPLICABLE}
        state = conversation_state(kev, latest, [turn]).state
        answers = kev.answer({"state": state, "questions": questions})["answers"]
        rated += COMPETENCE["criteria"][round(answers["competence"]["score"])] == level
        applied += (answers["applicable"]["noul"] >= 0.5) == applicable
    print(f"competence: {rated} of {len(STAGES)}; applicable: {applied} of {len(STAGES)}")


def distributions(kev, names=SETS):
    for name in names:
        questions = {"model_route": route_question(criteria(name)), "complexity": COMPLEXITY}
        for prompt, _ in labelled(name):
            for answer in kev.answer({"state": prompt, "questions": questions})["answers"].values():
                yield np.array(list(answer["probabilities"].values()))


def show_drift(checkpoint):
    exact = list(distributions(rl.Kev.load(checkpoint, "float32")))
    for precision in ("bfloat16", "int8"):
        pairs = list(zip(exact, distributions(rl.Kev.load(checkpoint, precision)), strict=True))
        drift = np.array([np.abs(p - q).max() for p, q in pairs])
        margins = [np.diff(np.sort(p))[-1] for p, q in pairs if p.argmax() != q.argmax()]
        print(
            f"{precision}: largest drift {drift.max():.4f}, mean {drift.mean():.4f}; "
            f"{len(margins)} of {len(pairs)} answers change, "
            f"{sum(margin > 0.1 for margin in margins)} of them with a margin over 0.1."
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkpoint", nargs="?", default="starter")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--api-key-env", help="for a URL, the variable that holds its key")
    parser.add_argument("--each", action="store_true", help="list every prompt")
    parser.add_argument("--drift", action="store_true", help="compare precisions with float32")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as empty:
        os.environ["ROUTERLAB_CACHE"] = empty  # so that a first decision is one
        print(kev := rl.Kev.load(options.checkpoint, options.precision, options.api_key_env))
        results = [probe for name in SETS for probe in probes(kev, name)]
    if options.each:
        show_each(results)
    show_totals(results)
    show_other_questions(kev)
    if options.drift:
        show_drift(options.checkpoint)


if __name__ == "__main__":
    main()
