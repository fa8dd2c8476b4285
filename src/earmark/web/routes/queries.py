"""Tags, similar uploads and matches. Nothing is stored."""

from functools import partial
from typing import Annotated

from fastapi import File, Query, Response
from pydantic import Field

from earmark.errors import InputError
from earmark.records import Failure, Hit, Match, Record, Status, TopicSummary
from earmark.records.moderation import Token
from earmark.serving.archive import with_id
from earmark.serving.listening import Listened
from earmark.serving.matching import Prints, prints_of_media
from earmark.serving.queries import Search, matches_of_id, matches_of_prints, search_by_id, search_by_sound
from earmark.serving.search import Filter, columns_of
from earmark.serving.tagging import live_encoder
from earmark.serving.topics import summaries
from earmark.store.status import status
from earmark.web.guard import Caller, needs, router
from earmark.web.problems import status_of
from earmark.web.routes.fields import ById, Moment, Name, Posted, Text, Timed
from earmark.web.service import Shared

MOST_RESULTS = 1000

routes = router()


class Wanted(Timed):
    k: int = Field(10, ge=1, le=MOST_RESULTS)
    tag: Name | None = None
    topic: Name | None = None
    since: Moment | None = None
    until: Moment | None = None
    where: list[Text] = Field([], max_length=20, description="Conditions on the list's columns, as in channel=news")

    @property
    def search(self) -> Search:
        return Search(self.k, self.span, Filter(self.tag, self.topic, self.since, self.until, columns_of(self.where)))


class WantedById(Wanted, ById):
    pass


@routes.post("/tag", openapi_extra=needs("reader", hears_file=True))
def tag(service: Shared, posted: Annotated[Posted, File()], response: Response) -> Record:
    """A file that cannot be read gets its `failed` record, with the status 413 or 422."""
    tagger = service.tagger()
    with service.received(posted.file) as (item, media):
        try:
            return tagger.record(service.listen(tagger.encoder, item, media))
        except InputError as error:
            response.status_code = status_of(error)
            failed = Record(item.id, item.source, "failed", error=Failure(error.kind, error.message))
            return tagger.record(Listened(failed))


@routes.post("/search", openapi_extra=needs("reader", hears_file=True))
def search_by_file(service: Shared, posted: Annotated[Posted, File()], wanted: Annotated[Wanted, Query()]) -> list[Hit]:
    """The stored uploads that sound most like the file, or like its part from `start_s` to `end_s`."""
    search, encoder = wanted.search, service.home.query(live_encoder)
    with service.received(posted.file) as (item, media):
        return search_by_sound(service.home, encoder, service.listen(encoder, item, media), search)


@routes.get("/search", openapi_extra=needs("reader"))
def search_by_upload(service: Shared, wanted: Annotated[WantedById, Query()]) -> list[Hit]:
    return search_by_id(service.home, service.home.query(lambda db: with_id(db, wanted.id)).id, wanted.search)


@routes.post("/matches", openapi_extra=needs("reader", hears_file=True))
def matches_of_file(service: Shared, posted: Annotated[Posted, File()]) -> list[Match]:
    """The stored uploads that contain the same recording."""
    home = service.home
    with service.received(posted.file) as (item, media):
        prints = service.work(prints_of_media, home.settings, item, media)
    return home.query(lambda db: matches_of_prints(db, home.files, prints))


@routes.get("/matches", openapi_extra=needs("reader", hears_file=True))
def matches_of_upload(service: Shared, query: Annotated[ById, Query()]) -> list[Match]:
    upload = service.home.query(lambda db: with_id(db, query.id))
    return matches_of_id(service.home, upload.id, partial(service.work, Prints.dense))


@routes.get("/topics", openapi_extra=needs("reader"))
def topics(service: Shared) -> list[TopicSummary]:
    return service.home.query(summaries)


@routes.get("/status", openapi_extra=needs("reader"))
def counts(service: Shared) -> Status:
    return service.home.query(status)


@routes.get("/me", openapi_extra=needs("reader"))
async def me(caller: Caller) -> Token:
    """The name and role of the caller's token."""
    return caller
