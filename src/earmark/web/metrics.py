"""Prometheus metrics. Their labels are routes' patterns, so a caller cannot add series."""

import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from earmark.store import announcements, models, queue
from earmark.web.service import Service


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        names = ["method", "route"]
        self._requests = Counter("earmark_requests", "Answered requests", [*names, "status"], registry=self.registry)
        self._seconds = Histogram("earmark_request_seconds", "Time to answer", names, registry=self.registry)

    def follow(self, service: Service) -> None:
        self.registry.register(_HomeCollector(service))

    def middleware(self, app: ASGIApp) -> ASGIApp:
        async def measured(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] != "http":
                return await app(scope, receive, send)
            started, status = time.perf_counter(), 500

            async def sending(message: Message) -> None:
                nonlocal status
                status = message.get("status", status)
                await send(message)

            try:
                await app(scope, receive, sending)
            finally:
                is_known = scope["method"] in getattr(route := scope.get("route"), "methods", ())
                names = (scope["method"], route.path) if route and is_known else ("other", "other")
                self._requests.labels(*names, status).inc()
                self._seconds.labels(*names).observe(time.perf_counter() - started)

        return measured


class _HomeCollector:
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        with self._service.home.reading() as db:
            counts, waiting, model = queue.counts(db), announcements.count(db), models.in_role(db, "recogniser")
        items = GaugeMetricFamily("earmark_queue_items", "Items for moderation", labels=["state"])
        for state, count in counts.items():
            items.add_metric([state], count)
        yield items
        yield GaugeMetricFamily("earmark_unannounced_items", "Items that the webhook has yet to accept", waiting)
        yield GaugeMetricFamily("earmark_files_in_hand", "Posted files under way", self._service.files_in_hand)
        yield InfoMetricFamily("earmark_model", "The live recogniser", {"id": model.id if model else ""})
