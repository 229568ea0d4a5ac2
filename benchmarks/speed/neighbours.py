"""How long a one-line review takes while another installation has more to write than GitHub's pace allows."""

import asyncio
import time

from bot.github.throttle import WRITES_PER_MINUTE
from testkit.harness import World, until

CROWDS = (40, 400)
_AT_ONCE = 20
_PATIENCE_SECONDS = 900


async def neighbour_seconds(world: World, pulls: int) -> float:
    """Returns the seconds from the delivery of a one-line pull request to its completed check.

    It is delivered once another installation has opened `pulls` small ones and used up a minute's writes.
    """
    github, busy, quiet = world.github, world.repo(), world.repo()
    crowd = [await busy.open_pull({f"file{n}.py": f"x = {n}\n"}, deliver=False) for n in range(pulls)]
    neighbour = await quiet.open_pull({"tax.py": "TAX = 1\n"}, deliver=False)
    for first in range(0, pulls, _AT_ONCE):
        await asyncio.gather(*(github.redeliver(pull.last_delivery) for pull in crowd[first : first + _AT_ONCE]))

    def writes() -> int:
        return sum(each.method != "GET" and f"/{busy.full_name}/" in each.path for each in github.requests)

    await until(lambda: writes() >= WRITES_PER_MINUTE, _PATIENCE_SECONDS)
    started = time.perf_counter()
    await github.redeliver(neighbour.last_delivery)
    await neighbour.wait_for_check(timeout=_PATIENCE_SECONDS)
    return time.perf_counter() - started
