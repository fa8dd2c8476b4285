"""Discovered topics, and the words of transcripts."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "clusters",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("former_names", sa.JSON(), nullable=False),
        sa.Column("is_edited", sa.Boolean(), nullable=False),
        sa.Column("is_adopted", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "cluster_members",
        sa.Column("content_id", SERIAL, sa.ForeignKey("contents.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("cluster_id", SERIAL, sa.ForeignKey("clusters.id", ondelete="CASCADE")),
        sa.Column("typicality", sa.Float(), nullable=False),
    )
    op.create_index("ix_cluster_members_cluster_id", "cluster_members", ["cluster_id", "typicality"])
    op.create_table(
        "words",
        sa.Column("word_hash", sa.BigInteger(), primary_key=True),
        sa.Column("content_id", SERIAL, sa.ForeignKey("contents.id", ondelete="CASCADE"), primary_key=True, index=True),
        sqlite_with_rowid=False,
    )
