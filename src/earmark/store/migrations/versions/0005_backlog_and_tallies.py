"""The record of changes, the stages' marks in it, running counts, and indexes that spare a night the archive."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
HAS_AUDIO = sa.text("audio_file IS NOT NULL")
UPLOADS = "uploads u JOIN contents c ON c.id = u.content_id"
OUTPUTS = f"{UPLOADS} JOIN outputs o ON o.content_id = c.id"
TALLIES = {
    "status": ("c.status", UPLOADS),
    "without_audio": ("c.status", f"{UPLOADS} WHERE c.audio_file IS NULL"),
    "topic": ("u.topic", f"{UPLOADS} WHERE u.topic IS NOT NULL"),
    "cluster": ("coalesce(CAST(m.cluster_id AS TEXT), '')", f"{UPLOADS} JOIN cluster_members m ON m.content_id = c.id"),
    "output": ("o.model_id", OUTPUTS),
    "output_with_class": ("o.model_id", f"{OUTPUTS} WHERE o.has_class"),
    "output_without_audio": ("o.model_id", f"{OUTPUTS} WHERE c.audio_file IS NULL"),
}


def upgrade() -> None:
    op.create_table(
        "changes",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("content_id", SERIAL, sa.ForeignKey("contents.id", ondelete="CASCADE"), nullable=False, index=True),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "marks",
        sa.Column("model_id", sa.Text(), sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("stage", sa.Text(), primary_key=True),
        sa.Column("change_id", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "tallies",
        sa.Column("kind", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("uploads", sa.BigInteger(), nullable=False),
    )
    for kind, (name, rows) in TALLIES.items():
        op.execute(f"INSERT INTO tallies SELECT '{kind}', {name}, count(*) FROM {rows} GROUP BY {name}")
    for column in ("key", "created_at"):
        op.create_index(
            f"ix_contents_{column}", "contents", [column], sqlite_where=HAS_AUDIO, postgresql_where=HAS_AUDIO
        )
    for table, columns in (
        ("uploads", ["topic", "content_id"]),
        ("cluster_members", ["cluster_id", "typicality", "content_id"]),
    ):
        op.drop_index(f"ix_{table}_{columns[0]}")
        op.create_index(f"ix_{table}_{columns[0]}", table, columns)
    op.create_index("ix_retired_files_file", "retired_files", ["file"])
    op.create_index("ix_queue_items_rule", "queue_items", ["state", "kind", "rule", "created_at"])
    op.add_column("unscreened", sa.Column("ticket", sa.Integer(), nullable=False, server_default="0"))
