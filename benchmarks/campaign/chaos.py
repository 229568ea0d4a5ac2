"""The faults: in our processes, in front of them, at GitHub and at the model's provider."""

import asyncio
import re
import time
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web

from testkit.model import error, hang_up, interrupted, stall
from testkit.scripts import reviewer

# Longer than a worker may be silent, so that its jobs are taken over before it wakes.
_LONG_FREEZE = 35
_MODEL_FAULTS = (error(500), error(529), hang_up(), stall())
_RATE_REFUSALS = (error(429, retry_after=1), error(429, message="Please try again in 1.5s."), error(429))


class Chaos:
    """`chance(name)` gives each source of faults a seeded generator of its own."""

    def __init__(self, github, chance, tally):
        self.model_calls = []  # (story's tag, UTC day, bytes)
        self.slowest_stop = 0
        self._github, self._chance, self._tally = github, chance, tally
        self._model_chance, self._proxy_chance = chance("model"), chance("proxy")
        self._model_is_down = False
        self._calm = asyncio.Event()

    @asynccontextmanager
    async def raging(self, processes, pace):
        """Leaves every process running. `pace` is the usual number of GitHub requests between two process faults."""
        self._github.random_faults(0.03, self._chance("github").random())
        async with asyncio.TaskGroup() as group:
            group.create_task(self._cause_outages(self._chance("outages"), pace))
            for number, process in enumerate(processes):
                group.create_task(self._torment(process, self._chance(f"process {number}"), pace * len(processes)))
            yield
            self._calm.set()
        self._github.random_faults(0)

    async def model(self, seen):
        luck = self._model_chance.random() + self._calm.is_set()
        if luck < 0.1:  # A refusal for rate is not a call, so the audit does not hold it against the budget.
            self._tally["rate refusals"] += 1
            return self._model_chance.choice(_RATE_REFUSALS)
        tag = re.search(r"\bchange\d+(?=/)", seen.opening)[0]
        self.model_calls.append((tag, int(time.time() // 86_400), len(seen.body)))
        await asyncio.sleep(self._model_chance.uniform(0, 0.6))
        if self._model_is_down or (not self._calm.is_set() and self._model_chance.random() < 0.08):
            self._tally["model errors"] += 1
            return error(503) if self._model_is_down else self._model_chance.choice(_MODEL_FAULTS)
        if luck < 0.15:
            self._tally["cut streams"] += 1
            how = self._model_chance.choice(("close", "abort", "error"))
            return interrupted(reviewer(seen), how, self._model_chance.uniform(0, 0.7))
        return reviewer(seen)

    @asynccontextmanager
    async def proxy(self, servers):
        """Yields the address of a reverse proxy that loses some deliveries, and the answers to some others."""

        async def forward(request):
            luck, server = self._proxy_chance.random() + self._calm.is_set(), self._proxy_chance.choice(servers)
            body, status = await request.read(), 502
            try:
                if luck > 0.05:
                    async with session.post(f"{server.url}/webhook", data=body, headers=request.headers) as answer:
                        status = answer.status if luck > 0.08 else 502
            except (aiohttp.ClientError, TimeoutError):
                pass
            return web.Response(status=status)

        app = web.Application()
        app.router.add_post("/webhook", forward)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=9)) as session:
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            try:
                yield f"http://127.0.0.1:{runner.addresses[0][1]}/webhook"
            finally:
                await runner.cleanup()

    async def _lasts(self, seconds):
        """Whether the storm outlasts this time."""
        try:
            await asyncio.wait_for(self._calm.wait(), seconds)
        except TimeoutError:
            return True
        return False

    async def _lasts_through(self, requests):
        """Counting work and not time gives a slow machine as many faults a review as a quick one."""
        goal = len(self._github.requests) + requests
        while await self._lasts(0.02):
            if len(self._github.requests) >= goal:
                return True
        return False

    async def _torment(self, process, chance, pace):
        while await self._lasts_through(pace * chance.uniform(0.3, 1.7)):
            assert process.process.returncode is None, f"A process ended by itself:\n{process.log[-3000:]}"
            fault = chance.choices(("kills", "stops", "short freezes", "long freezes"), (5, 2, 2, 1.5))[0]
            self._tally[fault] += 1
            if fault == "kills":
                await process.kill()
            elif fault == "stops":
                started = time.monotonic()
                await process.stop()
                self.slowest_stop = max(self.slowest_stop, time.monotonic() - started)
            else:
                process.freeze()
                await self._lasts(_LONG_FREEZE if fault == "long freezes" else chance.uniform(1, 8))
                process.thaw()
                continue
            await process.start()

    async def _cause_outages(self, chance, pace):
        while await self._lasts_through(pace * chance.uniform(1, 3)):
            fault = chance.choice(("GitHub outages", "model outages", "token expiries"))
            self._tally[fault] += 1
            if fault == "token expiries":
                self._github.expire_tokens()
            self._github.down, self._model_is_down = fault == "GitHub outages", fault == "model outages"
            await self._lasts(chance.uniform(4, 10))
            self._github.down = self._model_is_down = False
