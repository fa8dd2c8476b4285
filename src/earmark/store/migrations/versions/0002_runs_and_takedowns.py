"""Runs, takedowns, holds, and contents that await their purge."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_index("ix_contents_audio_file", "contents", ["audio_file"])
    op.create_index("ix_uploads_source", "uploads", ["source"], postgresql_using="hash")
    op.create_table(
        "unused_contents",
        sa.Column("content_id", SERIAL, sa.ForeignKey("contents.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("was_deleted", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "takedowns",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("upload_id", sa.Text(), nullable=False, index=True),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("crop_key", sa.Text(), nullable=False),
        sa.Column("stamp", sa.Text()),
        sa.Column("content_key", sa.Text(), index=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_index("ix_takedowns_source", "takedowns", ["source"], postgresql_using="hash")
    op.create_table(
        "holds",
        sa.Column("upload_id", sa.Text(), sa.ForeignKey("uploads.id"), primary_key=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "runs",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("name", sa.Text(), nullable=False, unique=True),
        sa.Column("command", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("report", sa.JSON(), nullable=False),
        sa.Column("is_swept", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True)),
        sqlite_autoincrement=True,
    )
