"""Alembic's entry point. `Database.migrate` lends it a connection that holds the writers' lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
