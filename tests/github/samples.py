"""A change with two hunks in cart.py, which show lines 7 to 13 and 37 to 43."""

from bot.github.posting import CommentPoster
from bot.github.values import FindingComment


def numbered_lines(changed=()):
    return "".join(f"{'changed' if number in changed else 'line'} {number}\n" for number in range(1, 61))


BEFORE = {"cart.py": numbered_lines(), "gone.py": "old = 1\n"}
AFTER = {"cart.py": numbered_lines({10, 40}), "gone.py": None, "logo.bin": b"\0\1\2"}


def finding(id, start=10, end=None, path="cart.py", side="new"):
    return FindingComment(id, path, side, start, end or start, f"{id} with suggestion", f"{id} plain")


async def ignore(*arguments):
    pass


async def post(repository, pull, comments, limit=20, guard=ignore, accepted=None):
    """Posts the comments. Pass the same `accepted` set to several calls to imitate a run's record of them."""
    accepted = set() if accepted is None else accepted

    async def remember(ids):
        accepted.update(ids)

    posting = CommentPoster(repository, pull.number, pull.head, "{} findings".format, guard, remember, ignore)
    return await posting.post(comments, limit, accepted)


def visible_bodies(comments):
    """Returns the comments' bodies as a person sees them, without their markers."""
    return [comment["body"].rpartition("\n\n<!--")[0] for comment in comments]


def requests_to(github, method, ending=""):
    """Returns the requests that GitHub received with this method and this end of path."""
    return [request for request in github.requests if request.method == method and request.path.endswith(ending)]
