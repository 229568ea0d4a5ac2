"""How quickly the webhook answers many clients while the server reviews what they deliver."""

import asyncio
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

import aiohttp

if TYPE_CHECKING:
    from testkit.harness import World

CLIENTS = 20
DELIVERIES = 400
Post = tuple[bytes, dict[str, str]]


async def answer_seconds(world: "World", github_latency: float) -> list[float]:
    """Returns how long each delivery took to be answered.

    Each client delivers the opening of its own pull request again and again, under a new id each time.
    """
    github, repo = world.github, world.repo({"tax.py": "TAX = 0\n"})
    pulls = [await repo.open_pull({"tax.py": f"TAX = {number + 1}\n"}, deliver=False) for number in range(CLIENTS)]
    queues = [
        [
            (pull.last_delivery.body, github.headers(replace(pull.last_delivery, guid=f"{pull.number}-{number}")))
            for number in range(DELIVERIES // CLIENTS)
        ]
        for pull in pulls
    ]
    github.latency = github_latency
    # In a process of their own, or the clients would wait for the fake GitHub's work too.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        seconds = await asyncio.wrap_future(pool.submit(_deliver, github.webhook_url, queues))
    for pull in pulls:
        await pull.wait_for_check(timeout=600)
    return seconds


def _deliver(url: str, queues: list[list[Post]]) -> list[float]:
    seconds = []

    async def client(posts: list[Post]) -> None:
        async with aiohttp.ClientSession() as session:
            for body, headers in posts:
                started = time.perf_counter()
                async with session.post(url, data=body, headers=headers) as answer:
                    text = await answer.text()
                if answer.status != 202:
                    raise RuntimeError(f"A delivery was answered with {answer.status}: {text}")
                seconds.append(time.perf_counter() - started)

    async def everyone() -> None:
        await asyncio.gather(*map(client, queues))

    asyncio.run(everyone())
    return seconds
