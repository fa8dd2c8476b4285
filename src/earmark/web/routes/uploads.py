"""Stored uploads."""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import File, Path, Query, Response
from pydantic import Field, Json
from sqlalchemy import Connection

from earmark.errors import UsageError
from earmark.jobs.deletion import delete
from earmark.records import Deletion, Record
from earmark.records.moderation import History
from earmark.serving import playback
from earmark.serving.archive import sound_of, with_id
from earmark.serving.moderation import reviews
from earmark.serving.submission import submit
from earmark.times import Span
from earmark.web.guard import answering, needs, router
from earmark.web.routes.fields import ById, Fields, Id, Name, Posted, Text, Timed
from earmark.web.service import Service, Shared

routes = router()

InPath = Annotated[Id, Path()]


@dataclass(frozen=True, kw_only=True)
class StoredRecord(Record):
    start_s: float  # of its crop; with `duration_s`, the part of the original that was heard
    metadata: dict[str, str]


class Submitted(Posted):
    id: Name | None = Field(None, description="By default, from the file's bytes")
    topic: Name | None = None
    group: Name | None = None
    metadata: Json[dict[Name, Text]] | None = Field(None, description="Further columns, as a JSON object of texts")


class Deleting(Fields):
    block: bool = False
    all_copies: bool = False


class Stretch(Timed, ById):
    pass


@routes.post("/uploads", status_code=201, openapi_extra=needs("admin", hears_file=True))
def submit_upload(service: Shared, posted: Annotated[Submitted, File()], response: Response) -> StoredRecord:
    """When this answers, the upload is stored, searchable and screened. Posting it again gives 200."""
    if own := {"id", "topic", "group", "fold"} & set(posted.metadata or ()):
        raise UsageError(f'"{min(own)}" is not a further column, so it cannot be in the metadata.')
    with service.received(posted.file) as (item, media):
        metadata = {"filename": item.source} | (posted.metadata or {})
        item = replace(item, id=(posted.id or "").strip(), topic=posted.topic, group=posted.group, metadata=metadata)
        upload, is_new = submit(service.home, service.work, item, media)
    if posted.topic:
        service.has_labels.set()
    response.status_code = 201 if is_new else 200
    return _stored(service, upload.id)


@routes.get("/uploads/{id:path}", openapi_extra=needs("reader"))
def get_upload(service: Shared, id: InPath) -> StoredRecord:
    return _stored(service, id)


@routes.delete("/uploads/{id:path}", openapi_extra=needs("admin"))
def delete_upload(service: Shared, id: InPath, how: Annotated[Deleting, Query()]) -> Deletion:
    """A takedown, as `earmark delete` is."""
    upload = service.home.query(lambda db: with_id(db, id))
    deletion = delete(service.home, [upload.id], how.all_copies, how.block)
    service.has_work.set()
    return deletion


@routes.get("/audio", openapi_extra=needs("reviewer"), **answering("audio/wav"))
def audio(service: Shared, query: Annotated[Stretch, Query()]) -> Response:
    """Up to two minutes of a stored upload, by default its first. Trimmed silence is put back."""

    def read(db: Connection) -> bytes:
        content = sound_of(db, upload := with_id(db, query.id), with_audio=True)
        start_s = upload.crop.start_s
        span = query.span or Span(start_s, start_s + min(content.duration_s, playback.LONGEST_S))
        if not span.overlap_s(Span(start_s, start_s + content.duration_s)):
            raise UsageError(f'"{upload.id}" runs from {start_s:g} to {start_s + content.duration_s:g} s.')
        return playback.wav(service.home.files, content, span)

    return Response(service.home.query(read), media_type="audio/wav")


@routes.get("/history", openapi_extra=needs("reader"))
def history(service: Shared, query: Annotated[ById, Query()]) -> History:
    """What flagged an upload and what reviewers said, also after its deletion."""
    return service.home.query(lambda db: reviews.history(db, query.id))


def _stored(service: Service, upload_id: str) -> StoredRecord:
    upload, record = service.stored(upload_id)
    return StoredRecord(**vars(record), start_s=upload.crop.start_s, metadata=upload.metadata)
