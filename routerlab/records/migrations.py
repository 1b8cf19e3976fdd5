"""The schema of a records file, as the steps that lead from an empty file to today's version.

To add a column, append a step here and a field to its row in `rows.py`. A step that has been
released is never edited, as users' files have already taken it.
"""

import sqlite3
from pathlib import Path

from routerlab.errors import RouterlabError

APPLICATION_ID = int.from_bytes(b"rlab")

# Step N holds the statements that take a file from version N to version N + 1.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        f"PRAGMA application_id = {APPLICATION_ID}",
        "CREATE TABLE revisions (id, time, file, default_route, routes)",
        """CREATE TABLE requests (
            id, time, revision, path, status, outcome, seconds, conversation, control_share,
            control, kind, route, source, rules, category, confidence, complexity, simple,
            competence, unrated, unfamiliar, decision_seconds, decision_cost, strongest,
            strongest_cost, prompt
        )""",
        """CREATE TABLE attempts (
            request, number, route, model, reported_model, status, failure, first_byte_seconds,
            seconds, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens,
            estimated_cost, billed_cost
        )""",
        "CREATE TABLE feedback (time, request, conversation, score, accepted, corrected)",
    ),
)


def read_version(file: sqlite3.Connection, path: Path) -> int:
    """Return a file's version, which is 0 if it is empty. Raise if it cannot be understood."""
    tables, application, version = file.execute(
        "SELECT (SELECT count(*) FROM sqlite_master), * "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not tables:
        return 0
    if application != APPLICATION_ID:
        raise RouterlabError(f"{path} is another program's database. Choose another path.")
    if version > len(MIGRATIONS):
        raise RouterlabError(f"{path} holds records of version {version}. Upgrade routerlab.")
    return int(version)


def is_current(file: sqlite3.Connection, path: Path) -> bool:
    """Tell whether a file has taken every step."""
    return read_version(file, path) == len(MIGRATIONS)


def migrate(file: sqlite3.Connection, path: Path) -> None:
    """Take the steps that a file lacks, within the caller's transaction, so all or none of them."""
    for version in range(read_version(file, path), len(MIGRATIONS)):
        for statement in MIGRATIONS[version]:
            file.execute(statement)
        file.execute(f"PRAGMA user_version = {version + 1}")
