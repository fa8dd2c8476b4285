"""The verbs for topics."""

from __future__ import annotations

from collections.abc import Iterable

from earmark.api.base import Base, as_ids
from earmark.records.topics import TopicSummary


class Topics(Base):
    """A discovered topic is named by its id or its name."""

    def topics(self) -> list[TopicSummary]:
        """Largest first."""
        from earmark.serving.topics.overview import summaries

        return self._home.query(summaries)

    def discover_topics(self, count: int | None = None) -> list[TopicSummary]:
        """Clusters the archive, into so many topics if a count is given. Later runs place new uploads in them."""
        from earmark.jobs.discovery import discover

        with self._job("topics discover") as job:
            discover(job, count)
        return [each for each in self.topics() if each.id]

    def rename_topic(self, topic: str | int, name: str) -> TopicSummary:
        from earmark.jobs.topics import edit, renaming

        return edit(self._home, self._progress, renaming(str(topic), name))

    def merge_topics(self, *topics: str | int | Iterable[str | int], into: str | int) -> TopicSummary:
        from earmark.jobs.topics import edit, merging

        return edit(self._home, self._progress, merging(as_ids(topics), str(into)))

    def adopt_topic(self, topic: str | int, name: str | None = None) -> TopicSummary:
        """Its typical uploads then vote as if they had been given the topic."""
        from earmark.jobs.topics import adopting, edit

        return edit(self._home, self._progress, adopting(str(topic), name))

    def release_topic(self, topic: str | int) -> TopicSummary:
        """Ends its adoption, and lets the next discovery cluster its uploads again."""
        from earmark.jobs.topics import edit, releasing

        return edit(self._home, self._progress, releasing(str(topic)))
