"""Topics, and the map of the archive."""

from dataclasses import replace
from typing import Annotated

from fastapi import Path
from pydantic import Field

from earmark.jobs import topics as edits
from earmark.progress import unreported
from earmark.records.topics import MapPoint, TopicSummary
from earmark.serving.topics.overview import mapped, summaries
from earmark.web.guard import needs, router
from earmark.web.routes.fields import Fields, Name
from earmark.web.service import Shared

routes = router()

ClusterId = Annotated[int, Path(ge=1)]


class Renaming(Fields):
    name: Name


class Adopting(Fields):
    name: Name | None = Field(None, description="A new name, or that of a given topic")


class Merging(Fields):
    into: int = Field(ge=1)


@routes.get("/topics", openapi_extra=needs("reader"))
def topics(service: Shared) -> list[TopicSummary]:
    return service.home.query(summaries)


@routes.post("/topics/{id}/rename", openapi_extra=needs("reviewer"))
def rename_topic(service: Shared, id: ClusterId, body: Renaming) -> TopicSummary:
    return edits.edit(service.home, unreported, edits.renaming(str(id), body.name))


@routes.post("/topics/{id}/merge", openapi_extra=needs("reviewer"))
def merge_topic(service: Shared, id: ClusterId, body: Merging) -> TopicSummary:
    """Gives the topic that has taken its uploads."""
    return edits.edit(service.home, unreported, edits.merging([str(id)], str(body.into)))


@routes.post("/topics/{id}/adopt", openapi_extra=needs("reviewer"))
def adopt_topic(service: Shared, id: ClusterId, body: Adopting | None = None) -> TopicSummary:
    return edits.edit(service.home, unreported, edits.adopting(str(id), body.name if body else None))


@routes.post("/topics/{id}/release", openapi_extra=needs("reviewer"))
def release_topic(service: Shared, id: ClusterId) -> TopicSummary:
    return edits.edit(service.home, unreported, edits.releasing(str(id)))


@routes.get("/map", openapi_extra=needs("reader", hears_file=True))
def archive_map(service: Shared) -> list[MapPoint]:
    """A sample of the uploads, placed so that those that are alike lie close."""
    points, vectors = service.home.query(lambda db: mapped(db, service.home))
    return [replace(point, x=x, y=y) for point, (x, y) in zip(points, service.places(vectors).tolist(), strict=True)]
