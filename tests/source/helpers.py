import random
import string

from bot.core.limits import Limits
from bot.source.snapshot import open_snapshot

ALPHANUMERIC = string.ascii_letters + string.digits


def noise(length, seed=0, alphabet=ALPHANUMERIC):
    return "".join(random.Random(f"{seed} {length}").choices(alphabet, k=length))


def github_token(seed=0):
    return "ghp" + "_" + noise(36, seed)


def numbered(count, word="line"):
    return "".join(f"{word} {number}\n" for number in range(count))


def between(repo, base, head, **limits):
    return open_snapshot(repo.path / ".git", base=base, head=head, rules=base or head, limits=Limits(**limits))


def by_path(snapshot):
    return {change.path: change for change in snapshot.changes}


def lose_object(repo, revision):
    name = repo.git("rev-parse", revision)
    (repo.path / ".git/objects" / name[:2] / name[2:]).unlink()
