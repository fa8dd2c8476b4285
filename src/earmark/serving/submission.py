"""Stores one posted upload, and indexes, tags, transcribes and screens it at once.

It holds no lock, so a job may run beside it. Each step is one that a job would take. If the server dies between them,
the next `run` does the rest.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from earmark.errors import ConflictError
from earmark.ingest.capture import capture_media
from earmark.ingest.items import Item
from earmark.records.stored import Model
from earmark.serving import vectors
from earmark.serving.index import SOUND, Index
from earmark.serving.moderation.screening import screen
from earmark.serving.recogniser import Recogniser
from earmark.store import contents, leftovers, models, outputs, scores, takedowns, transcripts, uploads
from earmark.store.contents import Content
from earmark.store.home import Home
from earmark.store.uploads import Upload
from earmark.times import WHOLE

Work = Callable[..., Any]
"""Calls a function with its arguments, in a process that may crash."""


def submit(home: Home, work: Work, item: Item, media: Path) -> tuple[Upload, bool]:
    """The upload, and whether it is new. Without an id it gets one from its bytes, so posting again is harmless."""
    home = leftovers.for_server(home)
    read: Content = work(capture_media, home.files, home.settings, item, media)
    audio_file = None
    try:
        with home.writing() as db:
            upload, is_new = _stored(db, item, read)
            content = contents.by_ids(db, [upload.content_id or 0])[upload.content_id or 0]
        audio_file = content.audio_file
    finally:
        if read.audio_file and read.audio_file != audio_file:
            home.files.remove(read.audio_file)
    while content.audio_file and not _catch_up(home, work, content):
        pass
    if content.audio_file and home.settings.speech:
        _transcribe(home, work, content)
    screen(home, [upload.id])
    return upload, is_new


def _stored(db: Connection, item: Item, read: Content) -> tuple[Upload, bool]:
    """The source is no path, so nothing ever looks for it on the disk."""
    upload_id = item.id or read.key[:16]
    known = contents.of_key(db, read.key)
    before = uploads.by_ids(db, [upload_id]).get(upload_id)
    if before and not (known and before.content_id == known.id):
        raise ConflictError(f'The id "{upload_id}" has another sound. Delete that upload first, or choose another id.')
    if not before and takedowns.among(db, [read.key]):
        raise ConflictError("This sound was deleted, and is kept out. `earmark takedowns lift` lets it back in.")
    content_id = contents.add(db, read)
    stored = contents.by_ids(db, [content_id])[content_id]
    if read.audio_file and not stored.audio_file and stored.timeline == read.timeline:
        contents.restore(db, content_id, read.audio_file)
    upload = before or Upload(upload_id, f"posted:{read.key[:32]}", WHOLE, content_id=content_id)
    columns = {"topic": item.topic or upload.topic, "group": item.group or upload.group}
    upload = replace(upload, **columns, metadata=upload.metadata | item.metadata)  # type: ignore[arg-type]
    uploads.put(db, [upload])
    return upload, before is None


def _catch_up(home: Home, work: Work, content: Content) -> bool:
    """Takes the next step, and says whether none was left. The live model is looked up anew each time."""
    with home.reading() as db:
        _require_stored(db, content)
        wanted = models.in_role(db, "encoder"), models.in_role(db, "backfilled"), models.by_id(db, models.FINGERPRINT)
        lacking = [model for model in wanted if model and not outputs.contents_of(db, model.id, among=[content.id])]
        recogniser = None if scores.among(db, [content.id]) else models.in_role(db, "recogniser")
    if lacking:
        embedded = work(vectors.embed, home.files, lacking[0], [content])
        _commit(home, content, embedded.files, lambda db: not vectors.commit(db, lacking[0], embedded))
    elif recogniser:
        _score(home, recogniser, content)
    return not (lacking or recogniser)


def _transcribe(home: Home, work: Work, content: Content) -> None:
    """Until a job has put the speech models in the home, this is left to that job."""
    from earmark.serving.speech import hearing

    with home.reading() as db:
        whisper = None if transcripts.among(db, [content.id]) else models.in_role(db, "transcriber")
        sentences = models.in_role(db, "sentences")
    if whisper and sentences:
        written, heard = work(hearing.transcribe, home.files, whisper, home.settings.transcription.language, [content])
        _commit(home, content, [written.file], lambda db: not transcripts.commit(db, whisper.id, written, heard))
        if said := list(home.query(lambda db: transcripts.load(db, home.files, [content.id])).items()):
            embedded = work(hearing.embed, home.files, sentences, said)

            def commit(db: Connection) -> bool:
                return models.in_role(db, "sentences") == sentences and not vectors.commit(db, sentences, embedded)

            _commit(home, content, embedded.files, commit)


def _score(home: Home, model: Model, content: Content) -> None:
    windows = home.query(
        lambda db: vectors.windows_of(Index.open(db, home.files, model.parent_id or "", SOUND), content)
    )
    heard = Recogniser.load(home.files, model).recognise(windows, content.timeline)
    written = scores.write(home.files, {content.id: heard})

    def commit(db: Connection) -> bool:
        live = models.in_role(db, "recogniser")
        if is_wanted := live is not None and live.id == model.id and not scores.among(db, [content.id]):
            scores.commit(db, home.files, model.id, written)
        return is_wanted

    _commit(home, content, [written.file], commit)


def _commit(home: Home, content: Content, names: list[str], commit: Callable[[Connection], bool]) -> None:
    """Files that are not committed go at once, as a deletion would not find them."""
    is_committed = False
    try:
        with home.writing() as db:
            _require_stored(db, content)
            is_wanted = commit(db)
        is_committed = is_wanted
    finally:
        for name in () if is_committed else names:
            home.files.remove(name)


def _require_stored(db: Connection, content: Content) -> None:
    if (stored := contents.of_key(db, content.key)) is None or stored.id != content.id:
        raise ConflictError("The upload was deleted while it was being stored.")
