"""What Earmark returns. `dataclasses.asdict` of a record is its line under `--json`."""

from dataclasses import dataclass, field
from typing import Literal

from earmark.records.topics import TopicTrend

Outcome = Literal["ok", "silent", "no_audio", "failed"]
RunOutcome = Literal["running", "done", "failed", "killed"]


@dataclass(frozen=True)
class Failure:
    kind: str
    message: str


@dataclass(frozen=True)
class Tag:
    label: str
    score: float


@dataclass(frozen=True)
class Event:
    label: str
    start_s: float
    end_s: float
    score: float


@dataclass(frozen=True)
class Neighbour:
    """A stored upload that voted for a topic."""

    id: str
    source: str
    similarity: float


@dataclass(frozen=True)
class Stretch:
    start_s: float
    end_s: float
    score: float


@dataclass(frozen=True)
class Topic:
    topic: str
    score: float
    stretches: list[Stretch]  # where the upload is about it


@dataclass(frozen=True)
class VotedTopic(Topic):
    """A topic with its voters, given where they were asked for."""

    neighbours: list[Neighbour]


@dataclass(frozen=True)
class Utterance:
    """A sentence or so of a transcript."""

    start_s: float
    end_s: float
    text: str
    language: str


@dataclass(frozen=True)
class Record:
    """What is heard in one upload. Times are seconds in the original."""

    id: str
    source: str
    status: Outcome
    duration_s: float = 0.0
    partial: bool = False
    model: str | None = None
    scores: dict[str, float] = field(default_factory=dict)
    tags: list[Tag] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    topics: list[Topic] = field(default_factory=list)
    error: Failure | None = None
    transcript: list[Utterance] = field(default_factory=list)


@dataclass(frozen=True)
class Hit:
    """A similar upload, and its most similar stretch."""

    id: str
    source: str
    score: float
    start_s: float
    end_s: float


@dataclass(frozen=True)
class TextHit(Hit):
    """An upload in which some words are said, or that has them as a tag."""

    said: str | None  # in that stretch
    tags: list[str]  # those that the words name


@dataclass(frozen=True)
class Match:
    """A stored upload that contains the same recording."""

    id: str
    source: str
    score: float
    offset_s: float  # where the query starts in the upload; negative if it starts earlier
    start_s: float  # the stretch of the upload that was found to be the same
    end_s: float


@dataclass(frozen=True)
class FailedUpload:
    id: str
    source: str
    error: Failure


@dataclass(frozen=True)
class Status:
    """Counts of uploads, and the live model."""

    uploads: dict[str, int]
    labeled: int
    pseudo_labeled: int
    indexed: int
    model: str | None
    encoder: str | None
    classes: list[str]
    failures: dict[str, int]
    latest_failures: list[FailedUpload]
    stale: int  # tagged by a recogniser that is no longer live
    pinned: bool
    held: int
    expired: int  # their stored audio is gone
    unsearchable: int  # it was gone before the live encoder heard it
    queue: dict[str, int]  # items for moderation, by state
    unannounced: int  # items that the webhook has yet to accept
    transcribed: int  # in which words were heard


@dataclass(frozen=True)
class Copy:
    id: str
    source: str


@dataclass(frozen=True)
class Deletion:
    deleted: list[str]
    kept_out: list[str]  # files and URLs that had not been ingested
    copies: list[Copy]  # other uploads that keep the same sound in the home: copies, and overlapping crops
    models: list[str]  # trained on it
    erased: bool  # False while a running job has yet to take it off the disk
    blocked: list[str]  # those of which a fingerprint is kept
    unblocked: list[str]  # those that were on the block list, and have left it with their sound


@dataclass(frozen=True)
class Takedown:
    id: str
    source: str
    deleted_at: str


@dataclass(frozen=True)
class Hold:
    id: str
    source: str
    reason: str
    held_at: str


@dataclass(frozen=True)
class StoredLabel:
    """One label of one upload, as it was stated. No times mean the whole upload."""

    id: str
    source: str
    label: str
    present: bool
    start_s: float | None
    end_s: float | None
    origin: str


@dataclass(frozen=True)
class Rescored:
    """Counts of recordings."""

    model: str | None  # None where only the rules for topics and phrases were applied
    rescored: int
    changed: int  # those whose tags differ
    gained: dict[str, int]
    lost: dict[str, int]
    flagged: int  # new items for the moderation queue, in whatever state
    dry_run: bool
    notes: list[str]


@dataclass(frozen=True)
class ClassFigures:
    """On labelled recordings that neither the encoder nor the SVM was fitted to."""

    threshold: float
    recordings: int
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class Version:
    """A recogniser with its encoder, and the last thing that was decided about it."""

    id: str
    encoder: str
    created_at: str
    live: bool
    pinned: bool
    action: str
    reason: str
    classes: dict[str, ClassFigures]
    comparison: list[dict[str, str | int]]


@dataclass(frozen=True)
class TagRate:
    """Of the recordings that a run tagged for the first time."""

    tagged: int
    rate: float
    usual: float | None  # in earlier runs
    is_unusual: bool


@dataclass
class Report:
    """What one job did."""

    ingested: dict[str, int] = field(default_factory=dict)  # new or changed uploads, by status
    unchanged: int = 0
    failed_again: int = 0  # inputs that had failed before, and were tried again
    taken_down: int = 0  # inputs that were left out, as they had been deleted
    failures: dict[str, int] = field(default_factory=dict)  # by kind
    first_failures: list[FailedUpload] = field(default_factory=list)
    labels_changed: bool = False
    teacher: str | None = None  # each model is named only if this job made it
    encoder: str | None = None
    recogniser: str | None = None
    refused: str | None = None  # a recogniser that was fitted but did not pass the gate
    pool_heard: int = 0  # recordings that the teacher listened to
    pseudo_labeled: int = 0  # those to which it gave a class
    rebuilt_index: bool = False
    indexed: int = 0
    tagged: int = 0
    newly_tagged: int = 0  # those that had no scores before
    tag_rates: dict[str, TagRate] = field(default_factory=dict)
    fingerprinted: int = 0
    heard_for_speech: int = 0  # recordings
    transcribed: int = 0  # those in which words were heard
    topics: list[TopicTrend] = field(default_factory=list)  # clusters that are new or growing
    flagged: int = 0  # new items for the moderation queue, in whatever state
    expired_audio: int = 0  # recordings
    expired_models: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)

    @property
    def did_work(self) -> bool:
        made = (self.teacher, self.encoder, self.recogniser, self.refused)
        counts = (self.pool_heard, self.indexed, self.tagged, self.fingerprinted, self.flagged, self.expired_audio)
        changes = (self.ingested, self.labels_changed, self.rebuilt_index, self.expired_models)
        return any((*changes, *made, *counts, self.heard_for_speech))

    @property
    def mostly_failed(self) -> bool:
        return 2 * self.ingested.get("failed", 0) > sum(self.ingested.values())


@dataclass(frozen=True)
class Run:
    id: str
    command: str
    started_at: str
    outcome: RunOutcome
    error: str | None
    report: Report  # of one that is running or was killed, as far as its last finished stage
