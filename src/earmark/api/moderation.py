"""The verbs for the queues and the block list."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from earmark.api.base import Base, PathLike, as_ids
from earmark.records.moderation import (
    Block,
    Decision,
    History,
    Imported,
    ItemKind,
    Queue,
    QueueItem,
    RuleFigures,
    State,
)
from earmark.times import Span


class Moderation(Base):
    def queue(
        self,
        which: Queue = "moderation",
        *,
        state: State = "open",
        kind: ItemKind | None = None,
        count: int | None = None,
    ) -> list[QueueItem]:
        """Most urgent first; once decided or withdrawn, the latest first."""
        from earmark.serving.moderation.reviews import listed

        return listed(self._home, which, state, kind, count)

    def lease(self, reviewer: str, which: Queue = "moderation") -> QueueItem | None:
        """The next item for that reviewer, which no other gets until it is decided or the lease runs out."""
        from earmark.serving.moderation.reviews import lease_next

        self._home.require()
        return lease_next(self._home, reviewer, which)

    def decide(
        self,
        item: int,
        decision: Decision,
        *,
        reviewer: str,
        labels: str | Iterable[str] = (),
        span: tuple[float, float] | None = None,
        note: str = "",
    ) -> QueueItem:
        """Gives a verdict on an item's stretch, or on `span`. A relabel names the `labels` that are heard."""
        from earmark.serving.moderation import blocking, reviews, webhook

        self._home.require()
        names = [labels] if isinstance(labels, str) else list(labels)
        decided = reviews.decide(
            self._home, reviewer, item, reviews.Answer(decision, names, span and Span.of(*span), note)
        )
        blocking.search_for_copies(self._home)
        webhook.deliver(self._home)
        return decided

    def appeal(self, item: int, *, by: str, note: str = "") -> QueueItem:
        """Reopens a decided item for another reviewer."""
        from earmark.serving.moderation import reviews, webhook

        self._home.require()
        reopened = reviews.appeal(self._home, by, item, note)
        webhook.deliver(self._home)
        return reopened

    def history(self, *ids: str) -> list[History]:
        """What flagged each upload and what reviewers said, also after its deletion."""
        from earmark.serving.moderation.reviews import histories

        return self._home.query(lambda db: [each for name in as_ids(ids) for each in histories(db, name)])

    def rules(self) -> list[RuleFigures]:
        from earmark.serving.moderation.figures import of_rules

        return self._home.query(lambda db: of_rules(db, self.settings))

    def export_queue(
        self, target: PathLike, which: Queue = "moderation", *, state: State = "open", label_studio: bool = False
    ) -> int:
        """Writes items as a CSV file or, with `label_studio`, as a folder of tasks. Returns how many."""
        from earmark.serving.moderation import label_studio as tasks
        from earmark.serving.moderation import sheet

        write = tasks.export if label_studio else sheet.export
        return write(self._home, self.queue(which, state=state), Path(target).expanduser().absolute())

    def import_annotations(self, path: PathLike) -> Imported:
        """Takes Label Studio's JSON export as verdicts."""
        from earmark.serving.moderation import blocking, label_studio, webhook

        self._home.require()
        imported = label_studio.import_annotations(self._home, Path(path).expanduser())
        blocking.search_for_copies(self._home)
        webhook.deliver(self._home)
        return imported

    def blocks(self) -> list[Block]:
        from earmark.store.blocks import listed

        return self._home.query(listed)

    def block(self, *ids: str) -> list[Block]:
        """Has the copies of stored uploads queued, now and from now on."""
        from earmark.serving.moderation import blocking, webhook

        added = blocking.add(self._home, as_ids(ids))
        webhook.deliver(self._home)
        return added

    def unblock(self, *ids: str) -> list[Block]:
        from earmark.serving.moderation.blocking import remove

        self._home.require()
        return remove(self._home, as_ids(ids))
