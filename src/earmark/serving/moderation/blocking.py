"""Queues the copies of blocked recordings: new uploads against the block list, and a new block against the archive."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from earmark.errors import MissingFileError, NotFoundError
from earmark.records.moderation import Block, QueueItem
from earmark.serving.archive import find, sound_of
from earmark.serving.fingerprints import DENSE, STORED
from earmark.serving.index import FINGERPRINTS, WINDOW_BITS, Index, vector_ids, write_segment
from earmark.serving.matching import Prints, alignments, stored_matches
from earmark.serving.moderation.opening import admit
from earmark.store import blocks, contents, labels, leftovers, queue, uploads
from earmark.store.blocks import Blocked
from earmark.store.contents import Content
from earmark.store.database import in_batches
from earmark.store.files import Files
from earmark.store.home import Home
from earmark.store.models import FINGERPRINT
from earmark.store.queue import Flag
from earmark.store.schema import now
from earmark.store.segments import Segment
from earmark.times import Span

MOST_PRINTS = 2**WINDOW_BITS  # of one block: its first 17 hours of sound
# One print can agree by chance, in tonal sounds, and every upload meets every block. This score takes more than one.
LEAST_SCORE = 0.68
BRIEF_S = 3.0  # a blocked sound that is no longer has too few prints for that
CAUSES = {"confirmed": "was confirmed by a reviewer", "deleted": "was deleted and blocked", "added": "is blocked"}


@dataclass(frozen=True)
class Copy:
    upload_id: str
    content: Content
    block: Blocked
    score: float
    span: Span
    offset_s: float  # a time in the blocked recording, less the same moment's in the copy

    @property
    def is_convincing(self) -> bool:
        return self.score >= LEAST_SCORE or self.block.timeline.kept_s <= BRIEF_S


def store_prints(db: Connection, files: Files, block: Blocked, prints: Prints) -> None:
    if not block.file:
        kept = prints.vectors[:MOST_PRINTS]
        segment = write_segment(files, FINGERPRINT, "blocked", [(vector_ids(block.id, len(kept)), kept)])
        blocks.set_file(db, block.id, segment.file)


def add(home: Home, names: list[str]) -> list[Block]:
    """Blocks stored uploads, which stay stored."""
    with home.reading() as db:
        chosen = [(upload.id, sound_of(db, upload, with_audio=True)) for name in names for upload in find(db, name)]
    files = leftovers.for_server(home).files
    for upload_id, content in chosen:
        prints = Prints.dense(files, content)
        with home.writing() as db:
            store_prints(db, files, blocks.add(db, upload_id, content, "added"), prints)
    search_for_copies(home)
    return home.query(
        lambda db: [x for _, content in chosen for x in blocks.listed(db, blocks.of_content(content.key))]
    )


def remove(home: Home, upload_ids: list[str]) -> list[Block]:
    with home.writing() as db:
        found = {upload_id: blocks.listed(db, blocks.of_upload(upload_id)) for upload_id in upload_ids}
        if unknown := [upload_id for upload_id, own in found.items() if not own]:
            raise NotFoundError(f'"{unknown[0]}" is not blocked. `earmark blocks` lists those that are.')
        for upload_id in found:
            blocks.withdraw(db, blocks.of_upload(upload_id))
    return [block for own in found.values() for block in own]


def index_of(files: Files, blocked: Iterable[Blocked]) -> Index:
    """Loaded. Unlike other segments, these cannot be rebuilt."""
    segments, loaded = [], []
    for block in blocked:
        if block.file:
            first = block.id << WINDOW_BITS
            segments.append(Segment(FINGERPRINT, "blocked", block.file, 0, first, first + MOST_PRINTS - 1))
            try:
                loaded.append(Index(files, segments[-1:]).loaded())
            except MissingFileError as error:
                raise MissingFileError(
                    f'{block.file}, the block of "{block.upload_id}", is missing or damaged. '
                    "Restore it from a backup, or end the block with `earmark blocks remove`."
                ) from error
    return Index(files, segments).loaded()


def copies_among(db: Connection, files: Files, batch: list[tuple[str, Content]]) -> list[Copy]:
    """Of fingerprinted uploads."""
    if not batch or not (active := {block.id: block for block in blocks.where(db, blocks.IS_ACTIVE)}):
        return []

    def spans_of(ids: Iterable[int]) -> dict[int, NDArray]:
        return {block_id: DENSE.spans(active[block_id].timeline)[:MOST_PRINTS] for block_id in ids}

    blocked, stored = index_of(files, active.values()), Index.open(db, files, FINGERPRINT, FINGERPRINTS)
    copies = []
    for upload_id, content in batch:
        spans = STORED.spans(content.timeline)
        prints = Prints(stored.fetch(vector_ids(content.id, len(spans))), spans)
        for block_id, each in alignments(blocked, prints, np.arange(len(spans)), spans_of).items():
            copies.append(Copy(upload_id, content, active[block_id], each.score, each.span, each.offset_s))
    return copies


def search_for_copies(home: Home) -> int:
    """For each block that is new. Gives how many uploads were flagged."""
    flagged = 0
    for block in home.query(lambda db: blocks.where(db, blocks.IS_PENDING)):
        # Its prints are committed first, so an upload that comes meanwhile is found by one side or the other.
        try:
            prints, started = _prints_of(home, block), now()
        except MissingFileError:
            if block in home.query(lambda db: blocks.where(db, blocks.IS_PENDING)):
                raise
            continue  # it has just been deleted
        copies = home.query(lambda db: _stored_copies(db, home.files, block, prints)) if prints else []  # noqa: B023
        with home.writing() as db:
            for some in in_batches(copies):
                flagged += queue.add(db, flags(db, home, some))
            blocks.set_searched(db, block.id)
            admit(db, home.settings, started)
    return flagged


def flags(db: Connection, home: Home, copies: list[Copy]) -> list[Flag]:
    """An upload needs one such item at a time, and none once it is known to be bad. Deletions may have come since."""
    if not copies:
        return []
    ids = list({copy.upload_id for copy in copies})
    present = {(upload.id, upload.content_id) for upload in uploads.by_ids(db, ids).values()}
    active = {block.id for block in blocks.where(db, blocks.IS_ACTIVE)}
    listed = labels.on_lists(db, {copy.content.id for copy in copies})
    items = [item for item in queue.of_uploads(db, ids) if item.source]
    settled = {item.upload_id for item in items if _settles(item)}
    cleared = {(item.upload_id, item.matched) for item in items if item.verdict}
    found: dict[str, Flag] = {}
    for copy in sorted(copies, key=lambda copy: -copy.score):
        is_itself = (copy.upload_id, copy.content.key) == (copy.block.upload_id, copy.block.content_key)
        is_known = is_itself or copy.upload_id in settled or (copy.upload_id, copy.block.upload_id) in cleared
        is_current = (copy.upload_id, copy.content.id) in present and copy.block.id in active
        if is_current and not is_known and copy.content.id not in listed and copy.is_convincing:
            found.setdefault(copy.upload_id, _flag(home, copy))
    return list(found.values())


def _settles(item: QueueItem) -> bool:
    is_confirmed = item.verdict is not None and item.verdict.decision == "confirm" and item.kind != "labelling"
    return is_confirmed or (item.kind == "match" and item.state in queue.WAITING)


def _flag(home: Home, copy: Copy) -> Flag:
    kept, block = copy.content.timeline.spans, copy.block
    start_s, end_s = round(max(copy.span.start_s, kept[0].start_s), 3), round(min(copy.span.end_s, kept[-1].end_s), 3)
    there_s = max(0.0, start_s + copy.offset_s)
    reason = f'It has the same recording as "{block.upload_id}" from {there_s:.1f} s on, which {CAUSES[block.cause]}.'
    return Flag(
        upload_id=copy.upload_id,
        content_key=copy.content.key,
        kind="match",
        start_s=start_s,
        end_s=end_s,
        reason=reason,
        rule=block.upload_id,
        score=copy.score,
        severity=home.settings.queue.match_severity,
    )


def _prints_of(home: Home, block: Blocked) -> Prints | None:
    """None if its audio had expired before it was confirmed."""
    if block.file:
        spans = DENSE.spans(block.timeline)[:MOST_PRINTS]
        return Prints(index_of(home.files, [block]).fetch(vector_ids(block.id, len(spans))), spans)
    if not (content := home.query(lambda db: contents.of_key(db, block.content_key))) or not content.audio_file:
        return None
    prints, files = Prints.dense(home.files, content), leftovers.for_server(home).files
    with home.writing() as db:
        for current in blocks.where(db, blocks.of_content(block.content_key)):
            store_prints(db, files, current, prints)
    return prints


def _stored_copies(db: Connection, files: Files, block: Blocked, prints: Prints) -> list[Copy]:
    matches = stored_matches(db, files, prints)
    found = uploads.by_ids(db, (match.id for match in matches))
    stored = contents.by_ids(db, {upload.content_id for upload in found.values() if upload.content_id})
    return [
        Copy(x.id, stored[found[x.id].content_id or 0], block, x.score, Span(x.start_s, x.end_s), -x.offset_s)
        for x in matches
    ]
