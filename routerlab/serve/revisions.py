"""A config with its decider, and the next one when the files change."""

import asyncio
import contextlib
import logging
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, NamedTuple

from routerlab.config.files import load_config
from routerlab.config.schema import Config
from routerlab.digests import digest
from routerlab.errors import RouterlabError
from routerlab.serve.deciders.decider import Decider

log = logging.getLogger(__name__)

POLL_INTERVAL_S = 0.25


class Revision(NamedTuple):
    """A config with its decider. A request keeps the revision that it met on arrival."""

    config: Config
    decider: Decider
    id: str  # in the records


class Revisions:
    """The revision being served, and those that follow it as its file changes."""

    def __init__(self, config: Config, decider: Decider, file: Path | None = None) -> None:
        self.file = file
        # Retention goes by revision, so a copy of a config must not share its original's ids.
        # A router that is served from memory has nothing on disk to tell it from another.
        is_in_memory = bool(config.router) and not file
        self._origin = os.urandom(16).hex() if is_in_memory else str(file and file.absolute())
        self.current = self._revision(config, decider)
        self._problem: str | None = None
        self._watched = [file, config.manifest]

    def health(self) -> dict[str, Any]:
        """Return the `revision` part of /router/health."""
        return {"id": self.current.id, "problem": self._problem}

    async def follow(self) -> AsyncIterator[Revision]:
        """Yield the current revision, and then each new one as it takes over."""
        yield self.current
        seen, tried = None, None
        while self.file:
            await asyncio.sleep(POLL_INTERVAL_S)
            # Files that are still being written get time to settle.
            before, seen = seen, self._file_stamps()
            if seen == before and seen != tried:
                tried = seen
                try:
                    revision = await self._load(self.file)
                except Exception as error:
                    is_own = isinstance(error, RouterlabError)  # others might quote a secret
                    self._problem = str(error) if is_own else f"{type(error).__name__}."
                    log.warning(
                        "The change is refused, and the old config goes on: %s", self._problem
                    )
                    continue
                self._problem = None
                if revision is not self.current:
                    self.current = revision
                    log.info("Now serving revision %s.", revision.id)
                    yield revision

    def _file_stamps(self) -> list[object]:
        """Return values that change whenever a watched file does."""
        stamps: list[object] = []
        for path in filter(None, self._watched):
            with contextlib.suppress(OSError):
                status = path.stat()
                stamps += [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        return stamps

    async def _load(self, file: Path) -> Revision:
        """Return the revision that the files now hold, which may be the current one."""
        old, decider, _ = self.current
        new = await asyncio.to_thread(load_config, file)
        self._watched = [file, new.manifest]
        was_broken = decider.health()["state"] == "broken"
        if new.fingerprint == old.fingerprint and not was_broken:
            return self.current
        _check_change(old, new)
        if was_broken or _decider_settings(new) != _decider_settings(old):
            decider = Decider(new)
            while not decider.loaded.is_set():  # a thread that waited would hold up the exit
                await asyncio.sleep(POLL_INTERVAL_S / 10)
            if decider.health()["state"] == "broken" and not was_broken:
                raise RouterlabError(decider.health()["problem"])
        return self._revision(new, decider)

    def _revision(self, config: Config, decider: Decider) -> Revision:
        return Revision(config, decider, digest(config.fingerprint, self._origin)[:12])


def _check_change(old: Config, new: Config) -> None:
    """Raise if a running endpoint cannot go from one config to the other."""

    def fixed_at_start(config: Config) -> dict[str, object]:
        keys = ("format", "listen_port", "auth_token_env", "state_url")
        records = {"records": config.records and (config.records.path or True)}
        return {key: getattr(config, key) for key in keys} | records

    before, after = fixed_at_start(old), fixed_at_start(new)
    if changed := [key for key, value in after.items() if value != before[key]]:
        raise RouterlabError(f"{changed[0]} cannot change while serving. Undo that, or restart.")
    for name, route in new.routes.items():
        if not route.url and (name not in old.routes or old.routes[name].url):
            raise RouterlabError(
                f"routes.{name} has no URL. Give it one, or set its variable and restart."
            )


def _decider_settings(config: Config) -> object:
    """Return the settings whose change calls for a new decider, which may take minutes to load."""
    keys = {"kev", "kev_url", "kev_timeout_s", "max_state_chars", "default_route"}
    criteria = [(name, route.criteria) for name, route in config.routes.items()]
    return config.model_dump(include=keys), criteria, config.router, config.router_digest
