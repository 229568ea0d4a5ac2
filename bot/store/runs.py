"""The table of runs: a pull request's runs work one after another, and each is owned by one job at a time."""

import time
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, bindparam, func, select, true
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.core.config.stored import may_authors_decide
from bot.core.errors import RunRevoked
from bot.core.runs import lifecycle
from bot.core.runs.lifecycle import Transition
from bot.core.runs.run import PullRequestKey, Run, StopReason
from bot.core.verdict.report import Problem
from bot.store import stale
from bot.store.database import Database
from bot.store.tables import pulls, repositories, runs

# Built once, since building these takes longer than running them.
_SELECT_IF_OWNED = select(runs.c.body).where(runs.c.id == bindparam("run"), runs.c.epoch == bindparam("owned_epoch"))
_SAVE = runs.update().where(runs.c.id == bindparam("run"))


def pull_lock(pull_key: PullRequestKey) -> str:
    """Returns the name of the lock that every write to this pull request's runs and facts takes."""
    return f"pull {pull_key.repository} {pull_key.pull}"


class Runs:
    """Reads runs, and stores the transitions of `bot.core.runs.lifecycle`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, run: Run) -> Run:
        """Stores a new run and returns it. If the id is already stored, returns that run instead."""
        run = run.model_copy(update={"created": time.time()})
        async with self._database.write(pull_lock(run.pull_key)) as connection:
            if stored := await _select(connection, runs.c.id == run.id):
                return stored[0]
            await connection.execute(runs.insert().values(id=run.id, **run.pull_key.model_dump(), **_columns(run)))
            # A branch that is reviewed from the command line (installation 0) counts as closed, so it can be pruned.
            state = {"installation": run.installation, "is_open": run.installation != 0, "touched": run.created}
            insert = self._database.insert(pulls).values(**run.pull_key.model_dump(), **state)
            await connection.execute(insert.on_conflict_do_update(index_elements=["repository", "pull"], set_=state))
            await record_installation(self._database, connection, run.pull_key.repository, run.installation)
            await stale.mark_pull(connection, run.pull_key, run.id)
        return run

    async def get(self, run_id: str) -> Run | None:
        async with self._database.read() as connection:
            return next(iter(await _select(connection, runs.c.id == run_id)), None)

    async def of_pull(self, pull_key: PullRequestKey) -> list[Run]:
        """Returns the pull request's runs, oldest first."""
        async with self._database.read() as connection:
            return await _select(connection, _belongs_to(pull_key))

    async def of_commit(self, repository: str, head: str, base_ref: str | None = None) -> list[Run]:
        """Returns the runs of all pull requests at one head, against one base or any, oldest first."""
        async with self._database.read() as connection:
            found = await _select(connection, (runs.c.repository == repository) & (runs.c.head == head))
        return [run for run in found if base_ref in (None, run.base_ref)]

    async def latest_reviews_into(self, repository: str, base_ref: str) -> list[Run]:
        """Returns, for each open pull request, its latest review against this base."""
        is_open = select(pulls.c.pull).where(pulls.c.repository == repository, pulls.c.is_open)
        where = (runs.c.repository == repository) & (runs.c.base_ref == base_ref) & runs.c.pull.in_(is_open)
        async with self._database.read() as connection:
            found = await _select(connection, where)
        # The runs come oldest first, so each later one replaces its pull request's entry.
        latest = {run.pull_key: run for run in found if run.request.kind == "review"}
        return list(latest.values())

    async def one_for_each_base(self) -> list[Run]:
        """Returns a recent run for each branch, of any repository, that is the base of an open pull request."""
        is_open = (pulls.c.repository == runs.c.repository) & (pulls.c.pull == runs.c.pull) & pulls.c.is_open
        newest = select(func.max(runs.c.seq)).where(is_open).group_by(runs.c.repository, runs.c.base_ref)
        async with self._database.read() as connection:
            return await _select(connection, runs.c.seq.in_(newest.correlate(None)))

    async def is_open(self, pull_key: PullRequestKey) -> bool:
        query = select(pulls.c.is_open).where(pulls.c.repository == pull_key.repository, pulls.c.pull == pull_key.pull)
        async with self._database.read() as connection:
            return bool(await connection.scalar(query))

    async def pulls_of(self, repository: str, *, only_open: bool = False) -> list[PullRequestKey]:
        """Returns the repository's pull requests, the most recently used first."""
        query = select(pulls.c.pull).where(pulls.c.repository == repository).order_by(pulls.c.touched.desc())
        async with self._database.read() as connection:
            names = await connection.scalars(query.where(pulls.c.is_open) if only_open else query)
            return [PullRequestKey(repository=repository, pull=name) for name in names]

    async def recent(self, limit: int) -> list[Run]:
        """Returns the latest runs, newest first."""
        query = select(runs.c.body).order_by(runs.c.seq.desc()).limit(limit)
        async with self._database.read() as connection:
            return [Run.model_validate_json(body) for body in await connection.scalars(query)]

    async def of_command_line(self) -> list[Run]:
        """Returns the runs that no server made, oldest first."""
        is_local = select(pulls.c.repository).where(pulls.c.installation == 0)
        async with self._database.read() as connection:
            return [run for run in await _select(connection, runs.c.repository.in_(is_local)) if not run.installation]

    async def count_unfinished(self) -> dict[str, int]:
        """Returns the number of the servers' unfinished runs in each state.

        Runs of the command line are left out, since one that was killed stays `running` and no job will take it.
        """
        states = lifecycle.UNFINISHED
        served = (pulls.c.repository == runs.c.repository) & (pulls.c.pull == runs.c.pull) & (pulls.c.installation != 0)
        query = select(runs.c.state, func.count()).where(served, runs.c.state.in_(states)).group_by(runs.c.state)
        async with self._database.read() as connection:
            return dict.fromkeys(states, 0) | {row[0]: row[1] for row in await connection.execute(query)}

    async def reload(self, run: Run) -> Run:
        """Returns the run as it is stored now. Raises RunRevoked if its owner has changed since `run` was read."""
        async with self._database.read() as connection:
            return await ensure_owned(connection, run)

    async def apply(self, run: Run, transition: Transition) -> Run:
        """Applies a transition to the stored run, and returns the result. Raises RunRevoked as `reload` does."""
        async with self._database.write(pull_lock(run.pull_key)) as connection:
            return await _apply(connection, await ensure_owned(connection, run), transition)

    async def claim_new(self, run: Run) -> Run | None:
        """Takes a run in order to create its check. Returns None if it is no longer new."""
        async with self._database.write(pull_lock(run.pull_key)) as connection:
            found = await _select(connection, (runs.c.id == run.id) & (runs.c.state == "new"))
            return await _apply(connection, found[0], lifecycle.ClaimNew()) if found else None

    async def claim(self, pull_key: PullRequestKey, job_id: str) -> Run | None:
        """Takes the pull request's next run. Returns None if there is none, it is not due, or another job owns it."""
        async with self._database.write(pull_lock(pull_key)) as connection:
            run = await _next_run(connection, pull_key)
            if run is None or not lifecycle.can_claim(run, job_id, time.time()):
                return None
            return await _apply(connection, run, lifecycle.ClaimRun(job_id))

    async def next_due(self, pull_key: PullRequestKey) -> float | None:
        """Returns the time at which to try `claim` again, or None if no run is waiting or running."""
        async with self._database.read() as connection:
            run = await _next_run(connection, pull_key)
        return run.wake_at if run else None

    async def request_stop(
        self, pull_key: PullRequestKey, run_ids: Collection[str], reason: StopReason, notice: Problem
    ) -> None:
        """Asks for these runs to end, whichever job owns them."""
        async with self._database.write(pull_lock(pull_key)) as connection:
            for run in await _select(connection, runs.c.id.in_(run_ids)):
                await _apply(connection, run, lifecycle.RequestStop(reason, notice))

    async def mark_closed(self, pull_key: PullRequestKey) -> None:
        closing = pulls.update().where((pulls.c.repository == pull_key.repository) & (pulls.c.pull == pull_key.pull))
        async with self._database.write(pull_lock(pull_key)) as connection:
            await connection.execute(closing.values(is_open=False, touched=time.time()))
            await stale.mark_pull(connection, pull_key)

    async def repository_ids(self) -> set[str]:
        async with self._database.read() as connection:
            return set(await connection.scalars(select(pulls.c.repository).distinct()))

    async def last_valid_config(self, repository: str) -> str | None:
        """Returns the JSON of the repository's last config that had no mistake, if one is stored."""
        async with self._database.read() as connection:
            query = select(repositories.c.last_valid_config).where(repositories.c.id == repository)
            config: str | None = await connection.scalar(query)
            return config

    async def save_valid_config(self, repository: str, config: str | None) -> None:
        before = await self.last_valid_config(repository)
        if config == before:
            return
        values = {"last_valid_config": config}
        insert = self._database.insert(repositories).values(id=repository, **values)
        async with self._database.write(f"lessons {repository}") as connection:
            # This setting decides which lessons and dismissals hold in a pull request, and so its present verdict.
            if may_authors_decide(config) != may_authors_decide(before):
                await stale.mark_pulls(connection, repository, true())
            await connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_=values))


async def record_installation(
    database: Database, connection: AsyncConnection, repository: str, installation: int
) -> None:
    """Records whose a repository is now, so that an uninstall finds its data after its pull requests are pruned."""
    if (
        await connection.scalar(select(repositories.c.installation).where(repositories.c.id == repository))
        != installation
    ):
        values = {"installation": installation}
        insert = database.insert(repositories).values(id=repository, **values)
        await connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_=values))


async def _next_run(connection: AsyncConnection, pull_key: PullRequestKey) -> Run | None:
    return lifecycle.next_run(await _select(connection, _belongs_to(pull_key) & (runs.c.state != "done")))


def _belongs_to(pull_key: PullRequestKey) -> ColumnElement[bool]:
    return (runs.c.repository == pull_key.repository) & (runs.c.pull == pull_key.pull)


def _columns(run: Run) -> dict[str, Any]:
    return {
        "state": run.state,
        "epoch": run.epoch,
        "head": run.head,
        "base_ref": run.base_ref,
        "body": run.model_dump_json(),
    }


async def _select(connection: AsyncConnection, where: ColumnElement[bool]) -> list[Run]:
    bodies = await connection.scalars(select(runs.c.body).where(where).order_by(runs.c.seq))
    return list(map(_parse_run, bodies))


@lru_cache(maxsize=2000)
def _parse_run(body: str) -> Run:
    """Parses a stored run. A pull request's runs are read many times for each push, and finished ones do not change."""
    return Run.model_validate_json(body)


async def ensure_owned(connection: AsyncConnection, run: Run) -> Run:
    """Returns the stored run. Raises RunRevoked if it has been deleted, or its owner has changed."""
    body = await connection.scalar(_SELECT_IF_OWNED, {"run": run.id, "owned_epoch": run.epoch})
    if body is None:
        raise RunRevoked
    return Run.model_validate_json(body)


async def _apply(connection: AsyncConnection, run: Run, transition: Transition) -> Run:
    changed = transition.apply(run, time.time())
    if changed != run:
        await connection.execute(_SAVE, {"run": run.id, **_columns(changed)})
    if (changed.state, changed.outcome, changed.stop) != (run.state, run.outcome, run.stop):
        await stale.mark_pull(connection, run.pull_key, run.id)
    return changed
