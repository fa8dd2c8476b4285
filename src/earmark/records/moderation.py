"""What the moderation queue returns."""

from dataclasses import dataclass
from typing import Literal, get_args

Role = Literal["reader", "reviewer", "admin"]  # each may do what those before it may
Severity = Literal["low", "medium", "high", "critical"]
Queue = Literal["moderation", "labelling"]
ItemKind = Literal["rule", "match", "audit", "labelling"]
State = Literal["open", "overflow", "shadow", "decided", "withdrawn"]
Decision = Literal["confirm", "reject", "relabel", "unsure", "undo"]
BlockCause = Literal["confirmed", "deleted", "added"]

ROLES: tuple[Role, ...] = get_args(Role)
SEVERITIES: tuple[Severity | None, ...] = (None, *get_args(Severity))  # audits have none, and come last


@dataclass(frozen=True)
class Token:
    name: str
    role: Role
    created_at: str
    revoked_at: str | None


@dataclass(frozen=True)
class Finding:
    """What a reviewer says of one class in one stretch."""

    label: str
    present: bool
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Verdict:
    id: int
    reviewer: str
    decision: Decision | Literal["appeal"]
    labels: list[Finding]
    note: str
    created_at: str


@dataclass(frozen=True)
class QueueItem:
    id: int
    upload_id: str
    source: str | None  # None once the upload has been deleted or replaced
    kind: ItemKind
    rule: str | None
    matched: str | None  # the blocked upload of which this is a copy
    label: str | None
    asks: list[str]  # the classes of an audit
    start_s: float
    end_s: float
    score: float
    severity: Severity | None
    reason: str
    model: str | None
    state: State
    leased_by: str | None
    created_at: str
    opened_at: str | None  # when it was let into the queue
    verdict: Verdict | None  # the one that stands, also during an appeal
    log: list[Verdict]  # oldest first


@dataclass(frozen=True)
class History:
    id: str
    stored: bool
    deleted_at: str | None
    blocked: bool
    items: list[QueueItem]  # its own, and those of the same content that have a verdict


@dataclass(frozen=True)
class RuleFigures:
    name: str
    tag: str | None
    topic: str | None
    phrase: str | None
    severity: Severity
    shadow: bool
    is_known: bool  # the live model has the class or topic, or speech is on for a phrase
    items: dict[str, int]  # by state
    right: int
    wrong: int
    precision: float | None
    audited: int  # unflagged uploads that were reviewed for this class
    missed: int  # those in which it was found
    estimated_misses: int | None  # among all unflagged uploads


@dataclass(frozen=True)
class Block:
    id: str  # the upload's
    cause: BlockCause
    duration_s: float
    created_at: str


@dataclass(frozen=True)
class Imported:
    verdicts: int
    unchanged: int
    notes: list[str]
