"""Takedowns, and the holds that block them. Neither waits for a running job."""

from sqlalchemy import Connection

from earmark.errors import EarmarkError, UnknownUploadError, UsageError
from earmark.ingest.capture import identify
from earmark.ingest.items import Item, absolute, is_url, printable
from earmark.jobs.due import as_upload
from earmark.jobs.job import erase_deleted
from earmark.records import Copy, Deletion, Failure, Hold, Takedown
from earmark.serving.archive import as_source, find
from earmark.store import contents, holds, models, takedowns, uploads
from earmark.store.home import Home
from earmark.store.uploads import Upload


def delete(home: Home, names: list[str], all_copies: bool) -> Deletion:
    """All of them or none. An upload that is already deleted counts as done, so a takedown can be repeated."""
    _require(home, names, "delete")
    with home.reading() as db:
        unseen = [_not_yet_ingested(home, name) for name in names if not _is_known(db, name)]
    with home.writing() as db:
        for upload, key in unseen:
            takedowns.add(db, upload, key)
        named = {upload.id: upload for name in names for upload in _stored(db, name)}
        deleted_before = {x for name in names for x in takedowns.surviving_contents(db, _id_or_source(name))}
        copies = _copies(db, list(named.values()), deleted_before)
        doomed = list((named | copies if all_copies else named).values())
        if held := sorted(holds.among(db, (upload.id for upload in doomed))):
            raise EarmarkError(
                f"Nothing was deleted, as there is a hold on {', '.join(held)}. `earmark holds release ID` ends one."
            )
        sounds = contents.by_ids(db, {upload.content_id for upload in doomed if upload.content_id})
        trained = [model.id for model in models.trained_with(db, sounds)]
        for upload in doomed:
            takedowns.add(db, upload, sounds[upload.content_id].key if upload.content_id else None)
        uploads.remove(db, doomed)
        left = _copies(db, doomed, deleted_before)
    survivors = [Copy(upload.id, upload.source) for upload in left.values()]
    barred = [upload.source for upload, _ in unseen]
    return Deletion([upload.id for upload in doomed], barred, survivors, trained, erase_deleted(home))


def lift(home: Home, names: list[str]) -> list[Takedown]:
    _require(home, names, "lift the takedown of")
    with home.writing() as db:
        found = {name: takedowns.listed(db, _id_or_source(name)) for name in names}
        if unknown := [name for name, own in found.items() if not own]:
            raise EarmarkError(f'"{unknown[0]}" was not deleted. `earmark takedowns` lists those that were.')
        return [lifted for own in found.values() for each in own for lifted in takedowns.lift(db, each.id)]


def hold(home: Home, names: list[str], reason: str) -> list[Hold]:
    _require(home, names, "hold")
    with home.writing() as db:
        ids = {upload.id for name in names for upload in find(db, name)}
        holds.place(db, ids, reason)
        return [each for each in holds.listed(db) if each.id in ids]


def release(home: Home, names: list[str]) -> list[Hold]:
    _require(home, names, "release")
    with home.writing() as db:
        ids = {upload.id for name in names for upload in find(db, name)}
        released = [each for each in holds.listed(db) if each.id in ids]
        holds.release(db, ids)
        return released


def _require(home: Home, names: list[str], verb: str) -> None:
    if not names:
        raise UsageError(f"Name the uploads to {verb}, by id or by source.")
    home.require()


def _id_or_source(name: str) -> list[str]:
    return [printable(name), as_source(name)]


def _stored(db: Connection, name: str) -> list[Upload]:
    try:
        return find(db, name)
    except UnknownUploadError:
        return []


def _is_known(db: Connection, name: str) -> bool:
    return bool(_stored(db, name) or takedowns.listed(db, _id_or_source(name)))


def _not_yet_ingested(home: Home, name: str) -> tuple[Upload, str | None]:
    """A URL or file that a later run would bring in, and the key of a file's content."""
    item = Item.of(name if is_url(name) else absolute(name))
    if item.is_url:
        return as_upload(item), None
    upload, [key] = as_upload(item), identify(home.settings, [item])
    if isinstance(key, Failure):
        raise EarmarkError(f'No upload has the id or source "{printable(name)}", nor is it a file that can be read.')
    return upload, key


def _copies(db: Connection, named: list[Upload], content_ids: set[int]) -> dict[str, Upload]:
    """Other uploads of the same content, and the overlapping crops of any of their sources."""
    sharing = uploads.by_content(db, content_ids | {upload.content_id for upload in named if upload.content_id})
    same = [*named, *(upload for own in sharing.values() for upload in own)]
    crops = [x for upload in same for x in uploads.by_source(db, upload.source) if x.crop.overlaps(upload.crop)]
    ids = {upload.id for upload in named}
    return {upload.id: upload for upload in sorted(same + crops, key=lambda x: x.id) if upload.id not in ids}
