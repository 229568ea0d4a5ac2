"""What a job is given. The handlers of jobs pass on only the parts that each step needs."""

from dataclasses import dataclass

from bot.app.model_pool import ModelPool
from bot.app.settings import Settings
from bot.core.errors import Unavailable
from bot.core.runs.run import Run
from bot.github.app import GitHubApp
from bot.github.events import Event
from bot.github.hosts import Hosts
from bot.github.repository import Repository
from bot.sandbox.sandbox import Sandbox
from bot.source.git.mirror import Mirror
from bot.store.policies import Policies
from bot.store.store import Store
from bot.workflow.checks import Site, repository_of
from bot.workflow.jobs import JobQueue
from bot.workflow.owner_policy import Owner, PolicySource
from bot.workflow.publisher import Publisher
from bot.workflow.repository_source import RepositorySource


@dataclass(frozen=True, slots=True)
class Services:
    settings: Settings
    store: Store
    queue: JobQueue
    models: ModelPool
    hosts: Hosts
    sandbox: Sandbox
    # None until the operator has set up the App.
    configured_app: GitHubApp | None

    @property
    def app(self) -> GitHubApp:
        """The GitHub App. Raises Unavailable if it is not set up, so that jobs wait for it."""
        if self.configured_app is None:
            raise Unavailable(f"This process lacks {', '.join(self.settings.missing_app_variables())}.")
        return self.configured_app

    @property
    def site(self) -> Site:
        return Site(self.hosts.web, self.settings.public_url)

    @property
    def publisher(self) -> Publisher:
        return Publisher(self.store, self.app, self.site)

    def repository(self, event: Event) -> Repository:
        return self.app.repository(event.installation, event.repository_id, event.repository)

    def source(self, repository: Repository) -> RepositorySource:
        folder = self.settings.mirrors / str(repository.id)
        url = self.hosts.git_url(repository.full_name)
        mirror = Mirror(folder, url, repository.token, max_fetch_bytes=self.settings.max_fetch_bytes)
        owner = Owner(PolicySource(self.app, self.settings), Policies(self.store.database), repository)
        return RepositorySource(repository, mirror, self.settings.limits, owner)

    def source_of(self, run: Run) -> RepositorySource:
        return self.source(repository_of(self.app, run))
