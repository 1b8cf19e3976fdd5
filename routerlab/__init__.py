"""Find out whether routing between language models pays on your data, then serve the router."""

from importlib import import_module
from typing import TYPE_CHECKING

from routerlab.errors import RouterlabError as RouterlabError

if TYPE_CHECKING:
    from routerlab.audit.result import load_records as load_records
    from routerlab.collecting.collect import collect as collect
    from routerlab.collecting.judge import Judge as Judge
    from routerlab.experiment import Experiment as Experiment
    from routerlab.experiment import load_benchmark as load_benchmark
    from routerlab.experiment import load_example as load_example
    from routerlab.experiment import load_experiment as load_experiment
    from routerlab.export.folder import load_router as load_router
    from routerlab.export.folder import save_router as save_router
    from routerlab.kev import Kev as Kev
    from routerlab.routers.blend import BlendRouter as BlendRouter
    from routerlab.routers.check import check_router as check_router
    from routerlab.routers.forecast import Decision as Decision
    from routerlab.routers.kev.router import KevRouter as KevRouter
    from routerlab.routers.knn import KNNRouter as KNNRouter
    from routerlab.study import Study as Study
    from routerlab.study import compare as compare
    from routerlab.study import load_study as load_study
    from routerlab.traffic.load import load_traffic as load_traffic
    from routerlab.traffic.traffic import Traffic as Traffic

# Each name is imported when first used, so that the endpoint starts without pandas or torch.
_HOMES = {
    "BlendRouter": "routers.blend",
    "Decision": "routers.forecast",
    "Experiment": "experiment",
    "Judge": "collecting.judge",
    "KNNRouter": "routers.knn",
    "Kev": "kev",
    "KevRouter": "routers.kev.router",
    "RouterlabError": "errors",
    "Study": "study",
    "Traffic": "traffic.traffic",
    "check_router": "routers.check",
    "collect": "collecting.collect",
    "compare": "study",
    "load_benchmark": "experiment",
    "load_example": "experiment",
    "load_experiment": "experiment",
    "load_records": "audit.result",
    "load_router": "export.folder",
    "load_study": "study",
    "load_traffic": "traffic.load",
    "save_router": "export.folder",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'routerlab' has no attribute {name!r}")
    try:
        module = import_module(f"routerlab.{_HOMES[name]}")
    except ModuleNotFoundError as error:
        raise RouterlabError(
            f"routerlab.{name} needs {error.name}, which is not installed. Install the full "
            "routerlab (`pip install .` at the top of its repository)."
        ) from error
    return getattr(module, name)


def __dir__() -> list[str]:
    return __all__
