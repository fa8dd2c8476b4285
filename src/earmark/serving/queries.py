"""Searches a home for some audio, or for one of its uploads."""

from sqlalchemy import Connection

from earmark.errors import EarmarkError, UsageError
from earmark.ingest.items import Item
from earmark.records import Hit
from earmark.serving.archive import find
from earmark.serving.index import SOUND, Index
from earmark.serving.listening import listen
from earmark.serving.search import similar_uploads
from earmark.serving.tagging import live_encoder
from earmark.serving.vectors import windows_of
from earmark.store import contents, outputs
from earmark.store.home import Home

MAX_RESULTS = 10_000


def search_by_item(home: Home, item: Item, k: int) -> list[Hit]:
    _check(k)

    def search(db: Connection) -> list[Hit]:
        encoder = live_encoder(db)
        listened = listen(home.files, encoder, home.settings, item)
        if error := listened.record.error:
            raise EarmarkError(error.message)
        if listened.record.status != "ok":
            raise EarmarkError(f"{listened.record.source} has no sound to search for ({listened.record.status}).")
        return similar_uploads(db, home.files, encoder.id, listened.windows, k)

    return home.query(search)


def search_by_id(home: Home, upload_id: str, k: int) -> list[Hit]:
    """The upload itself is left out."""
    _check(k)

    def search(db: Connection) -> list[Hit]:
        encoder = live_encoder(db)
        upload, *others = find(db, upload_id)
        if others:
            raise UsageError(f"{upload_id} is the source of several uploads. Give one's id, such as {upload.id}.")
        if upload.content_id is None:
            raise EarmarkError(f'The upload "{upload.id}" failed: {upload.error and upload.error.message}')
        content = contents.by_ids(db, [upload.content_id])[upload.content_id]
        if content.status != "ok":
            raise EarmarkError(f'The upload "{upload.id}" has no sound to search for ({content.status}).')
        if not outputs.contents_of(db, encoder.id, among=[content.id]):
            raise EarmarkError(f'The upload "{upload.id}" is not indexed yet. Run `earmark index`.')
        windows = windows_of(Index.open(db, home.files, encoder.id, SOUND), content)
        return similar_uploads(db, home.files, encoder.id, windows, k, leave_out=upload.id)

    return home.query(search)


def _check(k: int) -> None:
    if not isinstance(k, int) or not 1 <= k <= MAX_RESULTS:
        raise UsageError(f"A search gives 1 to {MAX_RESULTS:,} results; got {k!r}.")
