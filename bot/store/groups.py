"""The pull requests of each merge group, kept so that the group's check can follow theirs."""

import time
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, fields

from sqlalchemy import select

from bot.store.database import Database
from bot.store.tables import group_members


@dataclass(frozen=True, slots=True)
class Member:
    """A pull request, at the `head` with which it entered the group whose commit is `group_head`."""

    repository: str
    group_head: str
    pull: str
    head: str
    base_ref: str
    check_name: str


class Groups:
    """The table of merge groups' members."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, members: Sequence[Member]) -> None:
        insert = self._database.insert(group_members).on_conflict_do_nothing()
        async with self._database.write() as connection:
            await connection.execute(insert, [asdict(member) | {"created": time.time()} for member in members])

    async def members(self, repository: str, group_head: str) -> list[Member]:
        """Returns a group's pull requests, in the order of their numbers."""
        query = select(*(group_members.c[field.name] for field in fields(Member))).where(
            group_members.c.repository == repository, group_members.c.group_head == group_head
        )
        async with self._database.read() as connection:
            return sorted((Member(*row) for row in await connection.execute(query)), key=lambda each: int(each.pull))

    async def containing(self, repository: str, heads: Collection[str]) -> set[str]:
        """Returns the commits of the groups that contain one of these heads, or whose own commit is one of them."""
        query = select(group_members.c.group_head).where(
            group_members.c.repository == repository,
            group_members.c.head.in_(heads) | group_members.c.group_head.in_(heads),
        )
        async with self._database.read() as connection:
            return set(await connection.scalars(query))

    async def remove(self, repository: str, group_head: str) -> None:
        in_group = (group_members.c.repository == repository) & (group_members.c.group_head == group_head)
        async with self._database.write() as connection:
            await connection.execute(group_members.delete().where(in_group))
