"""Applies the rules and the block list to uploads, and commits what they flag."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection

from earmark.records.moderation import QueueItem
from earmark.serving.moderation import blocking
from earmark.serving.moderation.blocking import Copy
from earmark.serving.moderation.opening import admit
from earmark.serving.moderation.rules import Rules
from earmark.serving.moderation.subjects import SubjectRules, lacks_lookup
from earmark.store import contents, labels, outputs, queue, scores, unscreened, uploads
from earmark.store.contents import Content
from earmark.store.database import in_batches
from earmark.store.home import Home
from earmark.store.models import FINGERPRINT
from earmark.store.queue import Flag
from earmark.store.schema import now
from earmark.store.scores import Heard
from earmark.store.unscreened import Request

PAGE = 1000  # uploads

Batch = list[tuple[str, Content]]


@dataclass(frozen=True)
class Examined:
    read: dict[str, tuple[int, Request]]  # each upload's content and request, as they were
    flags: list[Flag]
    copies: list[Copy]
    is_final: bool  # every rule could be applied


def screen(home: Home, upload_ids: list[str]) -> int:
    """Of those that are unscreened. Gives the number of new items. Caps are applied last, so the best get through."""
    flagged, started = 0, now()
    for page in in_batches(upload_ids, PAGE):
        examined = home.query(partial(_examine, home, page))
        with home.writing() as db:
            flagged += _commit(db, home, examined)
    with home.writing() as db:
        admit(db, home.settings, started)
    return flagged


def rule_flags(db: Connection, home: Home, batch: Batch, heard: dict[int, Heard]) -> list[Flag]:
    """With the audits. Clips that a list has labelled are training material, and are never flagged."""
    ids = {content.id for _, content in batch}
    rules, stated, listed = Rules(db, home.files, home.settings), labels.load(db, among=ids), labels.on_lists(db, ids)
    reviewed: dict[str, list[QueueItem]] = defaultdict(list)
    for item in queue.of_uploads(db, [upload_id for upload_id, _ in batch]):
        reviewed[item.upload_id] += [item] if item.source and item.verdict and item.kind != "labelling" else []
    flags, subjects = [], SubjectRules(db, home, ids - listed)
    for upload_id, content in batch:
        flags += (own := list(subjects.flags(upload_id, content, reviewed[upload_id])))
        if content.id in heard and content.id not in listed:
            flags += (by_tags := list(rules.flags(upload_id, content, heard[content.id], stated, reviewed[upload_id])))
            own += by_tags
            is_unflagged = not reviewed[upload_id] and all(flag.state == "shadow" for flag in own)
            if is_unflagged and (audit := rules.audit(upload_id, content, heard[content.id])):
                flags.append(audit)
    return flags


def _examine(home: Home, upload_ids: list[str], db: Connection) -> Examined:
    """An upload that a server has yet to fingerprint is left for it."""
    asked = unscreened.among(db, upload_ids)
    found = uploads.by_ids(db, asked)
    stored = contents.by_ids(db, {upload.content_id for upload in found.values() if upload.content_id})
    printed = outputs.contents_of(db, FINGERPRINT, among=stored)
    batch = [(upload.id, stored[upload.content_id]) for upload in found.values() if upload.content_id]
    batch = [(key, content) for key, content in batch if content.id in printed or not content.audio_file]
    flags = rule_flags(db, home, batch, scores.load(db, home.files, stored)) if home.settings.rules else []
    new = [(key, content) for key, content in batch if asked[key].is_new and content.id in printed]
    copies = blocking.copies_among(db, home.files, new)
    return Examined({key: (x.id, asked[key]) for key, x in batch}, flags, copies, not lacks_lookup(db, home))


def _commit(db: Connection, home: Home, examined: Examined) -> int:
    """An upload that has been scored, transcribed, judged or screened meanwhile is left to whoever did that."""
    asked, current = unscreened.among(db, list(examined.read)), uploads.by_ids(db, examined.read)
    ids = {key for key, upload in current.items() if (upload.content_id, asked.get(key)) == examined.read[key]}
    flags = [flag for flag in examined.flags if flag.upload_id in ids]
    if examined.is_final:
        queue.follow_rules(db, list(ids), flags)
        unscreened.remove(db, ids)
    return queue.add(db, flags + blocking.flags(db, home, examined.copies))
