"""Indexes runs by commit and base branch, and facts by what replaced them.

Adds the members of merge groups, owners' policies, a repository's lessons and dismissals, and the tables of outcomes.
"""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"
_BATCH = 1000


def upgrade() -> None:
    for name in ("head", "base_ref"):
        op.add_column("runs", sa.Column(name, sa.Text, nullable=False, server_default=""))
    _fill_runs(op.get_bind())
    op.create_index("runs_of_commit", "runs", ["repository", "head"])
    op.create_index("runs_of_base", "runs", ["repository", "base_ref"])
    op.add_column("facts", sa.Column("subject", sa.Text))
    op.add_column("facts", sa.Column("replaced_in", sa.BigInteger, nullable=False, server_default=str(2**62)))
    op.drop_index("facts_of_pull", "facts")
    op.create_index("facts_of_pull", "facts", ["repository", "pull", "kind", "replaced_in"])
    op.create_table(
        "group_members",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("repository", "group_head", "pull")),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("head", "base_ref", "check_name")),
        sa.Column("created", sa.Double, nullable=False),
    )
    op.add_column("repositories", sa.Column("installation", sa.BigInteger, nullable=False, server_default="0"))
    op.execute(
        "INSERT INTO repositories (id) SELECT DISTINCT repository FROM pulls"
        " WHERE repository NOT IN (SELECT id FROM repositories)"
    )
    op.execute(
        "UPDATE repositories SET installation ="
        " COALESCE((SELECT MAX(installation) FROM pulls WHERE pulls.repository = repositories.id), 0)"
    )
    op.create_table(
        "ended_sessions", sa.Column("id", sa.Text, primary_key=True), sa.Column("expires", sa.Double, nullable=False)
    )
    op.create_table(
        "owner_policies",
        sa.Column("installation", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("body", sa.Text, nullable=False),
    )
    _add_lessons()
    _add_outcomes()
    _add_dismissals(op.get_bind())
    op.add_column("charges", sa.Column("repository", sa.Text, nullable=False, server_default=""))
    op.execute(
        "UPDATE charges SET repository = COALESCE((SELECT repository FROM runs WHERE runs.id = charges.run), '')"
    )


def _add_lessons() -> None:
    op.create_table(
        "lessons",
        sa.Column("repository", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("pull", "text", "paths", "author", "origin")),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("forgotten_at", sa.Double),
        *(sa.Column(name, sa.Text) for name in ("forgotten_by", "forgotten_origin")),
    )
    op.create_table(
        "lesson_uses",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("repository", "lesson", "pull", "finding")),
        sa.Column("waived", sa.Boolean, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
    )


def _add_outcomes() -> None:
    """Creates the tables empty. Each pull request starts as stale, so the server fills them once it has started."""
    op.add_column("repositories", sa.Column("name", sa.Text, nullable=False, server_default=""))
    op.add_column("repositories", sa.Column("named_at", sa.Double, nullable=False, server_default="0"))
    op.add_column("pulls", sa.Column("stale_from", sa.BigInteger, server_default="0"))
    op.add_column("pulls", sa.Column("changes", sa.BigInteger, nullable=False, server_default="0"))
    op.create_index("stale_pulls", "pulls", ["stale_from"])

    def create_table(name: str, *columns: sa.schema.SchemaItem) -> None:
        op.create_table(name, sa.Column("repository", sa.Text, primary_key=True), *columns, sqlite_with_rowid=False)

    create_table(
        "pull_outcomes",
        sa.Column("pull", sa.BigInteger, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.Text) for name in ("title", "run", "verdict")),
        sa.Column("author", sa.Text, nullable=False, server_default=""),
        sa.Column("state", sa.Text, nullable=False),
        *(sa.Column(name, sa.Double) for name in ("ended", "started")),
        sa.Column("as_of", sa.Double, nullable=False, server_default="0"),
    )
    counts = ("calls", "unpriced_calls", "reviewed_lines", "reused_lines")
    create_table(
        "run_outcomes",
        sa.Column("started", sa.Double, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("pull", sa.BigInteger, nullable=False),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("spend_usd", "reserved_usd")),
        sa.Column("seconds_to_verdict", sa.Double),
        *(sa.Column(name, sa.Integer, nullable=False) for name in counts),
        *(sa.Column(name, sa.Text) for name in ("verdict", "asked_by")),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "author", "head")),
    )
    create_table(
        "finding_outcomes",
        sa.Column("pull", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("found", sa.Double, nullable=False),
        sa.Column("was_block", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("severity", "outcome", "reason")),
        sa.Column("is_reproduced", sa.Boolean),
    )
    create_table(
        "acceptances",
        sa.Column("pull", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("accepted_by", "reason")),
    )


def _add_dismissals(connection: sa.Connection) -> None:
    """Creates the table, with a row for each dismissal in the ledger and its finding as last proposed before it."""
    dismissals = op.create_table(
        "dismissals",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("repository", "id")),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("pull", "finding", "severity", "author", "reason")),
        sa.Column("at", sa.Double, nullable=False),
    )
    decisions = sa.text("SELECT seq, repository, pull, at, body FROM facts WHERE kind = 'decided'")
    proposals = sa.text(
        "SELECT body FROM facts WHERE repository = :repository AND pull = :pull AND kind = 'finding_proposed'"
        " AND seq < :seq ORDER BY seq DESC"
    )
    for seq, repository, pull, at, body in connection.execute(decisions).all():
        decision, place = json.loads(body), {"repository": repository, "pull": pull}
        if decision["action"] != "dismiss":
            continue
        earlier = (json.loads(each)["finding"] for each in connection.scalars(proposals, {**place, "seq": seq}).all())
        if finding := next((each for each in earlier if each["id"] == decision["subject"]), None):
            row = {
                "id": f"D{seq}",
                "finding": json.dumps(finding | {"evidence": [], "replacement": None}),
                "severity": decision.get("severity") or finding["severity"],
                "author": decision["by"],
                "reason": decision["reason"],
            }
            connection.execute(dismissals.insert().values(**place, **row, at=at))


def _fill_runs(connection: sa.Connection) -> None:
    read = sa.text(f"SELECT seq, body FROM runs WHERE seq > :after ORDER BY seq LIMIT {_BATCH}")
    write = sa.text("UPDATE runs SET head = :head, base_ref = :base_ref WHERE seq = :seq")
    after = 0
    while rows := connection.execute(read, {"after": after}).all():
        runs = {seq: json.loads(body) for seq, body in rows}
        connection.execute(
            write, [{"seq": n, "head": run["head"], "base_ref": run["base_ref"]} for n, run in runs.items()]
        )
        after = max(runs)
