"""The catalogue's tables. A change here needs a migration in `migrations/versions`."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Float,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

REVISION = "0005"  # the newest migration

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
    }
)
Serial = BigInteger().with_variant(Integer, "sqlite")


def now() -> datetime:
    return datetime.now(UTC)


def in_utc(stored: datetime) -> datetime:
    """SQLite keeps no time zone."""
    return stored.astimezone(UTC) if stored.tzinfo else stored.replace(tzinfo=UTC)


def timestamp(stored: datetime) -> str:
    return in_utc(stored).isoformat(timespec="seconds")


def _content_id(**options: bool) -> Column:
    return Column("content_id", Serial, ForeignKey("contents.id", ondelete="CASCADE"), nullable=False, **options)  # type: ignore[arg-type]


def _time(name: str, nullable: bool = True) -> Column:
    return Column(name, DateTime(timezone=True), nullable=nullable)


def _created_at() -> Column:
    return Column("created_at", DateTime(timezone=True), nullable=False, default=now)


def _index_of_audio(column: str) -> Index:
    """Of the contents that have audio, which under retention are few of all."""
    has_audio = text("audio_file IS NOT NULL")
    return Index(f"ix_contents_{column}", column, sqlite_where=has_audio, postgresql_where=has_audio)


# The bytes and the crop, by hash. Ids are never reused, as index entries are numbered after them.
contents = Table(
    "contents",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("key", Text, nullable=False, unique=True),
    Column("status", Text, nullable=False),
    Column("duration_s", Float, nullable=False),
    Column("partial", Boolean, nullable=False),
    Column("timeline", JSON, nullable=False),
    Column("audio_file", Text, index=True),  # NULL without sound, and once it has expired
    _created_at(),
    _index_of_audio("key"),
    _index_of_audio("created_at"),
    sqlite_autoincrement=True,
)

# What the user named. An upload has content or an error, never both.
uploads = Table(
    "uploads",
    metadata,
    Column("id", Text, primary_key=True),
    Column("source", Text, nullable=False),
    Column("crop_start_s", Float, nullable=False),
    Column("crop_end_s", Float),
    Column("stamp", Text),  # a file's size and times when it was read
    Column("content_id", Serial, ForeignKey("contents.id"), index=True),
    Column("error_kind", Text),
    Column("error_message", Text),
    Column("attempts", Integer, nullable=False),
    Column("topic", Text),
    Column("fold", Text),
    Column("group_name", Text),
    Column("metadata", JSON, nullable=False),
    _created_at(),
    Column("changed_at", DateTime(timezone=True), nullable=False, default=now, onupdate=now),
    Index("ix_uploads_source", "source", postgresql_using="hash"),  # a URL can be too long for a B-tree
    Index("ix_uploads_topic", "topic", "content_id"),
)

# Contents that have lost their last upload. A running job may be using them, so they are purged when it ends.
unused_contents = Table(
    "unused_contents", metadata, _content_id(primary_key=True), Column("was_deleted", Boolean, nullable=False)
)

takedowns = Table(
    "takedowns",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("upload_id", Text, nullable=False, index=True),
    Column("source", Text, nullable=False),
    Column("crop_key", Text, nullable=False),
    Column("stamp", Text),
    Column("content_key", Text, index=True),  # NULL for an upload that had failed
    _created_at(),
    Index("ix_takedowns_source", "source", postgresql_using="hash"),
)

holds = Table(
    "holds",
    metadata,
    Column("upload_id", Text, ForeignKey("uploads.id"), primary_key=True),
    Column("reason", Text, nullable=False),
    _created_at(),
)

# Who stated labels. Of the contents that it labels, an origin also denies each of its `classes` that it does not state.
origins = Table(
    "origins",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False, unique=True),
    Column("classes", JSON, nullable=False),
    Column("digest", Text, nullable=False),
    _created_at(),
    sqlite_autoincrement=True,
)

labels = Table(
    "labels",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("origin_id", Serial, ForeignKey("origins.id", ondelete="CASCADE"), nullable=False, index=True),
    _content_id(index=True),
    Column("name", Text),  # NULL stands for every class
    Column("present", Boolean, nullable=False),
    Column("start_s", Float),  # in the original; NULL for the whole content
    Column("end_s", Float),
    Column("verdict_id", Serial, index=True),  # where a verdict stated it
)

# A class's new name, which also applies to lists that go on using the old one.
renames = Table("renames", metadata, Column("old", Text, primary_key=True), Column("new", Text, nullable=False))

# Teachers, encoders, recognisers, topic lookups, the speech models and the one way of fingerprinting.
# An encoder's parent is its teacher; a recogniser's is its encoder.
models = Table(
    "models",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("parent_id", Text, ForeignKey("models.id")),
    Column("files", JSON, nullable=False),
    Column("facts", JSON, nullable=False),
    _created_at(),
)

roles = Table(
    "roles",
    metadata,
    Column("role", Text, primary_key=True),
    Column("model_id", Text, ForeignKey("models.id"), nullable=False),
)

# Each time that a recogniser, and with it its encoder, went live or was refused.
decisions = Table(
    "decisions",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("model_id", Text, ForeignKey("models.id"), nullable=False),
    Column("action", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("comparison", JSON, nullable=False),
    _created_at(),
    sqlite_autoincrement=True,
)

trained_on = Table(
    "trained_on",
    metadata,
    Column("model_id", Text, ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    _content_id(primary_key=True, index=True),
)

# Which Parquet file holds what a model made of a content: its vectors, scores, pseudo-labels or transcript.
outputs = Table(
    "outputs",
    metadata,
    Column("model_id", Text, ForeignKey("models.id"), primary_key=True),
    _content_id(primary_key=True, index=True),
    Column("file", Text, nullable=False, index=True),
    Column("has_class", Boolean),  # whether the model named a class, or heard words; NULL for vectors
)

# Contents in the order of their last change, and how far each stage has got in it with each model: see `backlog`.
changes = Table(
    "changes", metadata, Column("id", Serial, primary_key=True), _content_id(index=True), sqlite_autoincrement=True
)

marks = Table(
    "marks",
    metadata,
    Column("model_id", Text, ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    Column("stage", Text, primary_key=True),
    Column("change_id", BigInteger, nullable=False),
)

tallies = Table(
    "tallies",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("uploads", BigInteger, nullable=False),
)

segments = Table(
    "segments",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("encoder_id", Text, ForeignKey("models.id"), nullable=False),
    Column("space", Text, nullable=False),
    Column("file", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("first_id", BigInteger, nullable=False),
    Column("last_id", BigInteger, nullable=False),
    Index("ix_segments_encoder_id", "encoder_id", "space"),
    sqlite_autoincrement=True,
)

runs = Table(
    "runs",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("name", Text, nullable=False, unique=True),  # also that of the folders in which it writes
    Column("command", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("error", Text),
    Column("report", JSON, nullable=False),
    Column("is_swept", Boolean, nullable=False),  # its folders hold no file that it did not commit
    _created_at(),
    _time("ended_at"),
    sqlite_autoincrement=True,
)

# Files that were replaced. The next job removes them, so that a query under way can still read them.
retired_files = Table("retired_files", metadata, Column("file", Text, nullable=False, index=True))

# The folders in which servers write, one for each hour, until they have been swept.
server_folders = Table("server_folders", metadata, Column("name", Text, primary_key=True), _created_at())

tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    _created_at(),
    _time("revoked_at"),
)

# Uploads whose sound or scores have changed since the rules were applied to them.
unscreened = Table(
    "unscreened",
    metadata,
    Column("upload_id", Text, ForeignKey("uploads.id", ondelete="CASCADE"), primary_key=True),
    Column("is_new", Boolean, nullable=False),
    Column("ticket", Integer, nullable=False, server_default="0"),
)

# Items and verdicts outlive their uploads, so they name an id and a hash, and refer to no row.
queue_items = Table(
    "queue_items",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("upload_id", Text, nullable=False),
    Column("content_key", Text, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("rule", Text, nullable=False),  # for a match, the blocked upload's id; else empty without a rule
    Column("part", Integer, nullable=False),  # how many of that rule's items on this upload were rejected before it
    Column("label", Text),
    Column("asks", JSON, nullable=False),  # the classes that an audit asks about
    Column("start_s", Float, nullable=False),
    Column("end_s", Float, nullable=False),
    Column("score", Float, nullable=False),
    Column("severity", Integer, nullable=False),
    Column("reason", Text, nullable=False),
    Column("model", Text),
    Column("weight", Float, nullable=False),  # the uploads that an audited one stands for
    Column("state", Text, nullable=False),
    Column("verdict_id", Serial),  # the one that stands
    Column("leased_by", Text),
    _time("leased_until"),
    _time("opened_at"),
    _created_at(),
    UniqueConstraint("upload_id", "content_key", "kind", "rule", "part"),
    Index("ix_queue_items_state", "state", "severity", "score"),
    Index("ix_queue_items_kind", "kind", "rule", "opened_at"),
    Index("ix_queue_items_rule", "state", "kind", "rule", "created_at"),
    sqlite_autoincrement=True,
)

# A log: no row is changed or removed.
verdicts = Table(
    "verdicts",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("item_id", Serial, ForeignKey("queue_items.id"), nullable=False, index=True),
    Column("reviewer", Text, nullable=False),
    Column("decision", Text, nullable=False),
    Column("labels", JSON, nullable=False),
    Column("note", Text, nullable=False),
    _created_at(),
    sqlite_autoincrement=True,
)

blocks = Table(
    "blocks",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("upload_id", Text, nullable=False, index=True),
    Column("content_key", Text, nullable=False, unique=True),
    Column("cause", Text, nullable=False),
    Column("timeline", JSON, nullable=False),
    Column("file", Text),  # its dense fingerprint, as an index segment; NULL until that is made
    Column("is_searched", Boolean, nullable=False),  # for copies among the stored uploads
    _time("withdrawn_at"),
    _created_at(),
    sqlite_autoincrement=True,
)

# Items that the webhook has yet to accept.
announcements = Table(
    "announcements",
    metadata,
    Column("id", Text, primary_key=True),
    Column("item_id", Serial, ForeignKey("queue_items.id"), nullable=False),
    Column("attempts", Integer, nullable=False),
    _time("due_at", nullable=False),
    _created_at(),
)

# Topics that were found among the uploads. One that a person has edited is never clustered again.
clusters = Table(
    "clusters",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("name", Text, nullable=False),
    Column("former_names", JSON, nullable=False),  # by which rules still find it
    Column("is_edited", Boolean, nullable=False),
    Column("is_adopted", Boolean, nullable=False),
    _created_at(),
    sqlite_autoincrement=True,
)

# Clusters are their members and no vectors, so they outlast a change of encoder.
cluster_members = Table(
    "cluster_members",
    metadata,
    _content_id(primary_key=True),
    Column("cluster_id", Serial, ForeignKey("clusters.id", ondelete="CASCADE")),  # NULL if it fits none
    Column("typicality", Float, nullable=False),  # the cosine to the cluster's centre; 0 if it joined by a vote
    Index("ix_cluster_members_cluster_id", "cluster_id", "typicality", "content_id"),
)

# In which transcripts each word occurs.
words = Table(
    "words",
    metadata,
    Column("word_hash", BigInteger, primary_key=True),
    _content_id(primary_key=True, index=True),
    sqlite_with_rowid=False,
)
