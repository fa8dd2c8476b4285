"""Applies the rules and the block list to uploads, and commits what they flag."""

from collections import defaultdict
from functools import partial

from sqlalchemy import Connection

from earmark.records.moderation import QueueItem
from earmark.serving.moderation import blocking
from earmark.serving.moderation.blocking import Copy
from earmark.serving.moderation.opening import admit
from earmark.serving.moderation.rules import Rules
from earmark.serving.moderation.subjects import SubjectRules
from earmark.store import contents, labels, outputs, queue, scores, unscreened, uploads
from earmark.store.contents import Content
from earmark.store.database import in_batches
from earmark.store.home import Home
from earmark.store.models import FINGERPRINT
from earmark.store.queue import Flag
from earmark.store.schema import now
from earmark.store.scores import Heard

PAGE = 1000  # uploads

Batch = list[tuple[str, Content]]


def screen(home: Home, upload_ids: list[str]) -> int:
    """Of those that are unscreened. Gives the number of new items. Caps are applied last, so the best get through."""
    flagged, started = 0, now()
    for page in in_batches(upload_ids, PAGE):
        batch, flags, copies = home.query(partial(_examine, home, page))
        with home.writing() as db:
            current = uploads.by_ids(db, page)
            ids = {key for key, content in batch if key in current and current[key].content_id == content.id}
            flags = [flag for flag in flags if flag.upload_id in ids]
            queue.follow_rules(db, list(ids), flags)
            flagged += queue.add(db, flags + blocking.flags(db, home, copies))
            unscreened.remove(db, ids)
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


def _examine(home: Home, upload_ids: list[str], db: Connection) -> tuple[Batch, list[Flag], list[Copy]]:
    """An upload that a server has yet to fingerprint is left for it."""
    is_new = unscreened.among(db, upload_ids)
    found = uploads.by_ids(db, is_new)
    stored = contents.by_ids(db, {upload.content_id for upload in found.values() if upload.content_id})
    printed = outputs.contents_of(db, FINGERPRINT, among=stored)
    batch = [(upload.id, stored[upload.content_id]) for upload in found.values() if upload.content_id]
    batch = [(key, content) for key, content in batch if content.id in printed or not content.audio_file]
    flags = rule_flags(db, home, batch, scores.load(db, home.files, stored)) if home.settings.rules else []
    new = [(key, content) for key, content in batch if is_new[key] and content.id in printed]
    return batch, flags, blocking.copies_among(db, home.files, new)
