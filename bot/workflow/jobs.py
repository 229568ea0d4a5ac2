"""The jobs that the workflow is made of, and what it needs from a queue.

A job is one step that returns the jobs to follow it. To wait, it returns a job with a delay, so it occupies no worker.
Waiting jobs are stored, so their fields and payloads keep their names.
"""

import asyncio
import time
from typing import Any, Literal, Protocol
from uuid import uuid4

from pydantic import Field

from bot.core.runs.run import PullRequestKey, Run
from bot.core.value import Value
from bot.github.events import Event
from bot.store.runs import Runs
from bot.workflow.places import Places

_LONGEST_DELAY_SECONDS = 30


class Job(Value):
    queue: Literal["events", "reviews"]
    installation: int
    # An event's lane is its pull request, and a lane's events run one at a time. A review's lane is its installation,
    # and the lanes share the workers fairly.
    lane: str
    payload: dict[str, Any]
    name: str = Field(default_factory=lambda: uuid4().hex)
    attempt: int = 0
    delay: float = 0

    @property
    def id(self) -> str:
        return f"{self.installation}:{self.name}"

    def again(self, delay: float) -> "Job":
        """Returns the next attempt at this job, to start after some seconds."""
        return self.model_copy(update={"name": uuid4().hex, "attempt": self.attempt + 1, "delay": delay})


class JobQueue(Protocol):
    # Set when the process is shutting down.
    stopping: asyncio.Event
    places: Places

    async def add(self, job: Job) -> None:
        """Stores a job durably. One whose id is already known is not run again."""

    async def forget_finished(self, installation: int | None = None) -> None:
        """Deletes the records of finished jobs: all of one installation's, or else the old ones."""


def event_job(event: Event, origin: str) -> Job:
    """Returns the job that handles an event. `origin` identifies it, so that a repeated delivery adds no second job.

    Events about one pull request share a lane, and so do those about one commit's check.
    """
    subject = event.head if event.kind in ("commit", "stray_checks", "group", "merge_group") else event.pull
    return Job(
        queue="events",
        name=origin,
        installation=event.installation,
        lane=f"{event.repository_id}:{subject}",
        payload={"origin": origin, "event": event.model_dump(mode="json")},
    )


def internal_event(run: Run, **fields: object) -> Event:
    """Makes an event in a run's repository that GitHub did not send."""
    repository = {"repository_id": int(run.pull_key.repository), "repository": run.repository_name}
    return Event.model_validate({"action": "", "installation": run.installation, **repository, **fields})


def recheck_job(run: Run, origin: str = "") -> Job:
    """Returns a job that reads a run's pull request again, since no delivery may come to say that it has changed."""
    return event_job(internal_event(run, kind="pull", pull=run.pull_number), origin or f"after-{run.id}")


async def next_run_job(runs: Runs, pull_key: PullRequestKey, installation: int) -> list[Job]:
    """Returns a job for when the pull request's next run is due, or none if all its runs are done.

    Every job that may have touched a run ends with this, so an unfinished run is never left without a job.
    """
    due = await runs.next_due(pull_key)
    if due is None:
        return []
    delay = min(max(due - time.time(), 0), _LONGEST_DELAY_SECONDS)
    payload = pull_key.model_dump()
    return [Job(queue="reviews", installation=installation, lane=str(installation), payload=payload, delay=delay)]
