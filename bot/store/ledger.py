"""The ledger in the database: facts are only ever added."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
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
    VerdictGiven,
)
from bot.core.runs.run import PullRequestKey, Run
from bot.core.value import digest
from bot.store import exchanges, spending
from bot.store.database import Database
from bot.store.runs import ensure_owned, lock_of
from bot.store.tables import NOT_REPLACED, facts, runs

# A key's result differs between runs only where its context did, so a few runs are enough to look through.
_RUNS_RECALLED = 4
# Facts of older runs lose their key once a recall has had to pass over this many.
_MOST_PASSED_OVER = 500
_REPLACEABLE = ("finding_proposed", "verdict_given")
_HISTORY = (*_REPLACEABLE, "comment_posted", "decided", "pushed")
Item = TypeVar("Item")
Stored = TypeVar("Stored", ChangePrepared, ChangeReviewed)


class Facts:
    """Reads the ledger, and records decisions, which belong to a pull request and to no run."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def of_run(self, run_id: str) -> list[Fact]:
        async with self._database.read() as connection:
            return [entry.fact for entry in await _entries(connection, facts.c.run == run_id)]

    async def history(self, pull_key: PullRequestKey, before: str | None = None) -> list[LedgerEntry]:
        """Returns all decisions and pushes, and what the runs before this one (or else all) found and posted.

        Each run proposes the open findings again. What that has replaced is left out, so the history stays short.
        """
        async with self._database.read() as connection:
            own = await _seq_of(connection, before) if before else NOT_REPLACED
            where = _at(pull_key) & facts.c.kind.in_(_HISTORY) & (facts.c.replaced_in >= own)
            if before:
                siblings = (runs.c.repository == pull_key.repository) & (runs.c.pull == pull_key.pull)
                is_earlier = facts.c.run.not_in(select(runs.c.id).where(siblings & (runs.c.seq >= own)))
                where &= is_earlier | facts.c.kind.in_(("decided", "pushed"))
            return await _entries(connection, where)

    async def pushes(self, pull_key: PullRequestKey) -> list[LedgerEntry]:
        async with self._database.read() as connection:
            return await _entries(connection, _at(pull_key) & (facts.c.kind == "pushed"))

    async def last_reviewed(self, pull_key: PullRequestKey, before: str = "") -> ChangeReviewed | None:
        """Returns the scopes of the latest run, other than `before`, that completed them all."""
        return await self._latest(ChangeReviewed, _at(pull_key) & (facts.c.run != before))

    async def prepared(self, run_id: str) -> ChangePrepared | None:
        return await self._latest(ChangePrepared, facts.c.run == run_id)

    async def _latest(self, kind: type[Stored], where: ColumnElement[bool]) -> Stored | None:
        query = select(facts.c.body).where(where, facts.c.kind == kind.model_fields["kind"].default)
        async with self._database.read() as connection:
            body = await connection.scalar(query.order_by(facts.c.seq.desc()).limit(1))
        return kind.model_validate_json(body) if body else None

    async def decide(self, pull_key: PullRequestKey, decision: Decided | Pushed) -> None:
        """Records it once, however often its origin is delivered."""
        async with self._database.write(lock_of(pull_key)) as connection:
            made = await _entries(connection, _at(pull_key) & (facts.c.kind == decision.kind))
            if decision not in (entry.fact for entry in made):
                await _insert(connection, pull_key, "", "", [decision])

    async def add(self, pull_key: PullRequestKey, new: Sequence[Fact]) -> None:
        """Records facts that belong to the pull request and to none of its runs."""
        async with self._database.write(lock_of(pull_key)) as connection:
            await _insert(connection, pull_key, "", "", new)


@dataclass(frozen=True, slots=True)
class RunLedger:
    """One run's handle. Runs of one repository share results if they have the same `pool`."""

    database: Database
    run: Run
    pool: str = ""
    account: spending.Account | None = None

    @property
    def run_id(self) -> str:
        return self.run.id

    async def append(self, new: Sequence[Fact]) -> None:
        locks = [lock_of(self.run.pull_key)]
        if self.account and any(isinstance(fact, CallCharged) for fact in new):
            locks.append(f"spend {self.account.installation}")
        async with self.database.write(*locks) as connection:
            await ensure_owned(connection, self.run)
            if self.account:
                await spending.book(connection, self.account, self.run.id, new)
            await _insert(connection, self.run.pull_key, self.run.id, self.pool, new)

    async def recall(self, keys: Collection[str]) -> Sequence[LedgerEntry]:
        shared = (facts.c.repository == self.run.pull_key.repository) & (facts.c.pool == self.pool)
        found: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        async with self.database.read() as connection:
            for some in _batches(list(keys)):
                query = select(facts.c.key, facts.c.run, facts.c.seq).where(facts.c.key.in_(some) & shared)
                for key, run, seq in await connection.execute(query.order_by(facts.c.seq)):
                    found[key][run].append(seq)
            latest = (seqs for by_run in found.values() for seqs in list(by_run.values())[-_RUNS_RECALLED:])
            wanted = sorted(seq for seqs in latest for seq in seqs)
            entries = [each for some in _batches(wanted) for each in await _entries(connection, facts.c.seq.in_(some))]
        older = (seqs for by_run in found.values() for seqs in list(by_run.values())[:-_RUNS_RECALLED])
        if len(passed_over := [seq for seqs in older for seq in seqs]) > _MOST_PASSED_OVER:
            await self._drop_keys(passed_over)
        return entries

    async def _drop_keys(self, seqs: Sequence[int]) -> None:
        """Takes facts out of the reach of `recall`, so that it does not get slower with each run.

        An unfinished run keeps its keys. It may yet complete a scope, which must not be recalled without its findings.
        """
        is_finished = exists().where(runs.c.id == facts.c.run, runs.c.state == "done")
        async with self.database.write(f"keys {self.run.pull_key.repository}") as connection:
            for some in _batches(seqs):
                await connection.execute(facts.update().where(facts.c.seq.in_(some), is_finished).values(key=None))

    async def keep_exchange(self, call: str, request: bytes, response: bytes) -> None:
        async with self.database.write(lock_of(self.run.pull_key)) as connection:
            await ensure_owned(connection, self.run)
            await exchanges.keep(self.database, connection, self.run.id, call, request, response)


class DryLedger(RunLedger):
    """Reads the real ledger and leaves no trace in it."""

    async def append(self, new: Sequence[Fact]) -> None:
        return

    async def _drop_keys(self, seqs: Sequence[int]) -> None:
        return


@cache
def _reader() -> TypeAdapter[Fact]:
    return TypeAdapter(Fact)


def _at(pull_key: PullRequestKey) -> ColumnElement[bool]:
    return (facts.c.repository == pull_key.repository) & (facts.c.pull == pull_key.pull)


async def _seq_of(connection: AsyncConnection, run: str) -> int:
    return await connection.scalar(select(runs.c.seq).where(runs.c.id == run)) or 0


async def _insert(
    connection: AsyncConnection, pull_key: PullRequestKey, run: str, pool: str, new: Sequence[Fact]
) -> None:
    """Stores facts, and marks the proposals and verdicts that their proposals replace."""
    proposals = [fact for fact in new if isinstance(fact, FindingProposed)]
    if subjects := [subject for fact in proposals for subject in (_subject_of(fact), fact.finding.id)]:
        standing = _at(pull_key) & facts.c.kind.in_(_REPLACEABLE) & (facts.c.replaced_in == NOT_REPLACED)
        replacing = facts.update().values(replaced_in=await _seq_of(connection, run))
        for some in _batches(subjects):
            await connection.execute(replacing.where(standing, facts.c.subject.in_(some)))
    await connection.execute(facts.insert(), [_row(pull_key, run, pool, fact) for fact in new])


def _subject_of(fact: Fact) -> str | None:
    """Names what a fact is about. A proposal is kept for each path that a finding has had, as ids are made of those."""
    if isinstance(fact, FindingProposed):
        return digest(fact.finding.id, fact.finding.path)
    return fact.finding if isinstance(fact, VerdictGiven) else None


def _row(pull_key: PullRequestKey, run: str, pool: str, fact: Fact) -> dict[str, Any]:
    return {
        "repository": pull_key.repository,
        "pull": pull_key.pull,
        "run": run,
        "at": time.time(),
        "kind": fact.kind,
        "pool": pool,
        "key": fact.key or None if isinstance(fact, Keyed) else None,
        "subject": _subject_of(fact),
        "body": fact.model_dump_json(),
    }


async def _entries(connection: AsyncConnection, where: ColumnElement[bool]) -> list[LedgerEntry]:
    rows = await connection.execute(select(facts.c.run, facts.c.at, facts.c.body).where(where).order_by(facts.c.seq))
    return [LedgerEntry(run, at, _reader().validate_json(body)) for run, at, body in rows]


def _batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[start : start + 900] for start in range(0, len(items), 900))
