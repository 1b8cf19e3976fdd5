"""What all the requests of one process share, from its start to its end."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from routerlab.records import store
from routerlab.records.recorder import Recorder
from routerlab.serve.conversations.responses import KeptResponses
from routerlab.serve.conversations.store import SharedStateStore, StateStore
from routerlab.serve.http.intake import Intake
from routerlab.serve.revisions import Revisions
from routerlab.serve.telemetry import recording
from routerlab.serve.telemetry.exchange import Exchange
from routerlab.serve.telemetry.metrics import HEALTH_COUNTERS, Metrics
from routerlab.serve.upstream.relay import Relay
from routerlab.wire.values import Json

RECORDS_DROPPED = "records_dropped"


class Services:
    """The long-lived parts of an endpoint.

    Args:
        body_memory: The bytes that the bodies of all requests may take at once.
    """

    relay: Relay  # exists only while running, as it belongs to an event loop

    def __init__(self, revisions: Revisions, body_memory: int) -> None:
        self.revisions = revisions
        self.intake = Intake(body_memory)
        address = revisions.current.config.state_address()
        self.states = SharedStateStore(address) if address else StateStore()
        self.responses = KeptResponses()
        self.metrics = Metrics()
        self.recorder: Recorder | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Open connections and the records, watch the config, and close it all afterwards."""
        config = self.revisions.current.config
        self.relay = Relay()
        if config.records:
            path = (config.records.path or store.default_path()).expanduser().absolute()
            self.recorder = Recorder(path, lambda: self.metrics.count_event(RECORDS_DROPPED))
        watching = asyncio.create_task(self._follow_revisions())
        try:
            yield
        finally:
            watching.cancel()
            self.intake.close()
            self.revisions.current.decider.close()
            if self.recorder:
                self.recorder.close()
            await self.relay.close()
            await self.states.close()

    def health(self) -> Json:
        """Return the body of /router/health."""
        revision, events = self.revisions.current, self.metrics.event_counts()
        routes = revision.config.routes
        records = self.recorder.health() if self.recorder else {"state": "off", "problem": None}
        return {
            "ok": True,  # requests are being answered, if only by the default route
            "routes": {name: route.shown_url for name, route in routes.items()},
            "protocols": {name: each.addresses.describe() for name, each in routes.items()},
            "stats": {name: events.get(name, 0) for name in HEALTH_COUNTERS},
            "decider": revision.decider.health(),
            "revision": self.revisions.health(),
            "records": records | {"dropped": events.get(RECORDS_DROPPED, 0)},
            "conversations": self.states.health(),
            "bodies": self.intake.health(),
        }

    def record(self, exchange: Exchange, client_keys: Mapping[str, str]) -> None:
        """Queue a finished request for the records, if any are kept."""
        if self.recorder:
            row = recording.request_row(exchange, client_keys)
            self.recorder.add([row, *recording.attempt_rows(exchange)], row.prompt)

    async def _follow_revisions(self) -> None:
        async for revision in self.revisions.follow():
            if self.recorder and (records := revision.config.records):
                row = recording.revision_row(revision, self.revisions.file)
                self.recorder.begin(row, records.retention_days)
