"""Which failed calls are worth making again, and after how long."""

import random
import threading

from routerlab.wire.failures import Failure

FIRST_WAIT_S, MAX_WAIT_S = 0.5, 120


def is_worth_retrying(status: int | None, failure: Failure | None) -> bool:
    """Tell whether a failure may pass. `status` is None if no response came."""
    if status == 200:
        return False  # it may have been billed
    return status == 409 or failure in (Failure.RATE_LIMITED, Failure.UNAVAILABLE)


def wait_to_retry(retries_made: int, retry_after: float | None, stopping: threading.Event) -> bool:
    """Wait as the server asked, or else twice as long as last time. Return whether to go on.

    It gives up at once on a wait that is too long, and as soon as `stopping` is set.
    """
    wait = retry_after
    if wait is None:
        wait = FIRST_WAIT_S * 2**retries_made * random.uniform(0.75, 1)
    return wait <= MAX_WAIT_S and not stopping.wait(wait)
