import random
import string
from contextlib import asynccontextmanager

from bot.core.config.limits import Limits
from bot.source.git.objects import open_objects
from bot.source.git.snapshot import read_snapshot

ALPHANUMERIC = string.ascii_letters + string.digits


def random_text(length, seed=0, alphabet=ALPHANUMERIC):
    """Returns random text that is the same for the same arguments."""
    return "".join(random.Random(f"{seed} {length}").choices(alphabet, k=length))


def github_token(seed=0):
    return "ghp" + "_" + random_text(36, seed)


def numbered(count, word="line"):
    """Returns the text of a file with this many distinct lines."""
    return "".join(f"{word} {number}\n" for number in range(count))


@asynccontextmanager
async def open_snapshot(repo, base, head, rules=None, **limits):
    """Opens the snapshot of the change between two revisions. A `base` of None is the empty tree."""
    if base:
        base = repo.git("rev-parse", base)
    head = repo.git("rev-parse", head)
    object_format = repo.git("rev-parse", "--show-object-format")
    async with open_objects(repo.path / ".git/objects", object_format, Limits(**limits)) as objects:
        yield await read_snapshot(objects, base=base, head=head, rules=rules or base or head)


def by_path(snapshot):
    return {change.path: change for change in snapshot.changes}


def lose_object(repo, revision):
    """Deletes a loose object, as if the clone had never had it."""
    name = repo.git("rev-parse", revision)
    (repo.path / ".git/objects" / name[:2] / name[2:]).unlink()
