"""A trained router as the decider."""

import os

from routerlab.config.schema import Config
from routerlab.errors import RouterlabError
from routerlab.routers.base import Router, fitted_state
from routerlab.serve.deciders.backend import MAX_REMOTE_CALLS, DeciderBackend, unreported_cost
from routerlab.serve.routing.decision import Advice
from routerlab.serve.routing.request import RoutingRequest
from routerlab.serve.routing.state import Choice


def router_backend(router: Router, config: Config) -> DeciderBackend:
    """Return a backend that routes the user's words as the router did in the notebook."""
    if missing := [model for model in router.models if model not in config.routes]:
        raise RouterlabError(f"The config has no route for {missing}. Add them, or export again.")
    predictor = fitted_state(router).predictor
    url = predictor.kev.url if predictor.kev else None
    cost = unreported_cost(url)

    def advise(words: str, history: RoutingRequest | None, rate: bool) -> Advice:
        decision = router.route(words)
        choice = Choice(decision.model, decision.source, float(decision.confidence))
        unfamiliar = decision.unfamiliar if predictor.detects_unfamiliar else None
        return Advice(choice, unfamiliar=unfamiliar, cost=cost)

    return DeciderBackend(advise, MAX_REMOTE_CALLS if url else os.cpu_count() or 1, url)
