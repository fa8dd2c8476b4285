"""Alembic's entry point. `earmark.store.database` supplies the connection."""

from alembic import context

from earmark.store.schema import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
with context.begin_transaction():
    context.run_migrations()
