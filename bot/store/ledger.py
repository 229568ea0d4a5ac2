"""The ledger in the database. Facts are added, and their bodies never change.

`RunLedger` is what a review writes through. `Facts` is how everything else reads and writes.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any, TypeVar

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.core.ledger.facts import (
    CallCharged,
    ChangePrepared,
    ChangeReviewed,
    Decided,
    Fact,
    FindingProposed,
    Keyed,
    LedgerEntry,
    Pushed,
    ReproductionTried,
    TurnTaken,
    VerdictGiven,
)
from bot.core.runs.run import PullRequestKey, Run
from bot.core.value import digest
from bot.store import exchanges, learning, spending, stale
from bot.store.database import Database
from bot.store.runs import ensure_owned, pull_lock
from bot.store.tables import NOT_REPLACED, facts, runs

# A key's result differs between runs only where its context did, so a few runs are enough to look through.
_RUNS_PER_KEY = 4
# Facts of older runs lose their key once a lookup has had to skip more than this many.
_MAX_SKIPPED_FACTS = 500
# Keeps a statement under the 999 parameters that older versions of SQLite allow.
_BATCH_SIZE = 900
_REPLACEABLE_KINDS = ("finding_proposed", "verdict_given", "reproduction_tried")
_HISTORY_KINDS = (*_REPLACEABLE_KINDS, "comment_posted", "decided", "pushed", "turn_taken")
Item = TypeVar("Item")
Stored = TypeVar("Stored", ChangePrepared, ChangeReviewed)


class Facts:
    """Reads the ledger, and records decisions, which belong to a pull request and to no run."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def of_run(self, run_id: str) -> list[Fact]:
        async with self._database.read() as connection:
            return [entry.fact for entry in await _load_entries(connection, facts.c.run == run_id)]

    async def history(self, pull_key: PullRequestKey, before: str | None = None) -> list[LedgerEntry]:
        """Returns what the repository has learned, all decisions and pushes, and what the runs found and posted.

        With `before`, a run's id, only earlier runs count. Each run proposes the open findings again; the facts that
        this has replaced are left out, so the history stays short.
        """
        entries = await self.own_history(pull_key, before)
        async with self._database.read() as connection:
            learned = await learning.load_learned(connection, pull_key)
        return entries if learned.is_empty else [LedgerEntry("", 0, learned), *entries]

    async def own_history(self, pull_key: PullRequestKey, before: str | None = None) -> list[LedgerEntry]:
        """Returns the history without what the repository has learned."""
        async with self._database.read() as connection:
            before_seq = await _seq_of(connection, before) if before else NOT_REPLACED
            where = _belongs_to(pull_key) & facts.c.kind.in_(_HISTORY_KINDS) & (facts.c.replaced_in >= before_seq)
            if before:
                siblings = (runs.c.repository == pull_key.repository) & (runs.c.pull == pull_key.pull)
                is_earlier = facts.c.run.not_in(select(runs.c.id).where(siblings & (runs.c.seq >= before_seq)))
                where &= is_earlier | facts.c.kind.in_(("decided", "pushed"))
            return await _load_entries(connection, where)

    async def pushes(self, pull_key: PullRequestKey) -> list[LedgerEntry]:
        async with self._database.read() as connection:
            return await _load_entries(connection, _belongs_to(pull_key) & (facts.c.kind == "pushed"))

    async def last_reviewed(self, pull_key: PullRequestKey, before: str = "") -> ChangeReviewed | None:
        """Returns the scopes of the latest run, other than `before`, that completed them all."""
        return await self._latest(ChangeReviewed, _belongs_to(pull_key) & (facts.c.run != before))

    async def prepared_change(self, run_id: str) -> ChangePrepared | None:
        """Returns the run's record of the change under review, or None if it has not got that far."""
        return await self._latest(ChangePrepared, facts.c.run == run_id)

    async def _latest(self, kind: type[Stored], where: ColumnElement[bool]) -> Stored | None:
        query = select(facts.c.body).where(where, facts.c.kind == kind.model_fields["kind"].default)
        async with self._database.read() as connection:
            body = await connection.scalar(query.order_by(facts.c.seq.desc()).limit(1))
        return kind.model_validate_json(body) if body else None

    async def record_decision(self, pull_key: PullRequestKey, decision: Decided | Pushed | TurnTaken) -> None:
        """Records a decision or a push once, however often the event that caused it is delivered."""
        async with self._database.write(pull_lock(pull_key)) as connection:
            recorded = await _load_entries(connection, _belongs_to(pull_key) & (facts.c.kind == decision.kind))
            if decision not in (entry.fact for entry in recorded):
                await _insert(connection, pull_key, "", "", [decision])

    async def add(self, pull_key: PullRequestKey, new: Sequence[Fact]) -> None:
        """Records facts that belong to the pull request and to none of its runs."""
        async with self._database.write(pull_lock(pull_key)) as connection:
            await _insert(connection, pull_key, "", "", new)


@dataclass(frozen=True, slots=True)
class RunLedger:
    """One run's access to the ledger. It implements `bot.core.ledger.state.Ledger`.

    Runs of one repository share results if they have the same `pool`. With an `account`, calls count towards the
    daily limits.
    """

    database: Database
    run: Run
    pool: str = ""
    account: spending.Account | None = None

    @property
    def run_id(self) -> str:
        return self.run.id

    async def append(self, new: Sequence[Fact]) -> None:
        locks = [pull_lock(self.run.pull_key)]
        if self.account and any(isinstance(fact, CallCharged) for fact in new):
            locks.append(f"spend {self.account.installation}")
        async with self.database.write(*locks) as connection:
            await ensure_owned(connection, self.run)
            if self.account:
                await spending.record_charges(connection, self.account, self.run.id, new)
            await _insert(connection, self.run.pull_key, self.run.id, self.pool, new)
            await learning.record_uses(self.database, connection, self.run.pull_key, new)

    async def load_cached(self, keys: Collection[str]) -> Sequence[LedgerEntry]:
        """Returns the facts with these keys from the latest runs that share results with this one, oldest first."""
        shared = (facts.c.repository == self.run.pull_key.repository) & (facts.c.pool == self.pool)
        # The row numbers of the facts, by key and then by run.
        found: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        wanted: list[int] = []
        skipped: list[int] = []
        entries: list[LedgerEntry] = []
        async with self.database.read() as connection:
            for batch in _batches(list(keys)):
                query = select(facts.c.key, facts.c.run, facts.c.seq).where(facts.c.key.in_(batch) & shared)
                for key, run, seq in await connection.execute(query.order_by(facts.c.seq)):
                    found[key][run].append(seq)
            for by_run in found.values():
                oldest_first = list(by_run.values())
                wanted.extend(chain.from_iterable(oldest_first[-_RUNS_PER_KEY:]))
                skipped.extend(chain.from_iterable(oldest_first[:-_RUNS_PER_KEY]))
            for seqs in _batches(sorted(wanted)):
                entries += await _load_entries(connection, facts.c.seq.in_(seqs))
        if len(skipped) > _MAX_SKIPPED_FACTS:
            await self._drop_keys(skipped)
        return entries

    async def _drop_keys(self, seqs: Sequence[int]) -> None:
        """Removes the keys of these facts, so that lookups by key do not get slower with each run.

        An unfinished run keeps its keys. It may yet complete a scope, which must not be reused without its findings.
        """
        is_finished = exists().where(runs.c.id == facts.c.run, runs.c.state == "done")
        async with self.database.write(f"keys {self.run.pull_key.repository}") as connection:
            for batch in _batches(seqs):
                await connection.execute(facts.update().where(facts.c.seq.in_(batch), is_finished).values(key=None))

    async def keep_exchange(self, call: str, request: bytes, response: bytes) -> None:
        async with self.database.write(pull_lock(self.run.pull_key)) as connection:
            await ensure_owned(connection, self.run)
            await exchanges.save(self.database, connection, self.run.id, call, request, response)


class DryLedger(RunLedger):
    """The ledger of a dry run. It reads the real ledger, and writes nothing."""

    async def append(self, new: Sequence[Fact]) -> None:
        return

    async def _drop_keys(self, seqs: Sequence[int]) -> None:
        return


@cache
def _fact_parser() -> TypeAdapter[Fact]:
    return TypeAdapter(Fact)


def _belongs_to(pull_key: PullRequestKey) -> ColumnElement[bool]:
    return (facts.c.repository == pull_key.repository) & (facts.c.pull == pull_key.pull)


async def _seq_of(connection: AsyncConnection, run: str) -> int:
    """Returns the run's position in the order of all runs, or 0 if there is no such run."""
    return await connection.scalar(select(runs.c.seq).where(runs.c.id == run)) or 0


async def _insert(
    connection: AsyncConnection, pull_key: PullRequestKey, run: str, pool: str, new: Sequence[Fact]
) -> None:
    """Stores facts, and marks the proposals, verdicts and reproductions that they replace."""
    subjects = []
    for fact in new:
        if isinstance(fact, FindingProposed):
            # The first is the subject of the finding's earlier proposals, and the second that of its verdicts.
            subjects += [_subject_of(fact), fact.finding.id]
        elif isinstance(fact, ReproductionTried):
            subjects.append(_subject_of(fact))
    if subjects:
        is_current = (
            _belongs_to(pull_key) & facts.c.kind.in_(_REPLACEABLE_KINDS) & (facts.c.replaced_in == NOT_REPLACED)
        )
        replacing = facts.update().values(replaced_in=await _seq_of(connection, run))
        for batch in _batches(subjects):
            await connection.execute(replacing.where(is_current, facts.c.subject.in_(batch)))
    await connection.execute(facts.insert(), [_to_row(pull_key, run, pool, fact) for fact in new])
    # A run's other facts count once its state changes, which marks it.
    if any(isinstance(fact, Decided) or (not run and isinstance(fact, FindingProposed)) for fact in new):
        await stale.mark_pull(connection, pull_key)


def _subject_of(fact: Fact) -> str | None:
    """Returns what a proposal, a verdict or a reproduction is about, or None for any other fact.

    A proposal's subject includes the path. One proposal is thus kept for each path that a finding has had, since
    findings' ids are derived from paths.
    """
    if isinstance(fact, FindingProposed):
        return digest(fact.finding.id, fact.finding.path)
    if isinstance(fact, ReproductionTried):
        return digest("reproduction", fact.finding)
    return fact.finding if isinstance(fact, VerdictGiven) else None


def _to_row(pull_key: PullRequestKey, run: str, pool: str, fact: Fact) -> dict[str, Any]:
    key = fact.key if isinstance(fact, Keyed) else None
    return {
        "repository": pull_key.repository,
        "pull": pull_key.pull,
        "run": run,
        "at": time.time(),
        "kind": fact.kind,
        "pool": pool,
        "key": key or None,
        "subject": _subject_of(fact),
        "body": fact.model_dump_json(),
    }


async def _load_entries(connection: AsyncConnection, where: ColumnElement[bool]) -> list[LedgerEntry]:
    rows = await connection.execute(select(facts.c.run, facts.c.at, facts.c.body).where(where).order_by(facts.c.seq))
    return [LedgerEntry(run, at, _fact_parser().validate_json(body)) for run, at, body in rows]


def _batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[start : start + _BATCH_SIZE] for start in range(0, len(items), _BATCH_SIZE))
