"""The moderation and labelling queues."""

from typing import Annotated

from fastapi import Query, Response
from pydantic import Field

from earmark.records.moderation import Decision, ItemKind, Queue, QueueItem, RuleFigures, State
from earmark.serving.moderation import figures, reviews, sheet
from earmark.store import queue
from earmark.web.guard import Caller, answering, needs, router
from earmark.web.routes.fields import Fields, Name, Text, Timed
from earmark.web.service import Shared

routes = router()


class Which(Fields):
    queue: Queue = "moderation"
    kind: ItemKind | None = None


class Selection(Which):
    state: State = "open"


class Page(Selection):
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=10**9)


class NewVerdict(Timed):
    decision: Decision
    labels: list[Name] = Field([], max_length=100, description="For a relabel: the classes that are heard, or none")
    note: Text = ""


class Appeal(Fields):
    note: Text = ""


@routes.get("/queue", openapi_extra=needs("reader"))
def items(service: Shared, page: Annotated[Page, Query()]) -> list[QueueItem]:
    """Most urgent first; once decided or withdrawn, the latest first."""
    return reviews.listed(service.home, page.queue, page.state, page.kind, page.limit, page.offset)


@routes.get("/queue.csv", openapi_extra=needs("reader"), **answering("text/csv"))
def items_as_csv(service: Shared, chosen: Annotated[Selection, Query()]) -> Response:
    listed = reviews.listed(service.home, chosen.queue, chosen.state, chosen.kind, None)
    return Response(sheet.as_csv(listed), media_type="text/csv")


@routes.post("/leases", openapi_extra=needs("reviewer"))
def lease_next(service: Shared, caller: Caller, which: Annotated[Which, Query()]) -> QueueItem | None:
    """The most urgent item that is free, or null. No one else gets it until the lease runs out."""
    return reviews.lease_next(service.home, caller.name, which.queue, which.kind)


@routes.get("/queue/{item}", openapi_extra=needs("reader"))
def get_item(service: Shared, item: int) -> QueueItem:
    return service.home.query(lambda db: queue.by_id(db, item))


@routes.put("/queue/{item}/lease", openapi_extra=needs("reviewer"))
def lease(service: Shared, caller: Caller, item: int) -> QueueItem:
    """Takes this item, or renews the caller's lease on it."""
    return reviews.lease(service.home, caller.name, item)


@routes.delete("/queue/{item}/lease", openapi_extra=needs("reviewer"))
def release(service: Shared, caller: Caller, item: int) -> QueueItem:
    return reviews.release(service.home, caller.name, item)


@routes.post("/queue/{item}/verdicts", openapi_extra=needs("reviewer"))
def decide(service: Shared, caller: Caller, item: int, verdict: NewVerdict) -> QueueItem:
    """It is about the item's stretch, unless it gives `start_s` and `end_s`."""
    answer = reviews.Answer(verdict.decision, verdict.labels, verdict.span, verdict.note)
    decided = reviews.decide(service.home, caller.name, item, answer)
    service.has_work.set()
    return decided


@routes.post("/queue/{item}/appeals", openapi_extra=needs("reviewer"))
def appeal(service: Shared, caller: Caller, item: int, body: Appeal | None = None) -> QueueItem:
    """Reopens a decided item for another reviewer."""
    return reviews.appeal(service.home, caller.name, item, body.note if body else "")


@routes.get("/rules", openapi_extra=needs("reader"))
def rules(service: Shared) -> list[RuleFigures]:
    """Each rule's items, precision and misses."""
    return service.home.query(lambda db: figures.of_rules(db, service.home.settings))
