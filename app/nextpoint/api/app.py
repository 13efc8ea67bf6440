"""The FastAPI application."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from pydantic.json_schema import models_json_schema

from nextpoint.api import charts, dashboard, exchange, experiments, health, predictions, problems, readings, trials
from nextpoint.api.middleware import HeadAsGet, Observed, SameSite, UnderPrefix, is_under
from nextpoint.api.predictions.answering import Directly
from nextpoint.errors import Invalid
from nextpoint.service.context import Service
from nextpoint.spec.trials import Observations
from nextpoint.web import pages

ROUTERS = [
    experiments.router,
    trials.router,
    exchange.router,
    readings.router,
    *predictions.ROUTERS,
    charts.router,
    dashboard.router,
    health.router,
]
# The HTTP server answers this itself, before any route sees the request.
MALFORMED_HTTP = {
    "description": "Not valid HTTP, or a URL over 64 KiB",
    "content": {"text/plain": {"schema": {"type": "string"}}},
}
INTRODUCTION = """\
nextpoint chooses the settings to try next, and you run them. Three calls make the loop:

1. **Create an experiment** with its parameters and objectives: `POST /v1/experiments`.
2. **Ask for a trial**: `POST /v1/experiments/{name}/ask`.
3. **Tell its result**: `POST /v1/experiments/{name}/trials/{id}/tell`. Then ask again, or read `/best`.

The routes under *predictions*, *calibrators* and *conformal* are a second tool. Upload a model's predictions, see
whether its confidence can be trusted, repair it, and get sets or intervals with a guarantee.

To send a request, open its route and press **Try it out**. If the server needs a token, give it under **Authorize**.
An error's `detail` names the cause and the way out. Send an `Idempotency-Key` header to make a retry safe.
"""


class Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Adds what no route's signature shows: the error type, a body that may also be a file, and the token."""
        schema = super().openapi()
        hidden = [(problems.Problem, "serialization"), (Observations, "validation")]
        _, found = models_json_schema(hidden, ref_template="#/components/schemas/{model}")  # type: ignore[arg-type]
        schema["components"]["schemas"] = found["$defs"] | schema["components"]["schemas"]
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        for operations in schema["paths"].values():
            for operation in operations.values():
                operation["responses"]["400"] = MALFORMED_HTTP
        schema["security"] = [{"token": []}, {}]
        return schema


def create_app(service: Service) -> FastAPI:
    app = Application(
        title="nextpoint",
        summary="Bayesian optimisation as a service",
        description=INTRODUCTION,
        version=version("nextpoint"),
        lifespan=lambda _: service.running(),
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,
        redoc_url=None,
    )
    app.state.service = service
    problems.install(app)
    for router in ROUTERS:
        app.include_router(router)
    pages.install(app)
    app.add_middleware(Directly)
    if prefix := service.settings.root_path:
        _check_prefix(app, prefix)
        app.add_middleware(UnderPrefix, prefix=prefix)
    app.add_middleware(HeadAsGet)
    app.add_middleware(SameSite, settings=service.settings)
    app.add_middleware(Observed)
    return app


def _check_prefix(app: FastAPI, prefix: str) -> None:
    """Otherwise a path could not show whether the proxy has stripped the prefix from it."""
    for route in iter_route_contexts(app.routes):
        if is_under(route.path or "", prefix):
            raise Invalid(f"NEXTPOINT_ROOT_PATH: the server's own {route.path} starts with {prefix}. Choose another.")
