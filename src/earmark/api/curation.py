"""The verbs that change labels and choose models."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime

from earmark.api.base import Base, Paths, as_ids, as_paths
from earmark.records import (
    Report,
    Rescored,
    StoredLabel,
    Version,
)
from earmark.times import Span


class Curation(Base):
    def labels(self) -> list[StoredLabel]:
        """Every label, as it was stated."""
        from earmark.store.label_edits import listed

        with self._home.reading() as db:
            return list(listed(db))

    def set_labels(
        self, *ids: str, labels: str | Iterable[str], span: tuple[float, float] | None = None, add: bool = False
    ) -> Report:
        """Says which classes stored uploads have, overruling lists. With `add`, it says nothing of other classes."""
        from earmark.jobs.labelling import apply, setting

        names = [labels] if isinstance(labels, str) else list(labels)
        edit = setting(as_ids(ids), names, span and Span.of(*span), only=not add)
        return apply(self._home, self._progress, edit)

    def remove_labels(self, *ids: str, lists: Paths = ()) -> Report:
        """Returns stored uploads to the unlabelled pool, and forgets what some lists or folders have stated."""
        from earmark.ingest.sources import origin_of
        from earmark.jobs.labelling import apply, removing

        return apply(self._home, self._progress, removing(as_ids(ids), list(map(origin_of, as_paths(lists)))))

    def rename_label(self, old: str, new: str) -> Report:
        """Renames a class, also in lists that are read later. Onto another class's name, it merges the two."""
        from earmark.jobs.labelling import apply, renaming

        return apply(self._home, self._progress, renaming(old, new))

    def rescore(self, *, since: datetime | None = None, dry_run: bool = False) -> Rescored:
        """Applies the live recogniser and today's rules to stored uploads; with `since`, to those as recent."""
        from earmark.jobs.versions import rescore

        with self._job("rescore") as job:
            return rescore(job, since, dry_run)

    def models(self) -> list[Version]:
        from earmark.store.versions import listed

        with self._home.reading() as db:
            return listed(db)

    def promote(self, model: str) -> Report:
        """Makes a recogniser and its encoder live, whatever the gate said."""
        from earmark.jobs.versions import promote

        with self._job("models promote") as job:
            promote(job, model)
        return job.report

    def roll_back(self, model: str | None = None) -> Report:
        """Goes back to a model, by default the one before, and pins it."""
        from earmark.jobs.versions import roll_back

        with self._job("models rollback") as job:
            roll_back(job, model)
        return job.report

    def release(self) -> None:
        """Lets new models replace the pinned one."""
        from earmark.store.models import assign

        with self._job("models release"), self._home.writing() as db:
            assign(db, "pinned", None)
