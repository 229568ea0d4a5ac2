"""Brings a database up to this version's schema, and refuses one from a later version."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from bot.core.errors import UsageError

_MIGRATIONS = Path(__file__).parent / "migrations"
REVISIONS = sorted(file.name.partition("_")[0] for file in (_MIGRATIONS / "versions").glob("[0-9]*.py"))


def is_current(connection: Connection) -> bool:
    """Returns whether the database has the newest schema. Raises UsageError if it has one from a later version.

    This writes nothing, and does not need Alembic.
    """
    if not inspect(connection).has_table("alembic_version"):
        return False
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if revision is not None and revision not in REVISIONS:
        raise UsageError(
            f"The database has schema {revision}, from a newer Diffproof; this version knows up to {REVISIONS[-1]}.",
            "Upgrade Diffproof, or restore a backup made with this version. Nothing was changed.",
        )
    return revision == REVISIONS[-1]


def upgrade(connection: Connection) -> None:
    """Runs the migrations that the database lacks."""
    # Alembic is slow to import, and most starts find the schema current.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
