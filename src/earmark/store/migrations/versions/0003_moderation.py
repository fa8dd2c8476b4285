"""Tokens, the moderation queue, verdicts, fingerprints and the block list."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("labels", sa.Column("verdict_id", SERIAL))
    op.create_index("ix_labels_verdict_id", "labels", ["verdict_id"])
    facts = sa.column("files", sa.JSON()), sa.column("facts", sa.JSON()), sa.column("created_at", TIME)
    op.bulk_insert(
        sa.table("models", sa.column("id"), sa.column("kind"), *facts),
        [{"id": "fingerprint-1", "kind": "fingerprint", "files": {}, "facts": {}, "created_at": datetime.now(UTC)}],
    )
    op.create_table(
        "server_folders", sa.Column("name", sa.Text(), primary_key=True), sa.Column("created_at", TIME, nullable=False)
    )
    op.create_table(
        "tokens",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False, unique=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("revoked_at", TIME),
    )
    op.create_table(
        "unscreened",
        sa.Column("upload_id", sa.Text(), sa.ForeignKey("uploads.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("is_new", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "queue_items",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("upload_id", sa.Text(), nullable=False),
        sa.Column("content_key", sa.Text(), nullable=False, index=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("part", sa.Integer(), nullable=False),
        sa.Column("label", sa.Text()),
        sa.Column("asks", sa.JSON(), nullable=False),
        sa.Column("start_s", sa.Float(), nullable=False),
        sa.Column("end_s", sa.Float(), nullable=False),
        sa.Column("score", sa.Float(), nullable=False),
        sa.Column("severity", sa.Integer(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("model", sa.Text()),
        sa.Column("weight", sa.Float(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("verdict_id", SERIAL),
        sa.Column("leased_by", sa.Text()),
        sa.Column("leased_until", TIME),
        sa.Column("opened_at", TIME),
        sa.Column("created_at", TIME, nullable=False),
        sa.UniqueConstraint("upload_id", "content_key", "kind", "rule", "part", name="uq_queue_items_upload_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_queue_items_state", "queue_items", ["state", "severity", "score"])
    op.create_index("ix_queue_items_kind", "queue_items", ["kind", "rule", "opened_at"])
    op.create_table(
        "verdicts",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("item_id", SERIAL, sa.ForeignKey("queue_items.id"), nullable=False, index=True),
        sa.Column("reviewer", sa.Text(), nullable=False),
        sa.Column("decision", sa.Text(), nullable=False),
        sa.Column("labels", sa.JSON(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "blocks",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("upload_id", sa.Text(), nullable=False, index=True),
        sa.Column("content_key", sa.Text(), nullable=False, unique=True),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("timeline", sa.JSON(), nullable=False),
        sa.Column("file", sa.Text()),
        sa.Column("is_searched", sa.Boolean(), nullable=False),
        sa.Column("withdrawn_at", TIME),
        sa.Column("created_at", TIME, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "announcements",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("item_id", SERIAL, sa.ForeignKey("queue_items.id"), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("due_at", TIME, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
    )
