"""Where long work runs: here, or on the executor that `compare` was given."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

from routerlab.progress import progress

Job = TypeVar("Job")
Result = TypeVar("Result")


class Executor(Protocol):
    """A `concurrent.futures` executor, or a Dask client."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Any:
        """Start a call, and return a future with `result` and `cancel`."""


# Not an argument, as it would have to pass through every router's contract to reach the cache.
current_executor: ContextVar[Executor | None] = ContextVar("executor", default=None)


@contextmanager
def running_on(executor: Executor | None) -> Iterator[None]:
    """Make `map_jobs` use this executor, until the block ends."""
    token = current_executor.set(executor)
    try:
        yield
    finally:
        current_executor.reset(token)


def map_jobs(work: Callable[[Job], Result], jobs: Sequence[Job], label: str) -> Iterator[Result]:
    """Yield the result of every job, in order, with a progress bar."""
    if (executor := current_executor.get()) is None:
        yield from progress(map(work, jobs), label, len(jobs))
        return
    futures = [executor.submit(work, job) for job in jobs]
    try:
        yield from progress((future.result() for future in futures), label, len(jobs))
    finally:
        for future in futures:
            future.cancel()
