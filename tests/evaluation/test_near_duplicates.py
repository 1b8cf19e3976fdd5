"""Retries and paraphrases are held out together, and templated inputs are not."""

from itertools import chain
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import routerlab as rl
from routerlab.encoders import DEFAULT_ENCODER
from routerlab.encoders.minilm import MiniLM
from routerlab.experiment.near_duplicates import find_near_duplicates, search
from routerlab.routers.kev import fine_tuned
from routerlab.text import RoutingText
from tests.evaluation import retries
from tests.evaluation.retries import PARAPHRASES, PARAPHRASES_IN_OTHER_SCRIPTS, RETRIES, retried
from tests.kev.tiny import tiny
from tests.samples import ByKeyword, table, texts, two_topics

QUESTIONS = [first for first, _ in PARAPHRASES]


def families(inputs):
    return find_near_duplicates(inputs, [DEFAULT_ENCODER], RoutingText.learn(inputs)).families


def coin_flips(inputs, copies):
    """Results that only another copy of the same input could predict."""
    flips = np.tile(np.random.default_rng(0).random(len(inputs) // copies) < 0.5, copies)
    return rl.load_experiment(table(inputs, np.column_stack([flips, ~flips]), [1, 2]))


def instruction(number, words=300):
    rng = Random(number)
    return " ".join("".join(rng.choices("abcdefghijklmnopqrst", k=7)) for _ in range(words)) + ".\n"


class MostSharedWords(ByKeyword):
    """A user's own router, with no encoder: the results of the most similar training text."""

    def fit(self, experiment):
        self.words = [set(text.split()) for text in experiment.texts]
        self.score, self.cost = experiment.score, experiment.cost
        return self

    def estimate(self, texts):
        nearest = [np.argmax([len(known & set(t.split())) for known in self.words]) for t in texts]
        return self.score[nearest], self.cost[nearest]


@pytest.mark.parametrize("routers", [None, {"mine": MostSharedWords()}])
def test_retries_of_coin_flips_show_no_gain_and_are_counted(routers):
    verdict = rl.compare(coin_flips(retried(texts(200), retries.thanks), 2), routers).verdict
    assert not verdict.routing_helps
    assert verdict.lift.value < 0.02
    assert "400 inputs are duplicates or near-duplicates" in verdict.notes[-1]
    assert "200 sets" in verdict.notes[-1]


def test_paraphrases_of_coin_flips_show_no_gain():
    inputs = list(chain(*zip(*PARAPHRASES, strict=True)))
    assert not rl.compare(coin_flips(inputs, 2)).verdict.routing_helps


@pytest.mark.parametrize("retry", RETRIES)
@pytest.mark.parametrize("times", [1, 5])
@pytest.mark.parametrize("opening", ["", instruction(0)], ids=["alone", "long instruction"])
def test_each_kind_of_retry_is_found(retry, times, opening):
    inputs = [opening + text for text in retried(QUESTIONS, retry, times)]
    found = families(inputs).reshape(1 + times, -1)
    assert len(set(found[0])) == len(QUESTIONS)
    assert (found[1:] == found[0]).mean() >= 0.9


def test_any_number_of_stamped_retries_is_one_set():
    found = families(retried(QUESTIONS, retries.request_id, 30))
    assert len(set(found)) == len(QUESTIONS)


@pytest.mark.parametrize("phrases", [["Thanks."], retries.PLEASANTRIES])
def test_a_few_requests_with_stock_phrases_are_a_set_each(phrases):
    inputs = [f"{text} {phrase}" for text in QUESTIONS[:3] for phrase in ["", *phrases]]
    assert np.bincount(families(inputs)).tolist() == [1 + len(phrases)] * 3


def test_retries_of_retries_are_one_set():
    rng, attempts = Random(0), [QUESTIONS]
    for retry in (retries.thanks, retries.typos, retries.timestamp, retries.rewording):
        attempts.append([retry(text, rng) for text in attempts[-1]])
    found = families(list(chain(*attempts))).reshape(len(attempts), -1)
    assert len(set(found[0])) == len(QUESTIONS)
    assert (found[-1] == found[0]).mean() >= 0.9


@pytest.mark.parametrize("retry", ["{}谢谢", "请问{}", "{}。감사합니다", "{}, спасибо!"])
def test_retries_are_found_in_any_script(retry):
    originals = [first for first, _ in PARAPHRASES_IN_OTHER_SCRIPTS]
    first, second = families([*originals, *map(retry.format, originals)]).reshape(2, -1)
    assert len(set(first)) == len(originals)
    assert first.tolist() == second.tolist()


def test_the_encoder_shows_paraphrases():
    found = families(list(chain(*PARAPHRASES))).reshape(-1, 2)
    assert len(set(found[:, 0])) == len(PARAPHRASES)
    assert (found[:, 0] == found[:, 1]).mean() >= 0.9


def test_rewordings_are_found_in_any_script():
    inputs = [*chain(*PARAPHRASES_IN_OTHER_SCRIPTS), *QUESTIONS]
    found = families(inputs)[: -len(QUESTIONS)].reshape(-1, 2)
    assert len(set(found[:, 0])) == len(found)
    assert (found[:, 0] == found[:, 1]).mean() >= 0.5


@pytest.mark.parametrize(
    "inputs",
    [
        texts(8),
        texts(300),
        [instruction(number % 2) + text for number, text in enumerate(QUESTIONS)],
        [f"What day of the week was 2021-{m:02}-{d}?" for m in range(1, 5) for d in range(10, 25)],
        ["Answer in French.", *(f"Answer in French. {text}" for text in QUESTIONS)],
    ],
    ids=["few", "numbers", "instructions", "dates", "bare instruction"],
)
def test_uses_of_a_template_stay_apart(inputs):
    assert len(set(families(inputs))) == len(inputs)


def test_many_instructions_with_a_few_questions_each_show_their_gain():
    questions = Random(0).sample(rl.load_example().texts.tolist(), 120)
    inputs = [instruction(at % 20, 30) + text for at, text in enumerate(questions)]
    score = [[at % 2, 1 - at % 2] for at in range(120)]
    verdict = rl.compare(rl.load_experiment(table(inputs, score, [1, 2]))).verdict
    assert verdict.routing_helps
    assert verdict.lift.value > 0.22  # a perfect router has 0.25


def test_a_long_template_keeps_its_gain_beside_retries():
    inputs = [instruction(0) + text for text in retried(texts(60), retries.thanks)]
    score = [[1 - at % 2, 1] for at in range(120)]
    study = rl.compare(rl.load_experiment(table(inputs, score, [1, 10])))
    assert study.verdict.routing_helps
    assert len(set(study.experiment.groups)) == 60


def test_texts_that_drift_one_word_at_a_time_do_not_chain():
    words = instruction(0, 230).split()
    drifting = [" ".join(words[start : start + 30]) for start in range(200)]
    assert np.bincount(families(drifting)).max() <= 16


def test_paraphrases_do_not_chain_the_users_own_groups():
    rows = table(list(chain(*PARAPHRASES)), np.ones((80, 2)), [1, 2])
    # Each paraphrase is in the group after its original's.
    rows["group"] = (rows.index // 4 + rows.index // 2 % 2) % 8
    study = rl.compare(rl.load_experiment(rows))
    assert len(set(study.experiment.groups)) == 8
    assert "paraphrases of one in another `group`" in study.verdict.notes[-1]


def test_the_example_keeps_its_gain():
    study = rl.compare(rl.load_example(), {"blend": rl.BlendRouter()})
    assert study.verdict.lift.low > 0.03
    assert len(set(study.experiment.groups)) > 550


def test_a_test_on_new_inputs_leaves_out_retries_and_resamples_them_together():
    study = rl.compare(rl.load_experiment(two_topics(60)))

    def board(inputs):
        score = np.tile([[1, 1], [0, 1]], (len(inputs) // 2, 1))
        return study.test(rl.load_experiment(table(inputs, score, [1, 2], ["small", "large"])))

    once = board([f"Hi! {text}" for text in texts(80)])
    thrice = board(retried(texts(80), retries.timestamp, 2))
    assert (once["inputs"][0], thrice["inputs"][0]) == (20, 60)
    # Twenty right answers leave room for doubt, however often each is repeated.
    assert thrice["score_low"][0] == pytest.approx(once["score_low"][0])
    assert thrice["score_low"][0] < 0.9


def test_fitting_alone_holds_near_duplicates_out_too():
    """A retry would be each input's nearest, and every new text would then look unfamiliar."""
    router = rl.KNNRouter().fit(coin_flips(retried(QUESTIONS, retries.thanks), 2))
    assert not any(router.route(paraphrase).unfamiliar for _, paraphrase in PARAPHRASES)


def test_a_router_fits_on_retries_of_a_single_request():
    router = rl.BlendRouter().fit(coin_flips([f"{QUESTIONS[0]}{'!' * n}" for n in range(8)], 8))
    assert np.isfinite(router.estimate(QUESTIONS).score).all()


def test_the_ridge_does_not_take_retries_for_a_signal():
    def spread(copies):
        inputs = retried(texts(200), retries.thanks, copies - 1)
        router = rl.BlendRouter().fit(coin_flips(inputs, copies))
        return router.estimate(texts(300)[200:]).score.std(axis=0).max()

    assert max(spread(2), spread(3)) < spread(1) + 0.02


def test_kev_is_not_tuned_on_retries_of_the_inputs_that_judge_it(monkeypatch):
    trained, judged = set(), set()
    labelled, said = fine_tuned._labelled_requests, fine_tuned._ask

    def label(state, *rest):
        trained.add(state.removesuffix(" Thanks."))
        return labelled(state, *rest)

    def ask(kev, inputs, *rest, **options):
        judged.update(text.removesuffix(" Thanks.") for text in inputs)
        return said(kev, inputs, *rest, **options)

    monkeypatch.setattr(fine_tuned, "_labelled_requests", label)
    monkeypatch.setattr(fine_tuned, "_ask", ask)
    experiment = coin_flips(retried(QUESTIONS[:15], retries.thanks), 2)
    rl.KevRouter(tiny(), method="fine-tuned", epochs=1).fit(experiment)
    assert (len(trained), len(judged), trained & judged) == (12, 3, set())


def test_finding_them_encodes_no_text_a_second_time(monkeypatch, tmp_path):
    monkeypatch.setenv("ROUTERLAB_CACHE", str(tmp_path))
    encoded, encode = [], MiniLM.encode
    monkeypatch.setattr(
        MiniLM, "encode", lambda self, inputs: encoded.extend(inputs) or encode(self, inputs)
    )
    inputs = retried(QUESTIONS, retries.thanks)
    rl.compare(coin_flips([f"Be brief. {text}" for text in inputs], 2))
    assert sorted(encoded) == sorted(inputs)


def test_a_router_without_an_encoder_downloads_none(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.delattr("routerlab.encoders.load_encoder")
    experiment = coin_flips(retried(QUESTIONS, retries.typos), 2)
    verdict = rl.compare(experiment, {"mine": MostSharedWords()}).verdict
    assert not verdict.routing_helps
    assert "were not looked for" in verdict.notes[-1]


def test_the_search_in_blocks_finds_close_pairs(monkeypatch):
    monkeypatch.setattr(search, "MAX_BLOCK", 64)
    rng = np.random.default_rng(0)
    vectors = np.tile(rng.normal(size=(500, 50)), (2, 1)) + rng.normal(0, 0.3, (1000, 50))
    positions, distances = search.nearest_others(vectors.astype(np.float32), 4)
    assert (positions[:500, 0] == np.arange(500, 1000)).mean() > 0.98
    assert all(len(set(row)) == 4 for row in positions)
    assert (np.diff(distances) >= 0).all()


@given(st.lists(st.text(max_size=30), min_size=1, max_size=20))
def test_any_texts_are_labelled_and_equal_ones_alike(inputs):
    first, second = families(inputs + inputs).reshape(2, -1)
    assert first.tolist() == second.tolist()
