"""Takedowns, and the holds that block them. Neither waits for a running job."""

from sqlalchemy import Connection

from earmark.errors import ConflictError, EarmarkError, UsageError
from earmark.ingest.capture import identify
from earmark.ingest.items import Item, absolute, is_url, printable
from earmark.jobs.due import as_uploads
from earmark.jobs.job import erase_deleted
from earmark.records import Copy, Deletion, Failure, Hold, Takedown
from earmark.serving.archive import as_source, find, named, sound_of
from earmark.serving.matching import Prints
from earmark.serving.moderation import blocking
from earmark.store import blocks, contents, holds, leftovers, models, takedowns, uploads
from earmark.store.contents import Content
from earmark.store.home import Home
from earmark.store.uploads import Upload


def delete(home: Home, names: list[str], all_copies: bool, block: bool = False) -> Deletion:
    """All of them or none. An upload that is already deleted counts as done, so a takedown can be repeated."""
    _require(home, names, "delete")
    with home.reading() as db:
        unseen = [_not_yet_ingested(home, name) for name in names if not _is_known(db, name)]
        to_block = [(x.id, _blockable(db, x)) for name in names for x in _to_block(db, name)] if block else []
    files = leftovers.for_server(home).files if to_block else home.files
    prints = [(upload_id, content, Prints.dense(home.files, content)) for upload_id, content in to_block]
    with home.writing() as db:
        for upload, key in unseen:
            takedowns.add(db, upload, key)
        chosen = {upload.id: upload for name in names for upload in named(db, name)}
        deleted_before = {x for name in names for x in takedowns.surviving_contents(db, _id_or_source(name))}
        copies = _copies(db, list(chosen.values()), deleted_before)
        doomed = list((chosen | copies if all_copies else chosen).values())
        if held := sorted(holds.among(db, (upload.id for upload in doomed))):
            raise ConflictError(
                f"Nothing was deleted, as there is a hold on {', '.join(held)}. `earmark holds release ID` ends one."
            )
        sounds = contents.by_ids(db, {upload.content_id for upload in doomed if upload.content_id})
        trained = [model.id for model in models.trained_with(db, sounds)]
        for upload in doomed:
            takedowns.add(db, upload, sounds[upload.content_id].key if upload.content_id else None)
        uploads.remove(db, doomed)
        left = _copies(db, doomed, deleted_before)
        for upload_id, content, dense in prints:
            blocking.store_prints(db, files, blocks.add(db, upload_id, content, "deleted"), dense)
        unblocked = blocks.forget(db, [x.key for x in sounds.values() if not contents.of_key(db, x.key)])
    if prints:
        blocking.search_for_copies(home)
    survivors = [Copy(upload.id, upload.source) for upload in left.values()]
    barred = [upload.source for upload, _ in unseen]
    blocked = [upload_id for upload_id, _ in to_block]
    return Deletion([x.id for x in doomed], barred, survivors, trained, erase_deleted(home), blocked, unblocked)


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


def _to_block(db: Connection, name: str) -> list[Upload]:
    """One that is gone can be named again only if it was blocked then."""
    gone = takedowns.listed(db, _id_or_source(name))
    if (found := named(db, name)) or any(blocks.listed(db, blocks.of_upload(each.id)) for each in gone):
        return found
    raise ConflictError(f'Nothing was deleted: "{printable(name)}" is not stored, so it has no sound to block.')


def _blockable(db: Connection, upload: Upload) -> Content:
    try:
        return sound_of(db, upload, with_audio=True)
    except ConflictError as error:
        raise ConflictError(f"Nothing was deleted. {error} So it can only be deleted without a block.") from error


def _is_known(db: Connection, name: str) -> bool:
    return bool(named(db, name) or takedowns.listed(db, _id_or_source(name)))


def _not_yet_ingested(home: Home, name: str) -> tuple[Upload, str | None]:
    """A URL or file that a later run would bring in, and the key of a file's content."""
    item = Item.of(name if is_url(name) else absolute(name))
    upload = as_uploads([item])[item.id]
    if item.is_url:
        return upload, None
    [key] = identify(home.settings, [item])
    if isinstance(key, Failure):
        raise EarmarkError(f'No upload has the id or source "{printable(name)}", nor is it a file that can be read.')
    return upload, key


def _copies(db: Connection, chosen: list[Upload], content_ids: set[int]) -> dict[str, Upload]:
    """Other uploads of the same content, and the overlapping crops of any of their sources."""
    sharing = uploads.by_content(db, content_ids | {upload.content_id for upload in chosen if upload.content_id})
    same = [*chosen, *(upload for own in sharing.values() for upload in own)]
    crops = [x for upload in same for x in uploads.by_source(db, upload.source) if x.crop.overlaps(upload.crop)]
    ids = {upload.id for upload in chosen}
    return {upload.id: upload for upload in sorted(same + crops, key=lambda x: x.id) if upload.id not in ids}
