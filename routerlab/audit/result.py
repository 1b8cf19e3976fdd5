"""What a notebook user holds after serving: the endpoint's records, and whether routing paid."""

import os
from datetime import datetime
from functools import cached_property
from pathlib import Path

import pandas as pd

from routerlab import digests
from routerlab.audit.control import ArmComparison, compare_arms, randomised_conversations
from routerlab.audit.tables import Tables
from routerlab.audit.timeline import Timeline, conversation_requests
from routerlab.audit.totals import Totals, by_route, count_totals
from routerlab.audit.verdict import AuditVerdict, write_verdict
from routerlab.errors import RouterlabError
from routerlab.records.store import default_path

IDS_SHOWN = 5


def load_records(
    path: str | os.PathLike[str] | None = None,
    *more: str | os.PathLike[str],
    since: str | datetime | None = None,
) -> "Audit":
    """Read an endpoint's records as they are now. It may be running.

    Args:
        path: The file that the endpoint names at start; by default, the one in your data directory.
        more: The files of other replicas, to be read as one with it.
        since: Leave out what came earlier. A time without a zone is UTC.

    >>> with study.serve(records="records.sqlite"):
    ...     pass  # send it requests here
    >>> rl.load_records("records.sqlite").verdict
    Nothing to audit. No request has been routed yet.
    """
    paths = [Path(each).expanduser() for each in (path or default_path(), *more)]
    tables = Tables.read(paths)
    if since is None:
        return Audit(tables)
    try:
        start = pd.to_datetime(since, utc=True, format="ISO8601")
    except ValueError:
        raise RouterlabError(f"since is {since!r}. Give a time like '2027-01-31 09:00'.") from None
    return Audit(tables.since(start))


class Audit:
    """The result of `load_records`. In a notebook it displays as a verdict, figures and charts.

    `requests`, `attempts`, `feedback` and `revisions` are the file's tables, as DataFrames.
    """

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.requests, self.attempts = tables.requests.copy(), tables.attempts.copy()
        self.feedback, self.revisions = tables.feedback.copy(), tables.revisions.copy()

    @cached_property
    def totals(self) -> Totals:
        """Traffic, spend, coverage, and `.cost_per_accepted_task`, over all the records."""
        return count_totals(self._tables)

    @cached_property
    def control(self) -> ArmComparison | None:
        """Routed conversations against the control group, once both are large enough."""
        return compare_arms(self._tables)

    @property
    def verdict(self) -> AuditVerdict:
        """Whether routing paid: `.routing_paid`, or in plain words as a string."""
        return write_verdict(
            self.totals, self.control, has_control=len(randomised_conversations(self._tables)) > 0
        )

    @property
    def routes(self) -> pd.DataFrame:
        """Traffic, failures, cost and latency by route."""
        return by_route(self._tables)

    @property
    def conversations(self) -> pd.DataFrame:
        """Each conversation's start, arm, requests, known cost and tasks, by id."""
        return self._tables.conversations.copy()

    @property
    def prompts(self) -> pd.DataFrame:
        """The distinct prompts that can stand alone, as `rl.collect` takes them."""
        asked = self._tables.routed.query("kind == 'input'").dropna(subset="prompt")
        if asked.empty:
            raise RouterlabError(
                "These records hold no prompts. Set `records: {prompts: true}` in the config."
            )
        names = {"prompt": "input", "conversation": "group"}
        return asked[[*names]].rename(columns=names).drop_duplicates("input").reset_index()

    def timeline(self, conversation: str | None = None, *, api_key: str | None = None) -> Timeline:
        """Return one conversation's requests in order.

        Args:
            conversation: Its id, the id of one of its requests, or the session id that its client
                sent. By default, the latest of the longest conversations.
            api_key: The key that the client sent, for a session that its id alone does not find.
        """
        lengths = self._tables.conversations["requests"]
        if conversation is not None:
            name = self._find_conversation(str(conversation), api_key)
        elif len(lengths):
            name = str(lengths[::-1].idxmax())
        else:
            raise RouterlabError("There is no conversation in these records yet.")
        return Timeline(name, conversation_requests(self._tables, name), list(self.routes.index))

    def _find_conversation(self, given: str, api_key: str | None) -> str:
        routed, ids = self._tables.routed, self._tables.conversations.index
        if given in ids:
            return given
        if given in routed.index:
            return str(routed.at[given, "conversation"])
        if api_key is None:
            found = ids[ids.str.startswith(digests.session_prefix(given))]
        else:
            whole_id = digests.conversation_id(digests.account({"x-api-key": api_key}), given)
            found = ids[ids.str.endswith(digests.account_suffix(whole_id))]
        if len(found) == 1:
            return str(found[0])
        if len(found):
            raise RouterlabError(
                f"{len(found):,} conversations have the session id {given!r}. Give the client's "
                f"api_key, or one of their ids: {', '.join(found[:IDS_SHOWN])}."
            )
        raise RouterlabError(
            f"There is no conversation, request or session {given!r}. See `.conversations`. In "
            "older records, a session also needs the api_key that its client sent."
        )

    def __repr__(self) -> str:
        return str(self.verdict)

    def _ipython_display_(self) -> None:
        from IPython.display import display

        from routerlab.audit.display import show_audit

        show_audit(self._tables, self.verdict, self.totals, self.control)
        if self.totals.conversations:
            display(self.timeline())
