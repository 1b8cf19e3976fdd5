"""The file in which the user's own ratings of judged replies are kept.

It is JSON Lines: a first line with the format's version, then one line for each rating. It names a
pair of replies by its digest, so it holds no text, and a rating outlives any change of the sample.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from routerlab.errors import RouterlabError
from routerlab.experiment.rows.column_names import BETTER, TIED, WORSE
from routerlab.wire.values import parse_object

HEADER = {"routerlab_ratings": 1}
SCORES = {"worse": WORSE, "tie": TIED, "better": BETTER}  # of the new reply against the logged one
WORDS = {score: word for word, score in SCORES.items()}


def read_ratings(path: Path | None, earlier: Mapping[str, float] = {}) -> dict[str, float]:
    """Return the score of each rated pair, the latest last. A later line replaces an earlier one.

    Args:
        earlier: Ratings from elsewhere, which count as coming before the file's.
    """
    ratings = dict(earlier)
    for number, line in enumerate(_read_lines(path), start=1):
        entry = parse_object(line)
        if entry == HEADER or b"}" not in line:  # the latter was cut short by a crash
            continue
        pair, word = entry.get("pair"), entry.get("rating", "")
        if not isinstance(pair, str) or word not in (None, *SCORES):
            raise RouterlabError(
                f"Line {number} of {path} is not JSON with a 'pair' and a 'rating' of "
                f"{', '.join(SCORES)} or null. Correct the line, or delete it."
            )
        ratings.pop(pair, None)
        if word is not None:
            ratings[pair] = SCORES[word]
    return ratings


def add_rating(path: Path, pair: str, score: float | None) -> None:
    """Write one rating to the file at once. None takes an earlier one back."""
    lines = _read_lines(path)
    opening = "" if lines else json.dumps(HEADER) + "\n"
    if lines and not lines[-1].endswith(b"\n"):
        opening = "\n"
    entry = json.dumps({"pair": pair, "rating": None if score is None else WORDS[score]})
    try:
        # One appending write needs no lock. Two that race can at worst repeat the header.
        with path.open("ab") as file:
            file.write(f"{opening}{entry}\n".encode())
    except OSError as error:
        raise RouterlabError(
            f"The rating cannot be saved in {path}: {error.strerror}. Make that place writable."
        ) from error


def _read_lines(path: Path | None) -> list[bytes]:
    """Return the file's lines, or none if it is not there yet. Raise if it is of another kind."""
    try:
        lines = path.read_bytes().splitlines(keepends=True) if path else []
    except FileNotFoundError:
        return []
    except OSError as error:
        raise RouterlabError(
            f"The ratings in {path} cannot be read: {error.strerror}. Make the file readable, or "
            "move it away."
        ) from error
    if lines and parse_object(lines[0]) != HEADER:
        raise RouterlabError(
            f"{path} is not a file of ratings in a format that this routerlab knows. Upgrade "
            "routerlab, or move the file away."
        )
    return lines
