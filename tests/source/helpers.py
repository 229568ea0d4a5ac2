import random
import string
from contextlib import asynccontextmanager

from bot.core.config.limits import Limits
from bot.source.git.objects import open_objects
from bot.source.git.snapshot import read_snapshot

ALPHANUMERIC = string.ascii_letters + string.digits


def noise(length, seed=0, alphabet=ALPHANUMERIC):
    return "".join(random.Random(f"{seed} {length}").choices(alphabet, k=length))


def github_token(seed=0):
    return "ghp" + "_" + noise(36, seed)


def numbered(count, word="line"):
    return "".join(f"{word} {number}\n" for number in range(count))


@asynccontextmanager
async def between(repo, base, head, **limits):
    base, head = (revision and repo.git("rev-parse", revision) for revision in (base, head))
    object_format = repo.git("rev-parse", "--show-object-format")
    async with open_objects(repo.path / ".git/objects", object_format, Limits(**limits)) as objects:
        yield await read_snapshot(objects, base=base, head=head, rules=base or head)


def by_path(snapshot):
    return {change.path: change for change in snapshot.changes}


def lose_object(repo, revision):
    name = repo.git("rev-parse", revision)
    (repo.path / ".git/objects" / name[:2] / name[2:]).unlink()
