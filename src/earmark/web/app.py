"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from anyio import to_thread
from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from earmark.store.home import Home
from earmark.web.guard import answering, needs, router
from earmark.web.housekeeping import Housekeeper
from earmark.web.metrics import Metrics
from earmark.web.problems import explain_errors
from earmark.web.routes import curation, queries, queue, topics, uploads
from earmark.web.service import Service

PAGE = Path(__file__).parent / "page"
SPARE_THREADS = 40  # beside those that wait for a worker, so that verdicts never queue behind files
HEADERS = {
    # The waveform library styles its own elements inline.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; media-src blob:; "
    "connect-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def create_app(home: Home) -> FastAPI:
    home.require()
    metrics = Metrics()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        to_thread.current_default_thread_limiter().total_tokens = home.settings.server.max_files + SPARE_THREADS
        with Service(home) as service, Housekeeper(service).running():
            service.warm_up()
            metrics.follow(service)
            app.state.service = service
            yield

    # FastAPI's own documentation pages would load their scripts from elsewhere.
    app = FastAPI(title="Earmark", version=version("earmark"), lifespan=lifespan, docs=None)
    app.router.redirect_slashes = False
    explain_errors(app)
    app.add_middleware(_with_headers)
    app.add_middleware(metrics.middleware)
    monitoring = router(prefix="")

    @monitoring.get("/metrics", openapi_extra=needs("reader"), **answering("text/plain"))
    def prometheus_metrics() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html")

    for routes in (queries.routes, uploads.routes, queue.routes, topics.routes, curation.routes, monitoring):
        app.include_router(routes)
    app.mount("/page", StaticFiles(directory=PAGE))
    return app


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def protected(scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        await app(scope, receive, sending)

    return protected
