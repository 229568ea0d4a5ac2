"""The schema. A change here needs a migration."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()
# The `replaced_in` of a fact that has not been replaced. It is later than every run.
NOT_REPLACED = 2**62
# SQLite numbers rows by itself only for the type INTEGER.
_Serial = BigInteger().with_variant(Integer, "sqlite")

# `installation` says whose data a repository's is, once its pull requests have been pruned. `name` is the one that it
# was last seen to have, at `named_at`.
repositories = Table(
    "repositories",
    metadata,
    Column("id", Text, primary_key=True),
    Column("last_valid_config", Text),
    Column("installation", BigInteger, nullable=False, server_default="0"),
    Column("name", Text, nullable=False, server_default=""),
    Column("named_at", Double, nullable=False, server_default="0"),
)

# The last valid policy of an installation's owner.
owner_policies = Table(
    "owner_policies",
    metadata,
    Column("installation", BigInteger, primary_key=True, autoincrement=False),
    Column("body", Text, nullable=False),
)

# A forgotten lesson keeps its row, so that its number is not used again. `paths` is a JSON list, and each `origin`
# names the comment that gave the command.
lessons = Table(
    "lessons",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("pull", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("paths", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("origin", Text, nullable=False),
    Column("forgotten_at", Double),
    Column("forgotten_by", Text),
    Column("forgotten_origin", Text),
)

# Each finding that a lesson has waived, or else asked for. `lesson` is its id, such as "L3".
lesson_uses = Table(
    "lesson_uses",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("lesson", Text, primary_key=True),
    Column("pull", Text, primary_key=True),
    Column("finding", Text, primary_key=True),
    Column("waived", Boolean, nullable=False),
    Column("at", Double, nullable=False),
)

# `finding` is the JSON of the finding that was dismissed, without its evidence.
dismissals = Table(
    "dismissals",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("pull", Text, nullable=False),
    Column("finding", Text, nullable=False),
    Column("severity", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("at", Double, nullable=False),
)

# `touched` is when a run was last added, or the pull request was closed. `stale_from` is the `seq` of the first run
# whose outcomes are yet to be derived, or null if there is none. `changes` counts how often it has been set.
pulls = Table(
    "pulls",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("pull", Text, primary_key=True),
    Column("installation", BigInteger, nullable=False),
    Column("is_open", Boolean, nullable=False),
    Column("touched", Double, nullable=False),
    Column("stale_from", BigInteger, server_default="0"),
    Column("changes", BigInteger, nullable=False, server_default="0"),
    Index("stale_pulls", "stale_from"),
)

# `body` is the whole run; the other columns repeat the parts that queries need.
runs = Table(
    "runs",
    metadata,
    Column("seq", _Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("repository", Text, nullable=False),
    Column("pull", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("epoch", Integer, nullable=False),
    Column("body", Text, nullable=False),
    Column("head", Text, nullable=False, server_default=""),
    Column("base_ref", Text, nullable=False, server_default=""),
    Index("runs_of_commit", "repository", "head"),
    Index("runs_of_base", "repository", "base_ref"),
    Index("runs_of_pull", "repository", "pull"),
    Index("runs_by_state", "state"),
)

group_members = Table(
    "group_members",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("group_head", Text, primary_key=True),
    Column("pull", Text, primary_key=True),
    Column("head", Text, nullable=False),
    Column("base_ref", Text, nullable=False),
    Column("check_name", Text, nullable=False),
    Column("created", Double, nullable=False),
)

# `pool` names the runs that may reuse a fact, and `key` is what they look it up by, until newer results exist.
# A proposal or a verdict has a `subject`. When a later proposal replaces it, `replaced_in` gets the `seq` of that
# proposal's run, or 0 if it has none.
facts = Table(
    "facts",
    metadata,
    Column("seq", _Serial, primary_key=True),
    Column("repository", Text, nullable=False),
    Column("pull", Text, nullable=False),
    Column("run", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("kind", Text, nullable=False),
    Column("pool", Text, nullable=False),
    Column("key", Text),
    Column("body", Text, nullable=False),
    Column("subject", Text),
    Column("replaced_in", BigInteger, nullable=False, server_default=str(NOT_REPLACED)),
    Index("facts_of_pull", "repository", "pull", "kind", "replaced_in"),
    Index("facts_of_run", "run"),
    Index("facts_by_key", "key"),
)

# An index over the facts about calls, for the daily limits.
charges = Table(
    "charges",
    metadata,
    Column("call", Text, primary_key=True),
    Column("run", Text, nullable=False),
    Column("installation", BigInteger, nullable=False),
    Column("day", Integer, nullable=False),
    Column("stranger", Text),
    Column("sent", BigInteger, nullable=False),
    Column("usd", Double, nullable=False),
    Column("repository", Text, nullable=False, server_default=""),
    Index("charges_of_day", "installation", "day"),
)

# A digest is null where the exchange was over a limit of `bot.store.exchanges`.
exchanges = Table(
    "exchanges",
    metadata,
    Column("seq", _Serial, primary_key=True),
    Column("run", Text, nullable=False),
    Column("call", Text, nullable=False),
    Column("request", Text),
    Column("response", Text),
    Column("size", BigInteger, nullable=False),
    Index("exchanges_of_run", "run"),
)

# The requests and responses that `exchanges` refers to.
bodies = Table(
    "bodies",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("compressed", LargeBinary, nullable=False),
)

# The next four tables outlive pruning. `bot.core.outcomes.rows` describes their columns. Without row ids, SQLite keeps
# their rows in the order of the key, so that those of a repository are read in one sweep.

# `title` is null until GitHub has been read, and `as_of` is GitHub's time for what was read. `run`, `started` and
# `verdict` are those of the latest review.
pull_outcomes = Table(
    "pull_outcomes",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("pull", BigInteger, primary_key=True, autoincrement=False),
    Column("title", Text),
    Column("author", Text, nullable=False, server_default=""),
    Column("state", Text, nullable=False),
    Column("ended", Double),
    Column("as_of", Double, nullable=False, server_default="0"),
    Column("run", Text),
    Column("started", Double),
    Column("verdict", Text),
    sqlite_with_rowid=False,
)

run_outcomes = Table(
    "run_outcomes",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("started", Double, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("pull", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),
    Column("head", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("asked_by", Text),
    Column("verdict", Text),
    Column("seconds_to_verdict", Double),
    Column("spend_usd", Double, nullable=False),
    Column("reserved_usd", Double, nullable=False),
    Column("calls", Integer, nullable=False),
    Column("unpriced_calls", Integer, nullable=False),
    Column("reviewed_lines", Integer, nullable=False),
    Column("reused_lines", Integer, nullable=False),
    sqlite_with_rowid=False,
)

finding_outcomes = Table(
    "finding_outcomes",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("pull", BigInteger, primary_key=True, autoincrement=False),
    Column("id", Text, primary_key=True),
    Column("found", Double, nullable=False),
    Column("severity", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("was_block", Boolean, nullable=False),
    Column("reason", Text, nullable=False),
    Column("is_reproduced", Boolean),
    sqlite_with_rowid=False,
)

acceptances = Table(
    "acceptances",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("pull", BigInteger, primary_key=True, autoincrement=False),
    Column("id", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("accepted_by", Text, nullable=False),
    Column("reason", Text, nullable=False),
    sqlite_with_rowid=False,
)

# The sessions that were signed out of, until their cookies expire anyway.
ended_sessions = Table(
    "ended_sessions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("expires", Double, nullable=False),
)

# `beat` is the time of a process's last heartbeat.
workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("beat", Double, nullable=False),
)
