"""ReadOptions each row's prompt, and the user's words in it."""

import numpy as np
import pandas as pd

from routerlab.experiment.loading.tables.cells import as_prompt
from routerlab.experiment.loading.tables.table import Table
from routerlab.text import user_words
from routerlab.wire.values import valid_unicode

MAX_CHARACTERS = 4_000_000  # about a million tokens


def read_inputs(table: Table, column: str) -> pd.DataFrame:
    """Return the columns `prompt`, with all of it, and `input`, with the user's words alone."""
    cells = table.frame[column]
    if cells.dtype == "str":
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        values = distinct.tolist()
    else:
        codes, values = np.arange(len(cells)), cells.tolist()
    too_long = np.array([isinstance(v, str) and len(v) > MAX_CHARACTERS for v in values], bool)
    table.refuse_cells(
        cells,
        pd.Series(too_long[codes], cells.index),
        f"It is longer than the limit of {MAX_CHARACTERS:,} characters. Shorten it.",
    )
    prompts = list(map(as_prompt, values))
    texts = [
        valid_unicode(p) if isinstance(p, str) else user_words(p)[:MAX_CHARACTERS] for p in prompts
    ]
    inputs = pd.DataFrame(
        {
            "prompt": pd.Series(prompts, dtype=object),
            "input": pd.Series([text if text.strip() else None for text in texts], dtype="str"),
        }
    )
    return inputs.take(codes).set_axis(cells.index)
