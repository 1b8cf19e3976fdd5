"""`load_traffic`: the steps from a log to its totals and its sample."""

import codecs
from collections.abc import Iterator, Mapping
from numbers import Integral

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.readers.contract import ReadOptions
from routerlab.experiment.loading.tables.columns import Columns
from routerlab.experiment.rows.quoting import listed
from routerlab.providers.prices import Prices
from routerlab.traffic.period import DAY, MIN_BATCH_SPAN, MIN_SPAN, Period
from routerlab.traffic.pricing import PriceList
from routerlab.traffic.reading import LogReading, LogSource
from routerlab.traffic.tally import MAX_MODELS, OTHER_MODELS, UNNAMED_MODEL, Tally
from routerlab.traffic.totals import CallTotals
from routerlab.traffic.traffic import Traffic


def load_traffic(
    source: LogSource,
    *,
    model: str | None = None,
    prices: Prices | None = None,
    sample: int = 5000,
    columns: Columns | None = None,
    encoding: str | None = None,
) -> Traffic:
    """Read a log of calls to models: what they cost, and a fair sample to replay.

    The plainest log is JSON Lines of `timestamp`, `request` and `response`, the last two being
    bodies of Chat Completions, Messages or Responses. It is read in one pass, whatever its size.

    Args:
        source: A JSON Lines, JSON, CSV, Parquet or Excel file, compressed or not; a folder, pattern
            or list of those; a DataFrame; or a list of dicts. It may hold the plain form, a table
            of prompts and replies, or a tool's export.
        model: The model whose requests are sampled first, if not the one with the most spend. It
            also names the model of a log that names none.
        prices: A price for each model, as for `load_experiment`. It replaces reported costs.
        sample: The most calls to keep whole. The totals always cover every call.
        columns: Your column for a role, as in `{"input": "ticket"}`. None says there is none.
        encoding: The encoding of text files, if not UTF-8.

    >>> log = [{"prompt": f"What is {n} squared?", "reply": n * n, "cost": 0.25} for n in range(8)]
    >>> traffic = rl.load_traffic(log, model="large")
    >>> len(traffic), traffic.model, traffic.totals.cost
    (8, 'large', 2.0)
    """
    _check_options(model, sample, columns, encoding)
    price_list = PriceList(prices)
    reading = LogReading(source, ReadOptions(columns or {}, encoding))
    tally = Tally(model, price_list, sample)
    for call in reading.calls():
        tally.add(call)

    by_model = _ranked(tally.by_model)
    answered = {name: totals.answered for name, totals in by_model.items() if totals.answered}
    if not answered:
        raise RouterlabError(_explain_no_calls(reading, by_model))
    _check_model_names(model, price_list, by_model, answered)
    model = model or next((name for name in answered if name != OTHER_MODELS), OTHER_MODELS)
    by_kind, calls = tally.finish(model)
    period, period_notes = _find_period(tally)
    return Traffic(
        model=model,
        monthly_requests=period and answered[model] * period.times_a_month,
        notes=(*_cost_notes(tally, by_model), *period_notes, *_call_notes(tally), *reading.notes()),
        sample=calls,
        answered=answered,
        by_model=by_model,
        by_kind=_ranked(by_kind),
        period=period,
        bad_records=dict(reading.bad_records),
        without_text=tally.without_text,
    )


def _check_options(model: object, sample: object, columns: object, encoding: str | None) -> None:
    """Raise if one of these arguments of `load_traffic` has the wrong form."""
    if not isinstance(model, str | None):
        raise RouterlabError(f"model is {model!r}. Give the name of one model in the log.")
    if not isinstance(sample, Integral) or int(sample) < 1:
        raise RouterlabError(f"sample is {sample!r}. Give the number of calls to keep, like 5000.")
    if not isinstance(columns, Mapping | None):
        raise RouterlabError("columns maps a role to your column, as in {'input': 'my column'}.")
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise RouterlabError(f"encoding is {encoding!r}. Give one such as 'cp1252'.") from None


def _check_model_names(
    model: str | None,
    prices: PriceList,
    by_model: Mapping[str, CallTotals],
    answered: Mapping[str, int],
) -> None:
    """Raise if `model=` or `prices=` names a model that the log does not have."""
    if model and model not in answered:
        raise RouterlabError(
            f"The log has no answered call to {model!r}. Its models are {listed(answered)}."
        )
    if prices.unused:
        raise RouterlabError(
            f"prices= names {listed(sorted(prices.unused))}. The models are {listed(by_model)}."
        )


def _ranked(totals: Mapping[str, CallTotals]) -> dict[str, CallTotals]:
    return dict(sorted(totals.items(), key=lambda item: item[1].rank, reverse=True))


def _explain_no_calls(reading: LogReading, by_model: Mapping[str, CallTotals]) -> str:
    if failed := sum(totals.failed for totals in by_model.values()):
        return f"Every call in the log failed ({failed:,}). Give a log with answered calls."
    return " ".join(
        [
            "The log has no call to a model.",
            *reading.notes(),
            "A line needs a `request` and a `response`, and a table needs a prompt and a reply. "
            "Name your own columns with columns={'input': ..., 'reply': ...}, and an encoding "
            "other than UTF-8 with encoding=.",
        ]
    )


def _find_period(tally: Tally) -> tuple[Period | None, list[str]]:
    """Return the log's period if a month can be worked out from it, and what to say of it."""
    calls = sum(totals.answered + totals.failed for totals in tally.by_model.values())
    period, notes = tally.calendar.period(), []
    no_month = "so there are no figures for a month."
    if period is None:
        return None, [f"The log has no timestamps in ISO 8601 or Unix time, {no_month}"]
    if 2 * tally.batched > calls and period.seconds < MIN_BATCH_SPAN:
        return None, [f"The log is one burst of batched calls, {no_month}"]
    if period.seconds < MIN_SPAN:
        return None, [f"The log covers less than {MIN_SPAN // 60} minutes, {no_month}"]
    if period.seconds < DAY * 0.9:
        notes.append("The log covers less than a day, so a month may be far off if traffic varies.")
    if undated := calls - period.calls:
        notes.append(
            f"Calls with no timestamp, or one far from the rest: {undated:,}. They count as part "
            "of the same period."
        )
    return period, notes


def _cost_notes(tally: Tally, by_model: Mapping[str, CallTotals]) -> Iterator[str]:
    if unpriced := [name for name, totals in by_model.items() if totals.unknown_costs]:
        unknown = sum(totals.unknown_costs for totals in by_model.values())
        naming = ", or name the model with model=" if unpriced[0] == UNNAMED_MODEL else ""
        yield (
            f"Calls of unknown cost: {unknown:,}, to {listed(unpriced, 5)}. Give "
            f"prices={{{unpriced[0]!r}: (INPUT, OUTPUT)}} in USD per million tokens{naming}. "
            "Without token counts or text, give {'call': USD}."
        )
    answered = sum(totals.answered for totals in by_model.values())
    for estimate, calls in tally.estimates.most_common():
        scope = "" if calls >= answered else f" for {calls:,} of {answered:,} calls"
        yield f"Costs are {estimate}{scope}."


def _call_notes(tally: Tally) -> Iterator[str]:
    if tally.without_text:
        yield (
            f"Calls without the text of their request or reply: {tally.without_text:,}. They count "
            "in the totals, and cannot be replayed."
        )
    if OTHER_MODELS in tally.by_model:
        yield f"Models after the first {MAX_MODELS} are counted together, as {OTHER_MODELS!r}."
