"""The file in which the user's own ratings of judged replies are kept.

It is JSON Lines: a first line with the format's version, then one line for each rating. It names a
pair of replies by its digest, so it holds no text, and a rating outlives any change of the sample.
"""

import json
from pathlib import Path

from routerlab.errors import RouterlabError
from routerlab.experiment.rows.column_names import BETTER, TIED, WORSE
from routerlab.wire.values import parse_object

HEADER = {"routerlab_ratings": 1}
SCORES = {"worse": WORSE, "tie": TIED, "better": BETTER}  # of the new reply against the logged one


def read_ratings(path: Path | None) -> dict[str, float]:
    """Return the score of each rated pair. A later line replaces an earlier one."""
    if path is None or not path.exists():
        return {}
    header, *lines = list(map(parse_object, path.read_bytes().splitlines())) or [HEADER]
    if header != HEADER:
        raise RouterlabError(
            f"{path} is not a file of ratings in a format that this routerlab knows. Upgrade "
            "routerlab, or move the file away."
        )
    words = {str(line.get("pair")): str(line.get("rating")) for line in lines}
    return {pair: SCORES[word] for pair, word in words.items() if word in SCORES}


def add_rating(path: Path, pair: str, score: float | None) -> None:
    """Write one rating to the file at once. None takes an earlier one back."""
    word = next((word for word in SCORES if SCORES[word] == score), None)
    content = path.read_bytes() if path.exists() else b""
    opening = "" if content.endswith(b"\n") else "\n" if content else json.dumps(HEADER) + "\n"
    with path.open("a") as file:
        file.write(opening + json.dumps({"pair": pair, "rating": word}) + "\n")
