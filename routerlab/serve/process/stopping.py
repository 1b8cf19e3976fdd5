"""Making the endpoint stop when it is told to, whatever its clients or its parent do.

uvicorn has no setting or hook for this, so the two classes here extend undocumented ones of its
own. tests/serve/test_stopping.py shows whether they still fit a new release.
"""

import multiprocessing
import signal
import threading

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.supervisors import Multiprocess

CLIENT_GRACE_S = 3


class Connection(HttpToolsProtocol):
    """A client's connection. A stopping server waits for providers, but not long for a client."""

    def shutdown(self) -> None:
        super().shutdown()
        self._check_later()

    def _check_later(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        self.loop.call_later(CLIENT_GRACE_S, self._drop_if_stuck, unsent)

    def _drop_if_stuck(self, unsent_before: int) -> None:
        if self not in self.connections:
            return
        is_uploading = self.cycle is not None and self.cycle.more_body
        is_not_reading = 0 < unsent_before == self.transport.get_write_buffer_size()
        if is_uploading or is_not_reading:
            self.transport.abort()
        else:
            self._check_later()


class Supervisor(Multiprocess):
    """The parent of the workers, which frees the port as soon as it tells them to stop."""

    def terminate_all(self) -> None:
        super().terminate_all()
        # Or the port would go on taking connections, which nobody answers, while streams finish.
        for listener in self.sockets:
            listener.close()


def stop_with_parent() -> None:
    """In a worker, stop as on SIGTERM when the parent process ends, however it does."""
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=watch, name="watching-parent", daemon=True).start()
