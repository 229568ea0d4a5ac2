import asyncio
from contextlib import ExitStack

from bot.workflow.places import Places


class Jobs:
    """Jobs that hold a place until they are cancelled."""

    def __init__(self, count, names):
        self.places, self.started = Places(count), ""
        self.tasks = {name: asyncio.create_task(self._work(name)) for name in names}

    async def _work(self, name):
        async with self.places.take():
            self.started += name
            await asyncio.Event().wait()

    async def after_ending(self, names=""):
        for name in names:
            self.tasks[name].cancel()
        for _ in range(10):
            await asyncio.sleep(0)
        return self.started


async def test_a_run_in_the_sandbox_lets_one_other_start_however_many_scripts_it_has():
    jobs = Jobs(1, "abcd")
    assert await jobs.after_ending() == "a"
    with ExitStack() as scripts:
        scripts.enter_context(jobs.places.give_up("a"))
        scripts.enter_context(jobs.places.give_up("a"))
        assert await jobs.after_ending() == "ab"
    assert await jobs.after_ending("b") == "ab"
    assert await jobs.after_ending("a") == "abc"
    await jobs.after_ending("dc")


async def test_a_job_that_is_cancelled_while_it_waits_takes_no_place():
    jobs = Jobs(2, "abcde")
    assert await jobs.after_ending() == "ab"
    assert await jobs.after_ending("c") == "ab"
    assert await jobs.after_ending("ab") == "abde"
    await jobs.after_ending("de")
