"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "repositories",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("last_valid_config", sa.Text),
    )
    op.create_table(
        "pulls",
        sa.Column("repository", sa.Text, primary_key=True),
        sa.Column("pull", sa.Text, primary_key=True),
        sa.Column("installation", sa.BigInteger, nullable=False),
        sa.Column("is_open", sa.Boolean, nullable=False),
        sa.Column("touched", sa.Double, nullable=False),
    )
    op.create_table(
        "runs",
        sa.Column("seq", serial, primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("repository", "pull", "state")),
        sa.Column("epoch", sa.Integer, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Index("runs_of_pull", "repository", "pull"),
        sa.Index("runs_by_state", "state"),
    )
    op.create_table(
        "facts",
        sa.Column("seq", serial, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("repository", "pull", "run")),
        sa.Column("at", sa.Double, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "pool")),
        sa.Column("key", sa.Text),
        sa.Column("body", sa.Text, nullable=False),
        sa.Index("facts_of_pull", "repository", "pull", "kind"),
        sa.Index("facts_of_run", "run"),
        sa.Index("facts_by_key", "key"),
    )
    op.create_table(
        "charges",
        sa.Column("call", sa.Text, primary_key=True),
        sa.Column("run", sa.Text, nullable=False),
        sa.Column("installation", sa.BigInteger, nullable=False),
        sa.Column("day", sa.Integer, nullable=False),
        sa.Column("stranger", sa.Text),
        sa.Column("sent", sa.BigInteger, nullable=False),
        sa.Column("usd", sa.Double, nullable=False),
        sa.Index("charges_of_day", "installation", "day"),
    )
    op.create_table(
        "exchanges",
        sa.Column("seq", serial, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("run", "call")),
        *(sa.Column(name, sa.Text) for name in ("request", "response")),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Index("exchanges_of_run", "run"),
    )
    op.create_table(
        "bodies",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("compressed", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("beat", sa.Double, nullable=False),
    )
