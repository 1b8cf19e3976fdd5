"""Do 100 ratings correct a biased judge? Coverage, bias and width of the 95% intervals.

    python -m benchmarks.judge_check REPLIES ... [--trials N] [--studies N]

Each file has the columns id, input, model, score, cost and reply. The best model's replies are the
log. The scores are hidden: they only script the judge, stand for the user's ratings, and give the
true difference from the logged model, which an interval should hold.
"""

import argparse
import copy
import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import routerlab as rl
from routerlab.collecting.inputs import PreparedInput
from routerlab.collecting.models import NamedModel
from routerlab.collecting.panel import PairwisePanel
from routerlab.evaluation.advice.rated import point_to_review
from routerlab.evaluation.evaluator import Evaluator
from routerlab.evaluation.judge_check import check_judge, pairs_to_rate
from routerlab.experiment.build import build_experiment
from routerlab.experiment.rows.column_names import JUDGED_AGAINST, PAIR, TIED
from routerlab.traffic.call import LoggedCall
from routerlab.wire.chat import CHAT
from routerlab.wire.reply import Reply
from routerlab.wire.translation.request import ClientRequest

ACCURACY = 0.85
INPUTS, POOL = 1000, 4000
RATING_COUNTS = (20, 100, 300)
ORDERS = 10  # in which each study is rated, as a study is slow to make


def material_in(request: dict) -> dict:
    """Return the conversation, `reply_A` and `reply_B` that a judge is asked about."""
    return json.JSONDecoder().raw_decode(request["messages"][-1]["content"])[0]


def biased_judge(request: dict, lead_of_first: float) -> str:
    """Answer a judge's request. When it errs, it goes for the first reply or for the longer."""
    material = material_in(request)
    rng = random.Random(json.dumps(material, ensure_ascii=False, indent=1))
    right = "A" if lead_of_first > 0 else "B" if lead_of_first < 0 else "tie"
    if rng.random() < ACCURACY:
        return f"Better: {right}"
    longer = "A" if len(material["reply_A"]) >= len(material["reply_B"]) else "B"
    favoured = rng.choice(["A", longer])
    return f"Better: {'tie' if favoured == right else favoured}"


def judged_rows(results: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that `collect` would give with that judge, and each one's true `rating`."""
    logged_model = results.groupby("model")["score"].mean().idxmax()
    log = results[results["model"] == logged_model].set_index("id")
    never_called = NamedModel.from_argument("judge", {"target": "http://localhost", "price": 0}, {})
    panel, rows = PairwisePanel("", [never_called]), []
    for row in results.to_dict("records"):
        request = ClientRequest(CHAT, {"messages": [{"role": "user", "content": row["input"]}]})
        logged = LoggedCall(request=None, reply=Reply([log.at[row["id"], "reply"]]))
        item, reply = PreparedInput(row, request, logged), Reply([row.pop("reply")])
        lead = np.sign(row["score"] - log.at[row["id"], "score"])
        # The new reply comes first, and then second. An equal one is not judged at all.
        answers = [
            Reply([biased_judge(call.asked.body, lead_of_first)])
            for call, lead_of_first in zip(panel.calls(item, reply), (lead, -lead), strict=False)
        ]
        rating = TIED + lead / 2 if answers else TIED
        rows.append(row | panel.score(item, reply, answers) | {"rating": rating})
    return pd.DataFrame(rows).assign(**{JUDGED_AGAINST: logged_model})


def estimates(evaluator: Evaluator, choices: np.ndarray, truth: float) -> list[dict]:
    """Return the error and the interval of each way to estimate these choices' true difference."""
    experiment, rows = evaluator.experiment, evaluator.experiment.rows
    logged = experiment.models.index(experiment.judged_against)
    found = {("unchecked", 0): evaluator.score_against(choices, logged)}
    # A judge that always says "tie" leaves the ratings alone to go by.
    blind = Evaluator(replace(experiment, rows=rows.assign(score=TIED)))
    blind.bootstrap = evaluator.bootstrap
    rating_of = dict(zip(rows[PAIR], rows["rating"], strict=True))
    in_order = list(dict.fromkeys(pair.digest for pair in pairs_to_rate(experiment, choices)))
    for count in RATING_COUNTS if in_order else ():
        ratings = {pair: rating_of[pair] for pair in in_order[:count]}
        found["corrected", count] = check_judge(evaluator, choices, ratings).score
        found["ratings alone", count] = check_judge(blind, choices, ratings).score
    return [
        {"method": method, "ratings": count, "error": value - truth, "width": high - low}
        | {"holds": low <= truth <= high}
        for (method, count), (value, low, high) in found.items()
    ]


def true_leads(rows: pd.DataFrame) -> pd.DataFrame:
    """Return, for each input and model, 1 if the reply is better than the logged one, 0 or -1."""
    return 2 * rows.pivot(index="id", columns="model", values="rating") - 1


def single_model_trial(rows: pd.DataFrame, rng: np.random.Generator) -> list[dict]:
    """Draw one model, and inputs with replacement, so that its mean in the file is the truth."""
    logged = rows[JUDGED_AGAINST].iloc[0]
    model = rng.choice(sorted(set(rows["model"]) - {logged}))
    own = rows[rows["model"].isin([model, logged])]
    names = [f"{number:x}" for number in rng.integers(2**63, size=INPUTS)]
    draws = pd.DataFrame({"id": rng.choice(own["id"].unique(), INPUTS), "name": names})
    drawn = draws.merge(own, on="id")
    drawn = drawn.assign(id=drawn["name"], input=drawn["name"], pair=drawn[PAIR] + drawn["name"])
    experiment = build_experiment(drawn)
    choices = np.full(INPUTS, experiment.models.index(model))
    return estimates(Evaluator(experiment), choices, true_leads(own)[model].mean())


def advised_point_trial(rows: pd.DataFrame, rng: np.random.Generator) -> list[dict]:
    """Make a study of drawn inputs. The truth is what its point does on all the file's inputs."""
    texts, leads = rows.groupby("id")["input"].first(), true_leads(rows)
    is_drawn = texts.index.isin(rng.choice(texts.index, INPUTS, replace=False))
    experiment = build_experiment(rows[rows["id"].isin(texts.index[is_drawn])])
    working = rl.compare(
        experiment,
        {"blend": rl.BlendRouter()},
        current=experiment.judged_against,
        tolerance=rng.choice([0.02, 0.05]),
    )._working
    comparison, point = working.comparison, point_to_review(working.unrated_advice)
    choices = comparison.choices(point)[0]
    # The router has seen the drawn inputs, so its held-out choices stand for those.
    ids = [*experiment.ids, *texts.index[~is_drawn]]
    models = [experiment.models[choice] for choice in choices]
    models += comparison.router(point).predict(texts[~is_drawn])
    truth = leads.stack()[list(zip(ids, models, strict=True))].mean()
    kind = "one model" if point.only_model else "a router"
    reordered = [Evaluator(with_new_ids(comparison.experiment, rng)) for _ in range(ORDERS)]
    return [each | {"kind": kind} for one in reordered for each in estimates(one, choices, truth)]


def with_new_ids(experiment: rl.Experiment, rng: np.random.Generator) -> rl.Experiment:
    """Return the same experiment under other ids, from which another order of rating follows."""
    suffix, rows = f"/{rng.integers(2**63)}", experiment.rows
    return replace(
        experiment, ids=experiment.ids + suffix, rows=rows.assign(id=rows["id"] + suffix)
    )


def summary(found: pd.DataFrame, by: list[str]) -> str:
    """Return the coverage in percent, and the bias and width in points."""
    groups = found.groupby(by)
    table = 100 * groups.agg(
        holds=("holds", "mean"), bias=("error", "mean"), width=("width", "mean")
    )
    return table.round(1).assign(trials=groups.size()).to_string()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", nargs="+", type=Path)
    parser.add_argument("--trials", type=int, default=300, help="of single models, for each file")
    parser.add_argument("--studies", type=int, default=30, help="for each file")
    arguments = parser.parse_args()
    rng, files = np.random.default_rng(0), {}
    for file in arguments.replies:
        results = pd.read_parquet(file).fillna({"reply": ""})
        pool = rng.permutation(results["id"].unique().tolist())[:POOL]
        files[file.stem] = judged_rows(results[results["id"].isin(pool)])
    trials = {single_model_trial: arguments.trials, advised_point_trial: arguments.studies}
    for trial, count in trials.items():
        own_rng = copy.deepcopy(rng)  # so that each kind of trial can be repeated alone
        found = pd.DataFrame(
            each | {"file": name}
            for name, rows in files.items()
            for _ in range(count)
            for each in trial(rows, own_rng)
        )
        if count:
            print(f"\n{trial.__name__}", summary(found, ["method", "ratings"]), sep="\n")
            parts = found.columns.intersection(["file", "kind"]).tolist()
            print(summary(found.query("ratings in (0, 100)"), ["method", *parts]), flush=True)


if __name__ == "__main__":
    main()
