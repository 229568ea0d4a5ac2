"""Reads outcomes: figures, charts and lists. Each query covers only the repositories of its `Selection`."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from datetime import date, timedelta
from typing import Any

from sqlalchemy import (
    ColumnElement,
    FromClause,
    Integer,
    Select,
    Subquery,
    Table,
    Text,
    and_,
    case,
    cast,
    exists,
    func,
    select,
    true,
)

from bot.core.findings.learned import Lesson
from bot.core.findings.teaching import lesson_id
from bot.core.outcomes.figures import Figures, Overview, Point, empty_series, total
from bot.core.outcomes.listing import (
    DismissalReason,
    ListedAcceptance,
    ListedLesson,
    ListedPull,
    ListedRun,
    ListFilter,
    Page,
    Selection,
)
from bot.core.outcomes.rows import RunOutcome
from bot.core.runs.run import Run
from bot.store.database import Database
from bot.store.spending import DAY_SECONDS
from bot.store.tables import (
    acceptances,
    finding_outcomes,
    lesson_uses,
    lessons,
    pull_outcomes,
    repositories,
    run_outcomes,
    runs,
)

PAGE_SIZE = 50
_EVERYTHING = ListFilter()
_EPOCH = date(1970, 1, 1)
_Query = Select[*tuple[Any, ...]]


class OutcomeQueries:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def repository_names(self, selection: Selection) -> dict[str, str]:
        """Returns, by id, the names of the selected repositories that have had a run at any time."""
        query = select(repositories.c.id, repositories.c.name).where(_is_selected(selection))
        return {row.id: row.name for row in await self._rows(query.order_by(func.lower(repositories.c.name)))}

    async def overview(self, selection: Selection) -> Overview:
        by_id: dict[str, Figures] = defaultdict(Figures)
        for row in await self._rows(_run_totals(selection)):
            by_id[row.repository] = _figures_of_runs(row)
        found = finding_outcomes.c
        groups = (found.repository, found.severity, found.outcome, found.was_block, found.is_reproduced)
        query = select(*groups, func.count()).where(_within(selection, found.found)).group_by(*groups)
        for repository, severity, outcome, was_block, is_reproduced, count in await self._rows(query):
            figures = by_id[repository]
            figures.severities[severity] += count
            figures.outcomes[outcome] += count
            if was_block:
                figures.block_outcomes[outcome] += count
            if is_reproduced:
                figures.reproduced += count
            elif is_reproduced is not None:
                figures.not_reproduced += count
        accepted = select(acceptances.c.repository, func.count()).where(_within(selection, acceptances.c.at))
        for repository, count in await self._rows(accepted.group_by(acceptances.c.repository)):
            by_id[repository].acceptances = count
        # A repository that was deleted and made again has a new id, and the same name.
        by_name = defaultdict(list)
        for repository, name in (await self.repository_names(selection)).items():
            if repository in by_id:
                by_name[name].append(by_id[repository])
        named = {name: total(parts) for name, parts in by_name.items()}
        return Overview(total(named.values()), named)

    async def series(self, selection: Selection) -> list[Point]:
        """Returns a point for each day of the period, oldest first. With no `since`, from the first run."""
        run, found = run_outcomes.c, finding_outcomes.c
        day = self._day_of(run.started)
        sums = (func.count(run.seconds_to_verdict), func.sum(run.spend_usd), func.sum(run.unpriced_calls))
        of_runs = await self._rows(select(day, *sums).where(_within(selection, run.started)).group_by("day"))
        query = select(self._day_of(found.found), found.outcome, func.count()).where(_within(selection, found.found))
        of_findings = await self._rows(query.group_by("day", found.outcome))

        days = [row.day for row in (*of_runs, *of_findings)]
        if selection.since is not None:
            days.append(int(selection.since // DAY_SECONDS))
        last = math.ceil(min(selection.until or math.inf, time.time()) / DAY_SECONDS) - 1
        points = empty_series(_date(min(days)), _date(max(last, *days))) if days else {}
        for number, reviews, spend, unpriced in of_runs:
            point = points[_date(number)]
            point.reviews += reviews
            point.spend_usd += spend
            point.unpriced_calls += unpriced
        for number, outcome, count in of_findings:
            points[_date(number)].outcomes[outcome] += count
        return list(points.values())

    async def acceptances(self, selection: Selection, limit: int | None = None) -> list[ListedAcceptance]:
        """Returns the period's acceptances, newest first."""
        row = acceptances.c
        query = select(_name_of(acceptances), row.pull, row.at, row.accepted_by, row.reason)
        query = query.where(_within(selection, row.at)).order_by(row.at.desc()).limit(limit)
        return [ListedAcceptance(*each) for each in await self._rows(query)]

    async def dismissal_reasons(self, selection: Selection, limit: int | None = None) -> list[DismissalReason]:
        """Returns the reasons for which the period's findings were dismissed, the most frequent first."""
        found = finding_outcomes.c
        query = select(func.min(found.reason), func.count()).group_by(func.lower(found.reason))
        query = query.where(_within(selection, found.found), found.outcome == "dismissed")
        query = query.order_by(func.count().desc(), func.max(found.found).desc()).limit(limit)
        return [DismissalReason(*row) for row in await self._rows(query)]

    async def lessons(self, selection: Selection, limit: int | None = None) -> list[ListedLesson]:
        """Returns the lessons in force, whenever they were taught: the most used in the period first."""
        use = lesson_uses.c
        groups = (use.repository, use.lesson, use.waived)
        counts = select(*groups, func.count()).where(_within(selection, use.at)).group_by(*groups)
        uses = {(repository, lesson, waived): count for repository, lesson, waived, count in await self._rows(counts)}
        query = select(lessons, _name_of(lessons)).where(lessons.c.repository.in_(_ids(selection)))
        listed = []
        for row in await self._rows(query.where(lessons.c.forgotten_at.is_(None)).order_by(lessons.c.at.desc())):
            name, paths = lesson_id(row.number), json.loads(row.paths)
            lesson = Lesson(id=name, text=row.text, paths=paths, by=row.author, at=row.at, pull=row.pull)
            waived, asked_for = (uses.get((row.repository, name, kind), 0) for kind in (True, False))
            listed.append(ListedLesson(row.name, lesson, waived, asked_for))
        return sorted(listed, key=lambda each: -each.waived - each.asked_for)[:limit]

    async def pulls(
        self, selection: Selection, only: ListFilter = _EVERYTHING, page: int = 1, size: int = PAGE_SIZE
    ) -> Page[ListedPull]:
        """Lists pull requests by the start of their latest review, newest first. That must be in the period."""
        rows, place = await self._page(pull_outcomes, selection, only, page, size)
        pull = rows.c
        shown = (pull.pull, pull.title, pull.author, pull.state, pull.run, pull.started, pull.verdict)
        query = select(_name_of(rows), *shown, exists().where(runs.c.id == pull.run)).order_by(*_newest_first(rows))
        return Page([ListedPull(*row) for row in await self._rows(query)], *place)

    async def runs(
        self, selection: Selection, only: ListFilter = _EVERYTHING, page: int = 1, size: int = PAGE_SIZE
    ) -> Page[ListedRun]:
        """Lists the reviews that started in the period, newest first."""
        rows, place = await self._page(run_outcomes, selection, only, page, size)
        run, pull = rows.c, pull_outcomes.c
        title = select(pull.title).where(pull.repository == run.repository, pull.pull == run.pull).scalar_subquery()
        own = [run[each.name] for each in fields(RunOutcome)]
        query = select(_name_of(rows), run.pull, title, exists().where(runs.c.id == run.id), *own)
        found = await self._rows(query.order_by(*_newest_first(rows)))
        return Page([ListedRun(row[0], row[1], row[2], RunOutcome(*row[4:]), row[3]) for row in found], *place)

    async def stored_runs(self, selection: Selection, only: ListFilter, limit: int) -> list[Run]:
        """Returns the latest runs that have not been pruned, of any kind, newest first."""
        query = select(runs.c.body).join(run_outcomes, run_outcomes.c.id == runs.c.id)
        query = query.where(_matches(run_outcomes, selection, only)).order_by(runs.c.seq.desc()).limit(limit)
        return [Run.model_validate_json(body) for (body,) in await self._rows(query)]

    async def _page(
        self, table: Table, selection: Selection, only: ListFilter, number: int, size: int
    ) -> tuple[Subquery, tuple[int, int, int]]:
        """Returns the rows of the page with this number, or of the nearest, and `Page`'s total, number and pages."""
        where = _matches(table, selection, only) & table.c.verdict.is_not(None)
        [(count,)] = await self._rows(select(func.count()).where(where))
        pages = max(math.ceil(count / size), 1)
        number = min(max(number, 1), pages)
        # Sorting only the keys is several times quicker than sorting whole rows.
        keys = select(*table.primary_key).where(where).order_by(*_newest_first(table))
        on_page = keys.limit(size).offset((number - 1) * size).subquery()
        rows = select(table).join(on_page, and_(*(key == on_page.c[key.name] for key in table.primary_key)))
        return rows.subquery(), (count, number, pages)

    async def _rows(self, query: _Query) -> Sequence[Any]:
        async with self._database.read() as connection:
            return (await connection.execute(query)).all()

    def _day_of(self, seconds: ColumnElement[float]) -> ColumnElement[int]:
        """Returns the number of a time's day. SQLite's cast rounds down, and PostgreSQL's to the nearest."""
        days = seconds / DAY_SECONDS
        return cast(days if self._database.file else func.floor(days), Integer).label("day")


def _matches(table: Table, selection: Selection, only: ListFilter) -> ColumnElement[bool]:
    """Returns the condition for a row of `pull_outcomes` or `run_outcomes` to pass the filters."""
    where = _within(selection, table.c.started)
    if only.verdict:
        where &= table.c.verdict == only.verdict
    if only.number is not None:
        # No database takes a larger integer, and no pull request has such a number.
        where &= table.c.pull == min(only.number, 2**63 - 1)
    if only.author:
        where &= func.lower(table.c.author) == _as_name(only.author).removeprefix("@")
    return where


def _as_name(text: str) -> str:
    """Returns a name as it is compared. PostgreSQL refuses a NUL, and no name has the character that replaces it."""
    return text.strip().lower().encode(errors="replace").decode().replace("\0", "?")


def _is_selected(selection: Selection) -> ColumnElement[bool]:
    name = func.lower(repositories.c.name)
    where = repositories.c.name != ""
    if selection.repository_ids is not None:
        where &= repositories.c.id.in_(selection.repository_ids)
    if selection.owner:
        where &= name.startswith(f"{_as_name(selection.owner)}/", autoescape=True)
    if selection.repository:
        where &= name == _as_name(selection.repository)
    return where


def _ids(selection: Selection) -> _Query:
    return select(repositories.c.id).where(_is_selected(selection)).correlate(None)


def _within(selection: Selection, moment: Any) -> ColumnElement[bool]:
    """Returns the condition that a row is of a selected repository, and has its column `moment` in the period."""
    return and_(
        moment.table.c.repository.in_(_ids(selection)),
        true() if selection.since is None else moment >= selection.since,
        true() if selection.until is None else moment < selection.until,
    )


def _newest_first(table: FromClause) -> tuple[ColumnElement[Any], ...]:
    return table.c.started.desc(), table.c.repository, table.c.pull


def _name_of(table: FromClause) -> ColumnElement[str]:
    return select(repositories.c.name).where(repositories.c.id == table.c.repository).label("name")


def _run_totals(selection: Selection) -> _Query:
    run = run_outcomes.c
    has_verdict = run.seconds_to_verdict.is_not(None)
    is_fresh = has_verdict & (run.reused_lines == 0) & (run.unpriced_calls == 0) & (run.reserved_usd == 0)
    summed = ("calls", "unpriced_calls", "spend_usd", "reserved_usd")
    return (
        select(
            run.repository,
            func.count(case((has_verdict, run.pull)).distinct()).label("pull_requests"),
            # SQLite has no percentiles, and one text is much quicker to fetch than a row for each review.
            func.aggregate_strings(cast(run.seconds_to_verdict, Text), " ").label("seconds"),
            *(func.sum(run[name]).label(name) for name in summed),
            func.sum(run.reused_lines).filter(has_verdict).label("reused_lines"),
            func.sum(run.spend_usd).filter(is_fresh).label("fresh_usd"),
            func.sum(run.reviewed_lines).filter(is_fresh).label("fresh_lines"),
        )
        .where(_within(selection, run.started))
        .group_by(run.repository)
    )


def _figures_of_runs(row: Any) -> Figures:
    seconds, reused_lines = list(map(float, (row.seconds or "").split())), row.reused_lines or 0
    return Figures(
        pull_requests=row.pull_requests,
        reviews=len(seconds),
        seconds_to_verdict=seconds,
        calls=row.calls,
        unpriced_calls=row.unpriced_calls,
        priced_usd=row.spend_usd,
        reserved_usd=row.reserved_usd,
        reused_lines=reused_lines,
        estimated_lines=reused_lines if row.fresh_lines else 0,
        estimated_usd=reused_lines * row.fresh_usd / row.fresh_lines if row.fresh_lines else 0,
    )


def _date(day: int) -> date:
    return _EPOCH + timedelta(days=day)
