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
    """Injects faults, and counts them in `tally`. `make_rng(name)` gives each source its own seeded generator."""

    def __init__(self, github, make_rng, tally):
        self.model_calls = []  # (story's tag, UTC day, bytes)
        self.slowest_stop = 0
        self._github, self._make_rng, self._tally = github, make_rng, tally
        self._model_rng, self._proxy_rng = make_rng("model"), make_rng("proxy")
        self._model_is_down = False
        self._stopped = asyncio.Event()

    @asynccontextmanager
    async def inject_faults(self, processes, pace):
        """Injects faults while the block runs, and leaves every process running afterwards.

        `pace` is the usual number of GitHub requests between two process faults.
        """
        self._github.random_faults(0.03, self._make_rng("github").random())
        async with asyncio.TaskGroup() as group:
            group.create_task(self._cause_outages(self._make_rng("outages"), pace))
            for number, process in enumerate(processes):
                group.create_task(
                    self._disrupt_process(process, self._make_rng(f"process {number}"), pace * len(processes))
                )
            yield
            self._stopped.set()
        self._github.random_faults(0)

    async def model(self, request):
        """The fake model's script: a reviewer that sometimes refuses, fails or cuts its stream."""
        roll = self._roll(self._model_rng)
        if roll < 0.1:  # A refusal for rate is not a call, so the audit does not count it.
            self._tally["rate refusals"] += 1
            return self._model_rng.choice(_RATE_REFUSALS)
        tag = re.search(r"\bchange\d+(?=/)", request.opening)[0]
        self.model_calls.append((tag, int(time.time() // 86_400), len(request.body)))
        await asyncio.sleep(self._model_rng.uniform(0, 0.6))
        if self._model_is_down or (not self._stopped.is_set() and self._model_rng.random() < 0.08):
            self._tally["model errors"] += 1
            return error(503) if self._model_is_down else self._model_rng.choice(_MODEL_FAULTS)
        if roll < 0.15:
            self._tally["cut streams"] += 1
            how = self._model_rng.choice(("close", "abort", "error"))
            return interrupted(reviewer(request), how, self._model_rng.uniform(0, 0.7))
        return reviewer(request)

    @asynccontextmanager
    async def proxy(self, servers):
        """Yields the address of a reverse proxy that loses some deliveries, and the answers to some others."""

        async def forward(request):
            roll, server = self._roll(self._proxy_rng), self._proxy_rng.choice(servers)
            body, status = await request.read(), 502
            try:
                if roll > 0.05:
                    async with session.post(f"{server.url}/webhook", data=body, headers=request.headers) as answer:
                        status = answer.status if roll > 0.08 else 502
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

    def _roll(self, rng):
        """Returns a random number, of which a low one means a fault. It is 1 once the faults have stopped."""
        roll = rng.random()
        return 1 if self._stopped.is_set() else roll

    async def _is_running_after_seconds(self, seconds):
        """Waits this long, and returns True. Returns False as soon as the faults are stopped."""
        try:
            await asyncio.wait_for(self._stopped.wait(), seconds)
        except TimeoutError:
            return True
        return False

    async def _is_running_after_requests(self, requests):
        """Waits for this many GitHub requests, and returns True. Returns False as soon as the faults are stopped.

        Counting requests instead of seconds gives a slow machine as many faults per review as a quick one.
        """
        goal = len(self._github.requests) + requests
        while await self._is_running_after_seconds(0.02):
            if len(self._github.requests) >= goal:
                return True
        return False

    async def _disrupt_process(self, process, rng, pace):
        while await self._is_running_after_requests(pace * rng.uniform(0.3, 1.7)):
            assert process.process.returncode is None, f"A process ended by itself:\n{process.log[-3000:]}"
            fault = rng.choices(("kills", "stops", "short freezes", "long freezes"), (5, 2, 2, 1.5))[0]
            self._tally[fault] += 1
            if fault == "kills":
                await process.kill()
            elif fault == "stops":
                started = time.monotonic()
                await process.stop()
                self.slowest_stop = max(self.slowest_stop, time.monotonic() - started)
            else:
                process.freeze()
                await self._is_running_after_seconds(_LONG_FREEZE if fault == "long freezes" else rng.uniform(1, 8))
                process.thaw()
                continue
            await process.start()

    async def _cause_outages(self, rng, pace):
        while await self._is_running_after_requests(pace * rng.uniform(1, 3)):
            fault = rng.choice(("GitHub outages", "model outages", "token expiries"))
            self._tally[fault] += 1
            if fault == "token expiries":
                self._github.expire_tokens()
            self._github.down, self._model_is_down = fault == "GitHub outages", fault == "model outages"
            await self._is_running_after_seconds(rng.uniform(4, 10))
            self._github.down = self._model_is_down = False
