"""The audit, on simulated traffic whose saving is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import routerlab as rl
from routerlab import digests
from routerlab.audit import display, over_time
from routerlab.audit.feedback import Ratings
from routerlab.audit.quality import TOLERANCE, compare_quality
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
    assert all(saving.half_width < 0.2 for saving in savings)
    assert all(audit.verdict.headline.startswith("Routing spent less") for audit in audits)
    assert not any(audit.verdict.routing_paid for audit in audits)  # a tenth more tasks failed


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


def arms(routed, control, conversations=600):
    """Routing halves the cost. Each arm's feedback is a function of a number from 0 to 99."""
    rows = []
    for number in range(conversations):
        name, is_control = str(number), number % 2 == 1
        rows += request(name, name, 1 + is_control, control_share=0.5, control=is_control)
        if fields := (control if is_control else routed)(number // 2 % 100):
            rows.append(feedback(1, name, **fields))
    return rows


def failing(percent, **fields):
    return lambda n: {"accepted": n >= percent} | fields


def corrected(percent):
    return lambda n: {"accepted": True, "corrected": n < percent}


def scoring(mean):
    return lambda n: {"score": mean + (n % 2 - 0.5) / 10}


def only(percent, **fields):
    return lambda n: fields if n < percent else None


@pytest.mark.parametrize(
    "routed, control, paid, phrases",
    [
        (failing(43), failing(10), False, ["more of its work failed", "43.0% with", "10.0% in"]),
        (failing(20), failing(12), False, ["more of its work failed", "20.0% with", "12.0% in"]),
        (scoring(0.48), scoring(0.9), False, ["scored lower", "48.0 with", "90.0 in"]),
        (corrected(30), corrected(5), False, ["work was corrected", "30.0% with", "5.0% in"]),
        (failing(0, score=0.48), failing(0, score=0.9), False, ["scored lower", "0.0% with"]),
        (failing(10), failing(10), False, ["not shown to hold", "10.0% with", "about 7,"]),
        (failing(0), failing(0), True, ["Routing paid", "0.0% with"]),
        (failing(5), failing(15), True, ["Routing paid", "5.0% with", "15.0% in"]),
        (scoring(0.9), scoring(0.9), True, ["Routing paid", "90.0 with", "90.0 in"]),
        (only(0), failing(10), False, ["unknown quality", "covers 0.0% of routed"]),
        (only(80, accepted=True), failing(10), False, ["covers 80.0% of routed"]),
        (only(30, accepted=False), only(5, accepted=False), False, ["work failed", "30.0% with"]),
        (only(1, accepted=False), only(9, accepted=False), False, ["both good and bad"]),
        (only(1, score=0), only(9, score=0), False, ["both good and bad"]),
        (only(1, corrected=True), only(9, corrected=True), False, ["both good and bad"]),
        (only(70, accepted=True), only(85, accepted=True), False, ["less praise", "70.0% with"]),
    ],
)
def test_routing_paid_only_where_quality_is_shown_to_hold(load, routed, control, paid, phrases):
    verdict = load(arms(routed, control)).verdict
    assert verdict.routing_paid == paid == (verdict.headline == "Routing paid.")
    for phrase in phrases:
        assert phrase in f"{verdict.headline} {verdict.reasons}"


def simulated_quality(rng, routed_rate, control_rate, conversations, share=0.5, tasks=1):
    """Compare failures in one random trial. The tasks of a conversation fail together."""
    control = np.arange(conversations) < share * conversations
    failed = rng.random(conversations) < np.where(control, control_rate, routed_rate)
    values = pd.Series(failed.astype(float)).repeat(tasks)
    enrolled = pd.DataFrame({"control": control, "weight": 1.0})
    return compare_quality("failure", Ratings(values, None), enrolled)


@pytest.mark.parametrize(
    "rate, conversations, share, tasks", [(0.1, 2000, 0.5, 5), (0, 1100, 0.9, 1)]
)
def test_a_loss_of_the_tolerance_is_seldom_said_to_hold(rate, conversations, share, tasks):
    rng, design = np.random.default_rng(0), (conversations, share, tasks)
    trials = [simulated_quality(rng, rate + TOLERANCE, rate, *design) for _ in range(120)]
    assert sum(trial.finding == "holds" for trial in trials) <= 7  # three are expected at most


def test_the_data_said_to_be_needed_is_usually_enough():
    rng = np.random.default_rng(0)
    needed = simulated_quality(rng, 0.1, 0.1, 1000).needed
    findings = [simulated_quality(rng, 0.1, 0.1, needed).finding for _ in range(60)]
    assert 40 <= findings.count("holds") <= 56


@pytest.mark.parametrize(
    "posts, tasks, rate",
    [
        ([("a", {"accepted": True}), ("one", {"corrected": True})], 2, 1 / 2),
        ([("one", {"corrected": True}), ("b", {"accepted": True})], 2, 1 / 2),
        ([("one", {"accepted": True}), ("a", {"corrected": True})], 2, 1 / 2),
        ([("a", {"accepted": True, "corrected": False}), ("one", {"corrected": True})], 2, 1 / 2),
        ([("a", {"accepted": True, "corrected": True}), ("one", {"corrected": False})], 2, 0),
        ([("a", {"corrected": True}), ("one", {"score": 0.5})], 2, 1 / 2),
        ([("a", {"score": 1}), ("b", {"score": 1}), ("one", {"corrected": True})], 3, 2 / 3),
    ],
)
def test_feedback_by_request_and_by_session_is_about_the_same_tasks(load, posts, tasks, rate):
    rows = [*request("a", "one", 1), *request("b", "one", 1, at=1), *request("c", "two", 1)]
    for at, (name, fields) in enumerate([*posts, ("c", {"accepted": True})], 2):
        rows.append(
            feedback(at, **{"conversation" if name == "one" else "request": name}, **fields)
        )
    totals = load(rows).totals
    assert (totals.tasks, totals.correction_rate) == (tasks, rate)


POSTS = st.tuples(
    st.integers(-1, 4),
    st.sampled_from(
        [*((name, None) for name in "abcx"), (None, "one"), (None, "two"), (None, "x")]
    ),
    st.sampled_from([None, 0, 0.5]),
    st.none() | st.booleans(),
    st.none() | st.booleans(),
)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(POSTS, max_size=6))
def test_a_correction_by_session_adds_no_task_to_any_feedback(tmp_path_factory, posts):
    path = tmp_path_factory.mktemp("records") / "records.sqlite"
    rows = [*request("a", "one", 1), *request("b", "one", 1, at=1.7), *request("c", "two", 1)]
    rows += [feedback(at, *names, *fields) for at, names, *fields in posts]
    store.write(path, [*rows, feedback(5, "b", accepted=True)])
    before = rl.load_records(path).totals
    store.write(path, [feedback(6, conversation="one", corrected=True)])
    after = rl.load_records(path).totals
    assert (after.tasks, after.failure_rate) == (before.tasks, before.failure_rate)
    assert max(before.corrected, 1) <= after.corrected <= after.tasks


@pytest.mark.parametrize("first, second", [(True, False), (False, True)])
def test_a_correction_by_session_is_of_the_task_under_way(load, first, second):
    rows = []
    for at, name, was_corrected in ((0, "a", first), (10, "b", second)):
        rows += [*request(name, "one", 1, at=at), feedback(at + 1, name, accepted=True)]
        rows.append(feedback(at + 2, conversation="one", corrected=was_corrected))
    assert load(rows).totals.correction_rate == 1 / 2


@pytest.mark.parametrize("fields", [{"accepted": False}, {"accepted": True}, {"corrected": True}])
def test_one_sided_feedback_gives_no_rate(load, fields):
    audit = load(arms(only(17, **fields), only(17, **fields)))
    assert (audit.totals.failure_rate, audit.totals.correction_rate) == (None, None)
    assert (audit.control.failure, audit.control.correction) == (None, None)
    assert "covers 17%" in str(audit) and "one-sided" in str(audit)


def test_failing_open_is_in_the_verdict(load):
    rows = request("a", "a", 1, source="fail-open") + request("b", "a", 1, source="cache")
    assert load(rows).verdict.headline == "Nothing was routed: every decision failed open."
    assert "1 of 2 decisions failed open" in load(rows + request("c", "c", 1)).verdict.reasons


def test_errors_are_plotted_even_if_refused_before_a_decision(load):
    answered, failed = request("a", "a", 1), request("b", "b", None)
    refused = RequestRow("c", START + 3600, "r", "/messages", 400, "failed", 0)
    audit = load([*answered, failed[0]._replace(outcome="failed"), failed[1], refused])
    assert over_time.events(audit._tables)["error"].tolist() == [0.5, 1]
    assert "errors" in display.audit_chart(audit._tables, audit.totals, {}).to_json()
    assert "2 of 3 requests ended in an error" in str(audit)


@pytest.mark.parametrize(
    "fields, cost",
    [
        *(({"status": status}, 0) for status in (400, 401, 402, 404, 429, 498, 500, 503, 529)),
        ({"status": None, "failure": "ClientConnectorDNSError"}, 0),
        ({"status": 200, "failure": "overflow"}, 0),
        ({"status": 400, "billed_cost": 2}, 2),
        ({"status": 400, "input_tokens": 9}, None),
        ({"status": 504}, None),
        ({"status": None, "failure": "a time-out"}, None),
        ({"status": None, "failure": "ServerDisconnectedError"}, None),
        ({"status": None, "failure": None}, None),  # the client left
        ({"status": 200, "failure": "an error event"}, None),
    ],
    ids=str,
)
def test_a_refused_call_is_free_and_one_that_may_have_run_is_unknown(load, fields, cost):
    asked, first, second = request("a", "a", None, 1)
    audit = load([asked, first._replace(**fields), second])
    assert (audit.totals.cost, audit.totals.unknown_costs) == (1 + (cost or 0), cost is None)


def test_a_refusal_does_not_make_a_route_with_no_price_look_free(load):
    asked, attempt = request("a", "a", None)
    refusal = [asked, attempt._replace(status=429)]
    audit = load(traffic(0, price=None) + refusal)
    assert audit.control.finding == "unclear" and pd.isna(audit.routes.at["small", "cost"])
    assert load(refusal + request("b", "b", None)).totals.cost is None


def test_a_timeline_is_found_by_session_id(load):
    def conversation(key, session):
        return digests.conversation_id(digests.account({"authorization": f"Bearer {key}"}), session)

    ids = [digests.conversation_id("", "keyless"), conversation("k1", "mine")]
    ids += [conversation("k1", "shared"), conversation("k2", "shared")]
    audit = load([row for n, name in enumerate(ids) for row in request(f"r{n}", name, 1)])
    assert [audit.timeline(name).conversation for name in ("keyless", "mine")] == ids[:2]
    assert audit.timeline("shared", api_key="k2").conversation == ids[3]
    with pytest.raises(rl.RouterlabError, match=f"{ids[2]}, {ids[3]}"):
        audit.timeline("shared")
    with pytest.raises(rl.RouterlabError, match="no conversation, request or session"):
        audit.timeline("mine", api_key="k2")


def test_a_session_whose_whole_id_depends_on_the_key_is_still_found(load):
    owner = digests.account({"x-api-key": "k1"})
    stored = f"conv_{digests.digest('conversation', owner, 'mine')}"
    post = feedback(1, conversation=digests.conversation_id(owner, "mine"), accepted=True)
    audit = load([*request("a", stored, 1), post])
    assert audit.timeline("mine", api_key="k1").conversation == stored
    assert (audit.totals.accepted, audit.totals.unmatched_feedback) == (1, 0)
    with pytest.raises(rl.RouterlabError, match="api_key"):
        audit.timeline("mine")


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


def test_the_strongests_own_answers_cost_what_they_were_billed(load):
    listed = {"strongest": "large", "strongest_cost": 10}
    rows = request("a", "a", 15, route="large", **listed) + request("b", "b", 1, **listed)
    totals = load(rows).totals
    assert (totals.repriced_cost, totals.strongest_cost) == (16, 25)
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
        (arms(only(17, accepted=False), only(9, accepted=False)), "Rejections"),
    ],
    ids=["empty", "refused", "no attempt", "odd names", "a trial", "thumbs down"],
)
def test_any_records_can_be_displayed(load, monkeypatch, rows, phrase):
    shown = []
    for module in (display, show):
        monkeypatch.setattr(module, "display", lambda bundle, **_: shown.append(bundle))
    audit = load(rows)
    audit._ipython_display_()
    if audit.totals.conversations:
        shown.append({"text/html": audit.timeline()._repr_html_()})
        assert any("image/png" in bundle for bundle in shown)
    html = "".join(bundle.get("text/html", "") for bundle in shown)
    assert phrase in html and "<img" not in html and "nan" not in html
