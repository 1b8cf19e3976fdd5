"""The error for a model that needs packages which the endpoint's own installation leaves out."""

import contextlib
from collections.abc import Iterator

from routerlab.errors import RouterlabError

FULL_INSTALL_ONLY = {"peft", "scipy", "sentence_transformers", "torch", "transformers"}


@contextlib.contextmanager
def needs_full_install(what: str, *, alternative: str) -> Iterator[None]:
    """Turn a failure to import one of those packages into an error that names the remedy."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in FULL_INSTALL_ONLY:
            raise
        raise RouterlabError(
            f"{what} needs {package}, which is not installed. Install the full routerlab "
            f"(`pip install .` at the top of its repository), or {alternative}."
        ) from error
