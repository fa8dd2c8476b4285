"""The records of stored uploads."""

from dataclasses import replace

from sqlalchemy import Connection

from earmark.errors import UnknownUploadError
from earmark.ingest.items import absolute, is_url, printable
from earmark.records import Record
from earmark.serving.index import UPLOAD, Index, vector_ids
from earmark.serving.tagging import nothing_heard
from earmark.serving.topics import TopicLookup
from earmark.store import contents, models, outputs, scores, uploads
from earmark.store.files import Files
from earmark.store.uploads import Upload


def as_source(name: str) -> str:
    return printable(name if is_url(name) else absolute(name))


def find(db: Connection, name: str) -> list[Upload]:
    """The upload with that id or, failing that, those with that source."""
    found = list(uploads.by_ids(db, [printable(name)]).values())
    if found := found or uploads.by_source(db, as_source(name)):
        return found
    raise UnknownUploadError(f'No upload has the id or source "{printable(name)}". `earmark export` lists them all.')


class Archive:
    """Tags are as they were stored. Topics are voted on now, so they follow the topics and labels of today."""

    def __init__(self, db: Connection, files: Files, with_neighbours: bool = False) -> None:
        self._db = db
        self._files = files
        self._recogniser = models.in_role(db, "recogniser")
        self._encoder_id = encoder.id if (encoder := models.in_role(db, "encoder")) else ""
        self._index = Index.open(db, files, self._encoder_id, UPLOAD)
        self._topics = TopicLookup(db, files, self._encoder_id, with_neighbours)

    def records(self, batch: list[Upload]) -> list[Record]:
        stored = contents.by_ids(self._db, {upload.content_id for upload in batch if upload.content_id})
        heard = scores.load(self._db, self._files, stored)
        indexed = outputs.contents_of(self._db, self._encoder_id, among=stored)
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
            if content.id in indexed:
                record = replace(
                    record, topics=self._topics.vote(self._index.fetch(vector_ids(content.id))[0], content.id)
                )
            records.append(record)
        return records
