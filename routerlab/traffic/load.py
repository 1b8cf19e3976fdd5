"""`load_traffic`: the steps from a log to its totals and its sample."""

import os
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd

from routerlab.traffic.call import LoggedCall
from routerlab.traffic.readers.formats import READERS
from routerlab.traffic.traffic import Traffic
from routerlab.wire.values import parse_object


def load_traffic(
    source: str | os.PathLike[str], *, model: str | None = None, sample: int = 5000
) -> Traffic:
    """Read a log of calls to a model, in JSON Lines."""
    records = list(map(parse_object, Path(source).read_bytes().splitlines()))
    calls = []
    for record in records:
        if reader := next((each for each in READERS if each.recognises(record)), None):
            calls += [
                replace(call, model=call.model or call.reply.model or "logged", kind="other")
                for call in reader.read(record)
                if isinstance(call, LoggedCall) and not call.reply.error
            ]
    answered = Counter(str(call.model) for call in calls)
    model = model or answered.most_common(1)[0][0]
    stamps = [each["timestamp"] for each in records if "timestamp" in each]
    times = pd.to_datetime(stamps, utc=True, unit=None if str in map(type, stamps) else "s")
    days = (times.max() - times.min()) / pd.Timedelta(days=1) if len(times) else 0
    return Traffic(
        model=model,
        monthly_requests=answered[model] * 30 / days if days else None,
        notes=(),
        sample=random.Random(0).sample(calls, min(sample, len(calls))),
        answered=answered,
    )
