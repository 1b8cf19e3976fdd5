"""The review's kernel side, driven by the messages that the browser sends."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import routerlab as rl
from benchmarks.judge_check import biased_judge, material_in
from routerlab.experiment.ratings import add_rating, read_ratings
from tests.judged import CHEAP, LOGGED, judged_experiment, number_in
from tests.samples import ByKeyword, texts, two_topics


class Rater:
    """Stands at the browser's end of a review."""

    def __init__(self, study):
        self.widget, self.received = study.review(), []
        self.widget.send = self.received.append
        self.press("show")

    @property
    def screen(self):
        return next(news for news in reversed(self.received) if "turn" in news)

    @property
    def verdicts(self):
        return [news["verdict"] for news in self.received if "verdict" in news]

    def press(self, action, turn=None):
        turn = turn or (self.screen["turn"] if self.received else None)
        self.widget._handle_custom_msg({"action": action, "turn": turn}, [])

    def rate(self, count, prefers=lambda n: "neither"):
        """`prefers` gives the first word of the better reply to each question."""
        for _ in range(count):
            pair = self.screen["pair"]
            word = prefers(number_in(pair))
            sides = (side for side in ("left", "right") if pair[side].startswith(word))
            self.press(next(sides, "tie"))


def study_of(experiment, **situation):
    return rl.compare(experiment, {"own": ByKeyword()}, **{"tolerance": 0.15} | situation)


def prefers_logged(request):
    first = material_in(request)["reply_A"]
    return "Better: A" if first.startswith("Logged") else "Better: B"


@pytest.fixture
def study(tmp_path):
    return study_of(judged_experiment(tmp_path))


def test_pairs_are_blind_and_on_either_side(study):
    rater = Rater(study)
    rater.rate(40)
    pairs = [news["pair"] for news in rater.received]
    assert {tuple(pair) for pair in pairs} == {("conversation", "left", "right")}
    for pair in pairs:
        n = number_in(pair)
        assert {pair["left"], pair["right"]} == {f"Logged answer {n}.", f"New answer {n}."}
    assert 10 < sum(pair["left"].startswith("New") for pair in pairs) < 30
    assert len(set(map(number_in, pairs))) == 41
    assert "vendor" not in json.dumps(rater.received)
    assert "Question" not in json.dumps(rater.widget.get_state())


def test_ratings_confirm_a_judge(study):
    assert "The judge is unchecked" in str(study.verdict)
    rater = Rater(study)
    rater.rate(19)
    assert "You have rated 19 of the first 20" in str(study.verdict)
    rater.rate(41)
    assert rater.screen["pair"] is None
    assert (study.verdict.action, study.verdict.model) == ("switch", CHEAP)
    assert "agrees with 100% of your 60 ratings" in str(study.verdict)


def test_ratings_refute_a_lenient_judge(study):
    assert study.verdict.action == "switch"
    Rater(study).rate(20, lambda n: "Logged")
    assert (study.verdict.action, study.router().models) == ("keep", (LOGGED,))
    assert f"{CHEAP} is worse on 100% and better on 0%" in str(study.verdict)


def test_ratings_that_settle_nothing_make_the_advice_unsure(study):
    Rater(study).rate(60, lambda n: "Logged" if n % 6 == 0 else "neither")
    assert study.verdict.action == "unsure"
    assert study.verdict.figures.current.score.value == pytest.approx(-1 / 6)
    assert "Even all the pairs may be too few" in str(study.verdict)


@pytest.mark.parametrize(
    ("limits", "action"), [({}, "switch"), ({"protect": "kind"}, "keep")], ids=str
)
def test_ratings_clear_a_model_that_a_harsh_judge_ruled_out(tmp_path, limits, action):
    study = study_of(judged_experiment(tmp_path, prefers_logged), **limits)
    assert study.verdict.action == "keep"
    Rater(study).rate(60)
    assert study.verdict.action == action
    assert ("overturns" in str(study.verdict)) == (action == "switch")


def test_ratings_correct_the_benchmarks_judge_from_a_log_on(tmp_path):
    """The new reply is longer, and is worse on every third question and otherwise as good."""

    def judge(request):
        material = material_in(request)
        lead_of_new = -(number_in(material) % 3 == 0)
        is_first = material["reply_A"].startswith("New")
        return biased_judge(request, lead_of_new if is_first else -lead_of_new)

    experiment = judged_experiment(
        tmp_path, judge, 240, new=lambda n: f"New answer {n}, at length."
    )
    study = study_of(experiment, tolerance=0.6)
    by_the_judge = study.verdict.figures.current.score.value
    assert by_the_judge > -1 / 3 + 0.05
    rater = Rater(study)
    rater.rate(100, lambda n: "neither" if n % 3 else "Logged")
    _, low, high = study.verdict.figures.current.score
    assert low < -1 / 3 < high < low + 0.25
    rater.rate(140, lambda n: "neither" if n % 3 else "Logged")
    assert study.verdict.figures.current.score.value == pytest.approx(-1 / 3)


def test_only_the_replies_that_an_advised_router_takes_are_rated(tmp_path):
    def judge(request):
        return prefers_logged(request) if number_in(request) % 2 else "Better: tie"

    prompts = texts(80)
    experiment = judged_experiment(
        tmp_path, judge, 80, lambda n: [{"role": "user", "content": f"Question {n}: {prompts[n]}"}]
    )
    study = study_of(experiment, monthly_requests=1e6)
    rater = Rater(study)
    rater.rate(40, lambda n: "New" if n % 8 == 0 else "neither")
    assert {number_in(news["pair"]) for news in rater.received[:40]} == set(range(0, 80, 2))
    assert study.verdict.action == "route"
    assert study.verdict.figures.judged == pytest.approx((0, 1 / 8))


def test_the_verdict_comes_at_milestones_and_on_request(study):
    rater, calls = Rater(study), []
    study._working.listeners.append(lambda: calls.append(rater.screen["rated"]))
    rater.rate(30)
    rater.press("verdict")
    rater.rate(30)
    assert calls == [30, 50, 60]
    assert ["your 50 ratings" in verdict for verdict in rater.verdicts] == [False, True, False]


def test_a_doubled_key_rates_one_pair(study):
    rater = Rater(study)
    turn = rater.screen["turn"]
    for action in ("left", "left", "undo"):
        rater.press(action, turn)
    assert rater.screen["rated"] == len(read_ratings(study.experiment.ratings_file)) == 1


def test_ratings_and_undo_outlive_the_kernel(study, tmp_path):
    before = Rater(study)
    before.rate(2)
    third = before.screen["pair"]
    before.rate(1)
    after = Rater(study_of(judged_experiment(tmp_path)))
    assert (after.screen["rated"], after.screen["pair"]) == (3, before.screen["pair"])
    after.press("undo")
    assert (after.screen["rated"], after.screen["pair"]) == (2, third)


def test_two_widgets_share_the_work(study):
    one, other = Rater(study), Rater(study)
    one.rate(3)
    other.rate(2)  # the first of these was still on its screen
    assert other.screen["rated"] == len(read_ratings(study.experiment.ratings_file)) == 4


def test_writers_that_race_lose_no_rating(tmp_path):
    file = tmp_path / "ratings.jsonl"
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: add_rating(file, str(n), 0.5), range(200)))
    assert read_ratings(file) == dict.fromkeys(map(str, range(200)), 0.5)


def test_a_line_cut_short_costs_only_its_own_rating(tmp_path):
    add_rating(file := tmp_path / "ratings.jsonl", "a", 0.0)
    file.write_text(file.read_text() + '{"pair": "b", "rat')
    add_rating(file, "c", 1.0)
    assert read_ratings(file) == {"a": 0.0, "c": 1.0}


@pytest.mark.parametrize("edit", ['"good"', '"better",', '["better"]'])
def test_a_wrongly_edited_line_is_named(tmp_path, edit):
    add_rating(file := tmp_path / "ratings.jsonl", "a", 1.0)
    file.write_text(file.read_text().replace('"better"', edit))
    with pytest.raises(rl.RouterlabError, match="Line 2 of"):
        read_ratings(file)


def test_another_file_in_the_ratings_place_is_left_alone_and_named(study):
    rater = Rater(study)
    study.experiment.ratings_file.write_text("my notes")
    rater.press("left")
    assert "not a file of ratings" in rater.received[-1]["error"]
    assert study.experiment.ratings_file.read_text() == "my notes"


def test_a_review_says_why_there_is_nothing_to_check(study, tmp_path_factory):
    equal = judged_experiment(tmp_path_factory.mktemp("equal"), new=lambda n: f"Logged answer {n}.")
    for other, words in (
        (study_of(rl.load_experiment(two_topics())), "no judge to check"),
        (study_of(rl.load_experiment(study.experiment.to_frame())), "read from a table"),
        (study_of(study.experiment, current=CHEAP), f"current='{LOGGED}'"),
        (study_of(equal), "equal the logged ones"),
    ):
        with pytest.raises(rl.RouterlabError, match=words):
            other.review()
