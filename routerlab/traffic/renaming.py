"""Applying `columns=`, which says what role a user's own field has."""

from collections.abc import Mapping
from functools import lru_cache

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.tables.columns import Columns, find_column, normalise_name
from routerlab.traffic.readers.roles import ROLES, log_role
from routerlab.wire.values import Json

SYNONYMS = {"response": "reply", "prompt": "input", "time": "timestamp"}


class ColumnRenamer:
    """Gives the fields that the user named the usual names of their roles."""

    def __init__(self, columns: Columns) -> None:
        self._columns = {SYNONYMS.get(role, role): name for role, name in columns.items()}
        if unknown := [role for role in self._columns if role not in ROLES]:
            raise RouterlabError(
                f"columns= has the key {unknown[0]!r}. It maps a role to your column, as in "
                f"columns={{'input': 'my column'}}, and the roles are {', '.join(ROLES)}."
            )
        self._missing = {role: name for role, name in self._columns.items() if name is not None}
        self._cached_names = lru_cache(maxsize=64)(self._new_names)

    def rename(self, record: Json) -> Json:
        """Return a record with its fields renamed."""
        if not self._columns:
            return record
        return {new: record[old] for old, new in self._cached_names(tuple(record)).items()}

    def check_all_found(self) -> None:
        """Raise if no record had one of the fields that the user named."""
        for role, name in self._missing.items():
            raise RouterlabError(
                f"columns= gives {name!r} as the {role}, and the log has no such column. Check "
                "its spelling."
            )

    def _new_names(self, names: tuple[str, ...]) -> Mapping[str, str]:
        # A field that only seems to have one of the user's roles becomes a label.
        new = {n: f"{n} (unused)" if log_role(n) in self._columns else n for n in names}
        for role, wanted in self._columns.items():
            if wanted is not None and (name := find_column(str(wanted), names)):
                is_in_ms = role == "latency" and normalise_name(name).endswith("ms")
                new[name] = "latency_ms" if is_in_ms else role
                self._missing.pop(role, None)
        return new
