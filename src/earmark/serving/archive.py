"""The records of stored uploads."""

from dataclasses import replace

from sqlalchemy import Connection

from earmark.errors import ConflictError, NotFoundError, UsageError
from earmark.ingest.items import absolute, is_url, printable
from earmark.records import Record
from earmark.serving.tagging import nothing_heard
from earmark.serving.topics.lookup import TopicLookup
from earmark.store import contents, models, scores, transcripts, uploads
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.store.uploads import Upload
from earmark.times import Span, Timeline


def as_source(name: str) -> str:
    return printable(name if is_url(name) else absolute(name))


def named(db: Connection, name: str) -> list[Upload]:
    """The upload with that id or, failing that, those with that source."""
    return list(uploads.by_ids(db, [printable(name)]).values()) or uploads.by_source(db, as_source(name))


def find(db: Connection, name: str) -> list[Upload]:
    if found := named(db, name):
        return found
    raise NotFoundError(f'No upload has the id or source "{printable(name)}". `earmark export` lists them all.')


def find_one(db: Connection, name: str) -> Upload:
    upload, *others = find(db, name)
    if others:
        raise UsageError(f"{name} is the source of several uploads. Give one's id, such as {upload.id}.")
    return upload


def with_id(db: Connection, upload_id: str) -> Upload:
    """For callers who must not learn of the paths on this machine."""
    for upload in uploads.by_ids(db, [upload_id]).values():
        return upload
    raise NotFoundError(f'No upload has the id "{upload_id}".')


def sound_of(db: Connection, upload: Upload, with_audio: bool = False) -> Content:
    if upload.content_id is None:
        raise ConflictError(f'The upload "{upload.id}" failed: {upload.error and upload.error.message}')
    content = contents.by_ids(db, [upload.content_id])[upload.content_id]
    if content.status != "ok":
        raise ConflictError(f'The upload "{upload.id}" has no sound ({content.status}).')
    if with_audio and not content.audio_file:
        raise ConflictError(f'The audio of "{upload.id}" has expired.')
    return content


def require_sound(name: str, timeline: Timeline, span: Span) -> None:
    if not any(span.overlap_s(stretch) for stretch in timeline.spans):
        raise UsageError(f'"{name}" has no sound from {span.start_s:g} to {span.end_s:g} s.')


class Archive:
    """Tags and transcripts are as they were stored. Topics are voted on now, by the live lookup."""

    def __init__(
        self, db: Connection, files: Files, with_neighbours: bool = False, topics: TopicLookup | None = None
    ) -> None:
        """A lookup that the caller has at hand is used if it is the live one."""
        self._db = db
        self._files = files
        self._recogniser = models.in_role(db, "recogniser")
        is_live = topics and topics.is_live(db)
        self._topics = topics if is_live else TopicLookup.live(db, files, with_neighbours)

    def records(self, batch: list[Upload]) -> list[Record]:
        db, files = self._db, self._files
        stored = contents.by_ids(db, {upload.content_id for upload in batch if upload.content_id})
        heard, said = scores.load(db, files, stored), transcripts.load(db, files, stored)
        topics = self._topics.of_stored(db, files, stored, said) if self._topics else {}
        records = []
        for upload in batch:
            if upload.content_id is None:
                records.append(Record(upload.id, upload.source, "failed", error=upload.error))
                continue
            content = stored[upload.content_id]
            record = Record(upload.id, upload.source, content.status, content.duration_s, content.partial)
            if content.id in heard:
                record = replace(record, **vars(heard[content.id]))
            elif content.status != "ok" and self._recogniser:
                record = replace(record, **vars(nothing_heard(self._recogniser)))
            records.append(replace(record, topics=topics.get(content.id, []), transcript=said.get(content.id, [])))
        return records
