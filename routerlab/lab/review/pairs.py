"""Which pairs of replies the user is asked about, and what is shown of each."""

import json
from typing import Literal, TypeAlias

from routerlab.digests import digest
from routerlab.errors import RouterlabError
from routerlab.evaluation.advice.rated import point_to_review
from routerlab.evaluation.columns import result_grid
from routerlab.evaluation.judge_check import JudgedPair, pairs_to_rate
from routerlab.experiment import Experiment
from routerlab.experiment.rows.column_names import BETTER, TIED, WORSE
from routerlab.lab.working_point import WorkingPoint
from routerlab.wire.detect import guess_protocol
from routerlab.wire.reasoning import without_reasoning
from routerlab.wire.transcript import definitions, transcript
from routerlab.wire.values import Json, valid_unicode

Preference: TypeAlias = Literal["left", "right", "tie"]


def pairs_to_review(working: WorkingPoint) -> list[JudgedPair]:
    """Return the pairs that the verdict rests on, in the order for rating, or say why none is."""
    experiment = working.comparison.experiment
    if not (logged := experiment.judged_against):
        raise RouterlabError(
            "There is no judge to check: review() is for replies that a judge compared with logged "
            "ones, as in rl.collect(traffic, models, score=rl.Judge(models=...))."
        )
    if not (experiment.ratings_file and experiment.requests):
        raise RouterlabError(
            "This experiment was read from a table, which lacks the requests to show. Use the one "
            "that rl.collect returns. Run again with the same file, it pays for no call twice."
        )
    advice = working.unrated_advice
    if advice.current != logged:
        raise RouterlabError(
            f"The judge compared each reply with {logged}'s, and the study counts against "
            f"{advice.current}. Compare with current={logged!r} to check the judge."
        )
    point = point_to_review(advice)
    pairs = pairs_to_rate(experiment, working.comparison.choices(point)[0]) if point else []
    if not pairs:
        why = "its replies equal the logged ones" if point else f"no model competes with {logged}"
        raise RouterlabError(f"There is nothing to rate. The advice needs no judge, as {why}.")
    return pairs


def blind_view(experiment: Experiment, pair: JudgedPair) -> Json:
    """Return a pair's conversation and two replies, and nothing that tells whose they are."""
    body = experiment.requests[experiment.ids[pair.input]]
    request = guess_protocol(body).read_request(body)
    logged_model = experiment.models.index(str(experiment.judged_against))
    replies = result_grid(experiment, "reply")[pair.input, [pair.model, logged_model]]
    # Some models are known by the blank lines that they start with.
    new, logged = (without_reasoning(reply).strip() for reply in replies)
    left, right = (new, logged) if _side_of_new_reply(pair) == "left" else (logged, new)
    offered = [
        {"role": name.replace("_", " "), "content": _as_json_text(value)}
        for name, value in definitions(request).items()
    ]
    return {"conversation": offered + transcript(request), "left": left, "right": right}


def score_of(pair: JudgedPair, preference: Preference) -> float:
    """Return the score that a preference for one side of `blind_view` gives the new reply."""
    if preference == "tie":
        return TIED
    return BETTER if preference == _side_of_new_reply(pair) else WORSE


def _side_of_new_reply(pair: JudgedPair) -> Preference:
    return "left" if int(digest("side", pair.digest), 16) % 2 else "right"


def _as_json_text(value: object) -> str:
    return valid_unicode(json.dumps(value, ensure_ascii=False, indent=1))
