"""Runs the real server on the sample pull request, with a fake GitHub."""

from contextlib import asynccontextmanager
from dataclasses import dataclass

from demo import sample
from demo.history import write_history
from demo.history_sample import DEVELOPERS, LEADS
from demo.recording import recording_of
from demo.stand_in import BrowsablePages
from testkit.browser import allow_sign_in
from testkit.github import FakeGitHub, Pull
from testkit.harness import Server

_LONGEST_REVIEW_SECONDS = 2 * 3600


@dataclass
class SampleReview:
    """The finished review of the sample, whose server is still running."""

    server: Server
    pull: Pull
    check: dict

    @property
    def run_url(self):
        return self.check["details_url"]

    @property
    def front_url(self):
        return f"{self.server.url}/"

    async def recording(self):
        """Returns the model's replies in this review, for replaying."""
        run = self.run_url.rpartition("/")[2]
        report = (await self.server.command("runs", "show", run, "--format", "json")).json
        raw = (await self.server.command("runs", "show", run, "--raw")).json
        if not report["complete"] or raw["omitted"]:
            raise SystemExit("The review did not finish, or not all of it was kept, so nothing was recorded.")
        return recording_of(report["diagnostics"]["model"], raw["exchanges"])


@asynccontextmanager
async def review_sample(folder, model_settings):
    """Starts a server with a sample history, and yields its finished review of the sample pull request."""
    github = FakeGitHub(folder / "github")
    github.pages = BrowsablePages(github)
    github.browser_user = LEADS[0]
    async with github:
        await write_history(github, folder / "data")
        server = Server(folder / "data", **{**model_settings, **github.env()})
        server.settings |= allow_sign_in(github, server.url) | {"DIFFPROOF_REPRODUCE_REPOSITORIES": sample.REPOSITORY}
        github.webhook_url = f"{server.url}/webhook"
        async with server:
            repo = github.create_repo(sample.REPOSITORY, sample.BASE)
            repo.grant(github.browser_user, "admin")
            pull = await repo.open_pull(
                sample.CHANGE, title=sample.TITLE, body=sample.DESCRIPTION, author=DEVELOPERS[0]
            )
            yield SampleReview(server, pull, await pull.wait_for_check(timeout=_LONGEST_REVIEW_SECONDS))
