"""The audit, on simulated traffic whose saving is known."""

import numpy as np
import pytest

import routerlab as rl
from routerlab.lab import audit as drawing
from routerlab.lab import show
from routerlab.records import store
from routerlab.records.rows import AttemptRow, FeedbackRow, RequestRow
from tests.samples import HOSTILE
from tests.serve.harness import Upstream

START = 1_800_000_000


def request(name, conversation, *costs, route="small", at=0, **fields):
    """A request with one attempt for each cost. All but the last fail."""
    fields = {"kind": "input", "source": "router", "rules": "", "decision_cost": 0} | fields
    fields = {"control_share": 0, "control": False, "decision_seconds": 0.01} | fields
    basics = (name, START + at, "r", "/messages", 200, "answered", 1, conversation)
    rows = [RequestRow(*basics, route=route, **fields)]
    for number, cost in enumerate(costs, 1):
        failure = "status 500" if number < len(costs) else None
        usage = [None] * 4
        rows += [
            AttemptRow(name, number, route, "m", None, 200, failure, 0.5, 1, *usage, cost, None)
        ]
    return rows


def feedback(at, request=None, conversation=None, score=None, accepted=None, corrected=None):
    return FeedbackRow(START + at, request, conversation, score, accepted, corrected)


@pytest.fixture
def load(tmp_path):
    def load(rows):
        store.write(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.sqlite", rows)
        return rl.load_records(path)

    return load


def traffic(seed, price, accepted=0.8, conversations=400, share=0.3, size=1, judged=True):
    """Control conversations pay 1 a request and are accepted 80% of the time. The requests of one
    conversation are alike in size, so that resampling requests would overstate what is known."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(conversations):
        name, control = f"{seed}-{number}", bool(rng.random() < share)
        scale, arm = size * rng.lognormal(0, 0.5), {"control_share": share, "control": control}
        cost = scale if control else price and price * scale
        for turn in range(rng.integers(1, 6)):
            route = "large" if control else "small"
            rows += request(f"{name}-{turn}", name, cost, route=route, at=60 * number, **arm)
        if judged:
            good = bool(rng.random() < (0.8 if control else accepted))
            rows.append(feedback(60 * number, conversation=name, accepted=good))
    return rows


def test_a_known_saving_is_recovered_within_its_interval(load):
    audits = [load(traffic(seed, price=0.5, accepted=0.7)) for seed in range(20)]
    truth = 1 - (0.5 / 0.7) / (1 / 0.8)
    savings = [audit.control.saving for audit in audits]
    assert sum(saving.low < truth < saving.high for saving in savings) >= 17
    assert np.mean([saving.value for saving in savings]) == pytest.approx(truth, abs=0.03)
    assert all(
        audit.verdict.routing_paid and saving.half_width < 0.2
        for audit, saving in zip(audits, savings, strict=True)
    )


@pytest.mark.parametrize("price, accepted", [(1, 0.8), (0.5, 0.4)], ids=["same", "work redone"])
def test_no_saving_is_claimed_where_there_is_none(load, price, accepted):
    verdicts = [load(traffic(seed, price, accepted)).verdict for seed in range(20)]
    assert sum(verdict.routing_paid for verdict in verdicts) <= 2  # by chance, one in forty
    assert sum("More routed tasks failed" in str(v) for v in verdicts) // 10 == 2 * (accepted < 0.8)


@pytest.mark.parametrize(
    "keys, headline",
    [
        ({"price": 2}, "Routing cost more."),
        ({"price": None}, "No saving is shown."),  # the cheap route has no price
        ({"price": 0.3, "judged": False}, "Routing spent less, on work of unknown quality."),
        ({"price": 0.1, "conversations": 30}, "No saving has been measured."),
        ({"price": 0.1, "share": 0}, "No saving has been measured."),
        ({"price": 0.5, "accepted": 0}, "Routing spent less, and more of its work failed."),
    ],
)
def test_what_is_no_proof_is_not_called_one(load, keys, headline):
    verdict = load(traffic(0, **keys)).verdict
    assert (verdict.routing_paid, verdict.headline) == (False, headline)


def test_a_share_that_changed_along_with_the_traffic_makes_no_saving(load):
    rows = traffic(0, 1, share=0.1, size=1) + traffic(1, 1, share=0.8, size=5)
    trial = load(rows + traffic(2, 0.01, share=0)).control
    assert trial.finding == "unclear" and sum(trial.conversations) == 800


def test_cost_per_accepted_task_counts_decisions_retries_and_failed_attempts(load):
    billed = request("d", "two", 99)
    rows = [
        *request("a", "one", 1, 2, decision_cost=0.5),
        *request("b", "one", 4, kind="continuation", at=1),
        *request("c", "one", None, 8, at=2),
        *[billed[0], billed[1]._replace(billed_cost=16)],
        *request("e", "three", 32, decision_cost=None),
        *request("f", "three", None, kind="count"),
        feedback(3, "a", accepted=True),
        feedback(4, "b", accepted=False, score=0.25),  # the same stage, so it has the last word
        feedback(5, "c", accepted=True),
        feedback(6, "d", accepted=False, corrected=True),
        feedback(7, conversation="two", accepted=True),
        feedback(8, "elsewhere", accepted=True),
    ]
    totals = (audit := load(rows)).totals
    assert (totals.cost, totals.accepted, totals.cost_per_accepted_task) == (63.5, 2, 31.75)
    assert (totals.failure_rate, totals.correction_rate, totals.mean_score) == (1 / 3, 1 / 3, 0.25)
    assert (totals.calls, totals.unknown_costs, totals.unmatched_feedback) == (9, 2, 1)
    assert "2 of 9 calls is unknown" in str(audit) and "covers 66%" in str(audit)
    assert audit.timeline("b").frame["cost"].tolist() == [3.5, 4, 8]


def test_spend_is_set_against_the_strongest_only_where_both_are_known(load):
    known = {"strongest": "large", "strongest_cost": 10}
    rows = request("a", "a", 1, 2, **known) + request("b", "b", None, **known)
    totals = load(rows + request("c", "c", 4, strongest="large")).totals
    assert (totals.repriced, totals.repriced_cost, totals.strongest_cost) == (1, 3, 10)
    assert load(request("a", "a", None)).totals.cost is None


def test_replicas_files_are_read_as_one(tmp_path):
    store.write(one := tmp_path / "one", request("a", "c", 1))
    store.write(
        two := tmp_path / "two", [*request("b", "c", 2, at=9), feedback(9, "a", accepted=True)]
    )
    assert rl.load_records(one, two, two).totals.cost_per_accepted_task == 3
    assert rl.load_records(one, two, since="2027-01-15 08:00:05").totals.cost == 2
    with pytest.raises(rl.RouterlabError, match="Give a time"):
        rl.load_records(one, since="Tuesday")


def test_recorded_prompts_go_straight_into_collect(load, tmp_path):
    rows = [
        row for n in range(12) for row in request(f"r{n}", f"c{n % 2}", 1, prompt=f"Sum {n % 9}")
    ]
    audit = load(rows + request("f", "c0", 1, prompt="yes", kind="follow-up"))
    provider = Upstream("answer")
    try:
        model = {"target": provider.url, "price": {"input": 1, "output": 1}}
        experiment = rl.collect(
            audit.prompts, {"a": model, "b": model}, score=lambda *_: 1, file=tmp_path / "replies"
        )
    finally:
        provider.stop()
    assert sorted(experiment.to_frame()["input"].unique()) == [f"Sum {n}" for n in range(9)]
    with pytest.raises(rl.RouterlabError, match="prompts: true"):
        _ = load(request("a", "a", 1)).prompts


@pytest.mark.parametrize(
    "rows, phrase",
    [
        ([], "Nothing to audit"),
        ([RequestRow("a", START, "r", "/messages", 400, "failed", 0)], "Nothing to audit"),
        (request("a", "a"), "No saving has been measured"),
        (request("a", "a", None, route=HOSTILE, prompt=HOSTILE), "unknown"),
        (traffic(0, 0.5), "Cost per accepted task"),
    ],
    ids=["empty", "refused", "no attempt", "odd names", "a trial"],
)
def test_any_records_can_be_displayed(load, monkeypatch, rows, phrase):
    shown = []
    for module in (drawing, show):
        monkeypatch.setattr(module, "display", lambda bundle, **_: shown.append(bundle))
    audit = load(rows)
    audit._ipython_display_()
    if audit.totals.conversations:
        shown.append({"text/html": audit.timeline()._repr_html_()})
        assert any("image/png" in bundle for bundle in shown)
    html = "".join(bundle.get("text/html", "") for bundle in shown)
    assert phrase in html and "<img" not in html and "nan" not in html
