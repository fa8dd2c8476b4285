"""Tags, similar uploads and matches. Nothing is stored."""

from functools import partial
from typing import Annotated

from fastapi import File, Query, Response
from pydantic import Field

from earmark.errors import InputError, UsageError
from earmark.records import Failure, Hit, Match, Record, Status, TextHit
from earmark.records.moderation import Token
from earmark.serving.archive import with_id
from earmark.serving.listening import Ears, Listened
from earmark.serving.matching import Prints, prints_of_media
from earmark.serving.queries import (
    Search,
    matches_of_id,
    matches_of_prints,
    search_by_id,
    search_by_sound,
    search_by_text,
)
from earmark.serving.search import Filter, columns_of
from earmark.serving.speech.text_search import Query as Words
from earmark.serving.tagging import live_encoder
from earmark.store.status import status
from earmark.web.guard import Caller, needs, router
from earmark.web.problems import status_of
from earmark.web.routes.fields import ById, Id, Moment, Name, Posted, Text, Timed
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


class WantedByIdOrText(Wanted):
    id: Id | None = None
    text: Text | None = None


@routes.post("/tag", openapi_extra=needs("reader", hears_file=True))
def tag(service: Shared, posted: Annotated[Posted, File()], response: Response) -> Record:
    """A file that cannot be read gets its `failed` record, with the status 413 or 422."""
    tagger = service.tagger()
    with service.received(posted.file) as (item, media):
        try:
            return tagger.record(service.listen(tagger.ears, item, media))
        except InputError as error:
            response.status_code = status_of(error)
            failed = Record(item.id, item.source, "failed", error=Failure(error.kind, error.message))
            return tagger.record(Listened(failed))


@routes.post("/search", openapi_extra=needs("reader", hears_file=True))
def search_by_file(service: Shared, posted: Annotated[Posted, File()], wanted: Annotated[Wanted, Query()]) -> list[Hit]:
    """The stored uploads that sound most like the file, or like its part from `start_s` to `end_s`."""
    search, encoder = wanted.search, service.home.query(live_encoder)
    with service.received(posted.file) as (item, media):
        return search_by_sound(service.home, encoder, service.listen(Ears(encoder), item, media), search)


@routes.get("/search", openapi_extra=needs("reader"))
def search_by_upload_or_text(service: Shared, wanted: Annotated[WantedByIdOrText, Query()]) -> list[TextHit | Hit]:
    """The stored uploads that sound most like that of the `id`, or in which the `text` is said or is a tag."""
    if (wanted.id is None) == (wanted.text is None):
        raise UsageError("Give either an id or a text.")
    if wanted.text is not None:
        return list(search_by_text(service.home, wanted.text, wanted.search, partial(service.work, Words.understood)))
    upload = service.home.query(lambda db: with_id(db, wanted.id or ""))
    return list(search_by_id(service.home, upload.id, wanted.search))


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


@routes.get("/status", openapi_extra=needs("reader"))
def counts(service: Shared) -> Status:
    return service.home.query(status)


@routes.get("/me", openapi_extra=needs("reader"))
async def me(caller: Caller) -> Token:
    """The name and role of the caller's token."""
    return caller
