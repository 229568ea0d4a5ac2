"""What people do to each pull request, and what is therefore true of each of its heads."""

import asyncio
from contextlib import suppress

from bot.github.bodies import marker_key
from testkit.scripts import module

MAX_CALLS = 40
# One repository lowers its budget and sends more than that covers, until its installation's day is spent too.
LOW_BUDGET_CALLS = 6
LOW_BUDGET_CONFIG = {".github/diffproof.yml": f"limits:\n  max_calls: {LOW_BUDGET_CALLS}\n  max_request_bytes: 16384\n"}
DAILY_BYTES = 500_000
_LONGEST_WAIT = 240


class Story:
    """The life of one pull request. A `thrifty` one is in the repository with the low budget.

    Its files lie in a folder named `tag`, by which the model's requests can be told apart.
    """

    def __init__(self, tag, repo, rng, tally, thrifty):
        self.tag, self.repo, self.thrifty = tag, repo, thrifty
        self.pull = None
        self.bugs_at = {}  # the faulty files of each head
        self.dismissed = set()
        self.asked_for_help = 0
        self._rng, self._tally = rng, tally
        self._files = 0
        self._to_redeliver = []
        self._arrived = False

    async def play(self):
        files = [self._new_file() for _ in range(12 if self.thrifty else self._rng.randint(1, 3))]
        self.pull = await self.repo.open_pull(dict(files), deliver=False)
        self.bugs_at[self.pull.head] = {path for path, text in files if "BUG" in text}
        await self._deliver()
        actions = 0 if self.thrifty else self._rng.choice((0, 0, 1, 1, 2))
        for _ in range(actions):
            await self._wait(self._rng.choice((0.3, 2, _LONGEST_WAIT)))
            await self._rng.choice((self._add, self._add, self._fix, self._ask, self._dismiss, self._help))()
            await self._deliver()
        for delivery in reversed(self._to_redeliver):
            self._arrived |= (await self.repo.github.redeliver(delivery)).ok
        await self._wait(_LONGEST_WAIT)

    def _new_file(self):
        self._files += 1
        name = f"{self.tag}_{self._files}"
        bug = f"{name}_rate = -1  # BUG\n" if self._rng.random() < 0.3 else ""
        return f"{self.tag}/part{self._files}.py", module(name, 8 if self.thrifty else 1) + bug

    async def _push(self, path, text):
        bugs = self.bugs_at[self.pull.head] - {path} | ({path} if "BUG" in text else set())
        self.bugs_at[await self.pull.push({path: text}, deliver=False)] = bugs
        self._tally["pushes"] += 1

    async def _add(self):
        await self._push(*self._new_file())

    async def _fix(self):
        bugs = sorted(self.bugs_at[self.pull.head])
        if bugs:
            await self._push(bugs[0], module(f"{self.tag}_mended", 1))
        else:
            await self._add()

    async def _command(self, text):
        await self.pull.comment(text, deliver=False)
        self._tally["commands"] += 1

    async def _ask(self):
        await self._command("/review")

    async def _help(self):
        self.asked_for_help += 1
        await self._command("/review help")

    async def _dismiss(self):
        if not self.pull.review_comments:
            await self._ask()
            return
        comment = self.pull.review_comments[0]
        self.dismissed.add(comment["path"])
        await self._command(f"/review dismiss {marker_key(comment['body'], 'finding')} It is meant.")

    async def _deliver(self):
        github, delivery = self.repo.github, self.pull.last_delivery
        mode = self._rng.choices(("once", "duplicated", "delayed"), (6, 2, 2))[0]
        if mode != "once":
            self._tally[f"deliveries {mode}"] += 1
            self._to_redeliver.append(delivery)
        self._arrived = mode != "delayed" and (await github.redeliver(delivery)).ok

    async def _wait(self, seconds):
        if not self.pull.checks and not self._arrived:
            await asyncio.sleep(0.3)
            return
        with suppress(AssertionError):
            await self.pull.wait_for_check(timeout=seconds)
