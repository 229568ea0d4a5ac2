"""A stateful fake of GitHub Enterprise Server on loopback: REST, GraphQL, git, webhooks and the sign-in pages.

    async with FakeGitHub(tmp_path) as github:
        repo = github.create_repo("acme/shop", files={"cart.py": "total = 0\\n"})
        github.webhook_url = f"{server}/webhook"
        pull = await repo.open_pull(files={"cart.py": "total = 1\\n"})
        check = await pull.wait_for_check()

Tests use `server`, `faults`, `replicas`, `repo` and `pull`. Where GitHub has varied, the fake is the strictest.
"""

from .git import Executable, Submodule, Symlink
from .pull import Pull
from .repo import Repo
from .server import FakeGitHub
from .webhooks import Delivery

__all__ = ["Delivery", "Executable", "FakeGitHub", "Pull", "Repo", "Submodule", "Symlink"]
