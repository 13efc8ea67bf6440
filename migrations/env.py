"""Alembic's entry point. `nextpoint.store.migrate` supplies the connection, its transaction and the version table."""

from alembic import context

context.configure(**context.config.attributes, transactional_ddl=True)
context.run_migrations()
