"""What is known of topics as a whole."""

from dataclasses import dataclass
from typing import Literal

TopicKind = Literal["given", "adopted", "discovered", "label"]


@dataclass(frozen=True)
class TopicSummary:
    topic: str
    size: int  # the uploads in its cluster, or those that were given it
    examples: list[str]
    kind: TopicKind
    id: int | None  # of its cluster


@dataclass(frozen=True)
class TopicTrend:
    """A cluster that a run found, or to which it added more than its usual share."""

    id: int
    topic: str
    size: int  # uploads
    added: int  # new recordings
    is_new: bool


@dataclass(frozen=True)
class MapPoint:
    """An upload, near those that are like it. `x` and `y` run from 0 to 1."""

    id: str
    source: str
    x: float
    y: float
    topic: str | None  # given or voted
    cluster: str | None
    start_s: float  # a few seconds of it to play
    end_s: float
