"""A repository: its branches, people, issues and check runs."""

import asyncio
import copy
import itertools
import json
import time
from collections import defaultdict

from .api import timestamp
from .git import Git
from .issue import Issue
from .pull import Pull
from .webhooks import new_delivery

PERMISSION_OF_ROLE = {"admin": "admin", "maintain": "write", "write": "write", "triage": "read", "read": "read"}
CI_APP = {"id": 15368, "slug": "github-actions", "name": "GitHub Actions"}


class Repo:
    def __init__(self, github, full_name, private, default_branch):
        self.github = github
        self.id = github.next_id()
        self.full_name = full_name
        self.former_names = set()
        self.private = private
        self.default_branch = default_branch
        self.installation = None
        self.git = Git(github.folder / f"{self.id}.git")
        self.git.run("symbolic-ref", "HEAD", f"refs/heads/{default_branch}")
        self.branches = {}
        self.roles = {}
        self.issues = {}  # by number, pull requests included
        self.check_runs = []
        self.reactions = defaultdict(list)  # by comment id
        self._suite_ids = defaultdict(github.next_id)

    @property
    def owner(self):
        return self.full_name.split("/")[0]

    @property
    def name(self):
        return self.full_name.split("/")[1]

    @property
    def installation_id(self):
        return self.installation.id

    @property
    def html_url(self):
        return f"{self.github.url}/{self.full_name}"

    @property
    def api_url(self):
        return f"{self.github.api_url}/repos/{self.full_name}"

    @property
    def clone_url(self):
        return f"{self.html_url}.git"

    @property
    def pulls(self):
        return {number: issue for number, issue in self.issues.items() if isinstance(issue, Pull)}

    def commit(self, branch, files=None, parent=None, message="Change"):
        """Commits on `parent` and forces the branch there, with no webhook. Branch None moves no branch.

        The parent is by default the branch's tip, or the default branch's; False starts a new history. A file's
        content is text, bytes, Executable, Symlink, Submodule, or None to delete it.
        """
        if parent is None:
            parent = self.branches.get(branch) or self.branches.get(self.default_branch)
        sha = self.git.commit(self.branches.get(parent, parent), files or {}, message)
        if branch:
            self.set_branch(branch, sha)
        return sha

    def set_branch(self, branch, sha):
        self.git.set_ref(f"refs/heads/{branch}", sha)
        self.branches[branch] = sha
        for pull in self.pulls.values():
            if pull.state == "open" and not pull.fork and pull.branch == branch:
                pull.move_head(sha)

    async def push(self, branch, sha, user="alice", deliver=True):
        """Moves a branch to a commit, by force if need be, and sends the push event."""
        before = self.branches[branch]
        await asyncio.to_thread(self.set_branch, branch, sha)
        added, removed = await asyncio.to_thread(lambda: (self.git.log(before, sha), self.git.log(sha, before)))
        delivery = self.delivery(
            "push",
            None,
            user,
            ref=f"refs/heads/{branch}",
            before=before,
            after=sha,
            created=False,
            deleted=False,
            forced=bool(removed),
            commits=[self._pushed_commit(commit["sha"]) for commit in added[:2048]],
        )
        if deliver and self.should_deliver(delivery):
            await self.github.redeliver(delivery)

    def _pushed_commit(self, sha):
        def paths(status):
            options = ("-r", "--no-commit-id", "--name-only", f"--diff-filter={status}")
            return self.git.text("diff-tree", *options, sha).splitlines()

        return {"id": sha, "added": paths("A"), "removed": paths("D"), "modified": paths("MT")}

    def forget(self, sha):
        """Stops serving a commit, as GitHub does once it has garbage-collected a force-pushed one."""
        self.git.gone.add(sha)

    def rename(self, new):
        self.former_names.add(self.full_name.lower())
        self.full_name = new if "/" in new else f"{self.owner}/{new}"

    def grant(self, login, role):
        """Gives a user a role. The role is admin, maintain, write, triage, read or none."""
        assert role == "none" or role in PERMISSION_OF_ROLE, role
        self.roles[login.lower()] = role

    def permission(self, login):
        return PERMISSION_OF_ROLE.get(self.roles.get(login.lower()), "none" if self.private else "read")

    def association(self, login):
        # Members of an organisation are hidden by default, so this tells nothing of their permission.
        return "CONTRIBUTOR" if login.lower() in self.roles else "NONE"

    def create_issue(self, title, body=None, author="alice"):
        number = len(self.issues) + 1
        self.issues[number] = Issue(self, number, title, body, author)
        return number

    async def open_pull(
        self,
        files=None,
        *,
        head=None,
        base=None,
        branch=None,
        title="Change the code",
        body=None,
        author="alice",
        draft=False,
        fork=False,
        labels=(),
        deliver=True,
    ):
        """Opens `head`, or `files` committed on it or on the base (by default the default branch).

        Only writers can push a branch, so without `fork` an author who has no role yet gets write.
        """
        base = base or self.default_branch
        if files is not None or head is None:
            head = await asyncio.to_thread(self.commit, None, files, head or self.branches[base], title)
        if not fork:
            self.roles.setdefault(author.lower(), "write")
        number = len(self.issues) + 1
        pull = Pull(self, number, title, body, author, base, branch or f"change-{number}", head, draft, fork)
        pull.labels = list(labels)
        self.issues[number] = pull
        await pull.announce_push("opened", head, deliver)
        return pull

    async def stack(self, *layers, deliver=True):
        """Links pull requests into a stack, from the bottom up."""
        assert all(upper.base == lower.branch and not lower.fork for lower, upper in itertools.pairwise(layers))
        for layer in layers:
            await layer.join_stack(layers, deliver)

    def unstack(self, layer):
        """Dissolves a layer's stack. GitHub documents no delivery for that."""
        for each in layer.stack:
            each.stack = None

    @property
    def checks(self):
        """Every run, oldest first, in GitHub's shape, and with the `actions` and `annotations` that a person sees."""
        return copy.deepcopy(self.check_runs)

    def add_ci_result(self, sha, name, conclusion, summary=""):
        """Adds another App's check run. With conclusion None it is still in progress."""
        run = self.add_check_run(sha, name, CI_APP)
        run |= {"status": "completed" if conclusion else "in_progress", "conclusion": conclusion}
        run["completed_at"] = timestamp() if conclusion else None
        run["output"] |= {"title": name, "summary": summary}
        return copy.deepcopy(run)

    def add_check_run(self, sha, name, app):
        number = self.github.next_id()
        run = {
            "id": number,
            "node_id": f"CR_{number}",
            "name": name,
            "head_sha": sha,
            "external_id": "",
            "url": f"{self.api_url}/check-runs/{number}",
            "html_url": f"{self.html_url}/runs/{number}",
            "details_url": app.get("external_url"),
            "status": "queued",
            "conclusion": None,
            "started_at": timestamp(),
            "completed_at": None,
            "output": {"title": None, "summary": None, "text": None, "annotations_count": 0},
            "check_suite": {"id": self._suite_ids[sha, app["id"]]},
            "app": app,
            "actions": [],
            "annotations": [],
        }
        self.check_runs.append(run)
        return run

    async def wait_for_check(self, sha, count=1, timeout=90, name=None):
        """Returns the App's newest run on a commit, once `count` exist and all are done.

        `sha` may be a function that returns the commit.
        """
        deadline = time.monotonic() + timeout
        while True:
            commit = sha() if callable(sha) else sha
            ours = (run for run in self.check_runs if run["app"]["id"] == self.github.app_id)
            runs = [run for run in ours if run["head_sha"] == commit and name in (None, run["name"])]
            if len(runs) >= count and all(run["status"] == "completed" for run in runs):
                return copy.deepcopy(runs[-1])
            if time.monotonic() > deadline:
                raise AssertionError(f"No {count} completed check(s) on {commit} in {timeout} s.\n{self._state()}")
            await asyncio.sleep(0.02)

    def _state(self):
        shown = ("name", "head_sha", "status", "conclusion", "output")
        state = {
            "checks": [{key: run[key] for key in shown} for run in self.check_runs[-10:]],
            "deliveries": [f"{one.event}.{one.action}: {one.status}" for one in self.github.deliveries[-10:]],
            "requests": [f"{one.method} {one.path}: {one.status}" for one in self.github.requests[-20:]],
        }
        return json.dumps(state, indent=2, ensure_ascii=False)

    def delivery(self, event, action, sender, **payload):
        installation = {"id": self.installation.id, "node_id": f"I_{self.installation.id}"}
        common = {"repository": self.json(), "installation": installation, "sender": self.github.user(sender)}
        return new_delivery(event, ({"action": action} if action else {}) | payload | common)

    def should_deliver(self, delivery):
        return self.installation.active and self.github.subscribed(delivery.event)

    def echo_webhook(self, delivery):
        """Tells the App of its own request, without delaying the answer."""
        if self.should_deliver(delivery):
            self.github.send_later(delivery)

    def json(self):
        return {
            "id": self.id,
            "node_id": f"R_{self.id}",
            "name": self.name,
            "full_name": self.full_name,
            "owner": self.github.user(self.owner, "Organization"),
            "private": self.private,
            "visibility": "private" if self.private else "public",
            "fork": False,
            "archived": False,
            "default_branch": self.default_branch,
            "url": self.api_url,
            "html_url": self.html_url,
            "clone_url": self.clone_url,
        }

    def _pulls_at(self, sha):
        """Returns the open pull requests that a check on this commit lists. A fork's are never listed."""
        return [pull for pull in self.pulls.values() if pull.head == sha and pull.state == "open" and not pull.fork]

    def check_json(self, run):
        shown = {key: value for key, value in run.items() if key not in ("actions", "annotations")}
        return shown | {"pull_requests": [pull.minimal_json() for pull in self._pulls_at(run["head_sha"])]}

    def suite_json(self, sha):
        pulls = self._pulls_at(sha)
        return {
            "id": self._suite_ids[sha, self.github.app_id],
            "head_sha": sha,
            "head_branch": pulls[0].branch if pulls else None,
            "status": "queued",
            "conclusion": None,
            "pull_requests": [pull.minimal_json() for pull in pulls],
            "app": self.github.app_json(),
        }

    def check_delivery(self, action, run, sender, **payload):
        shape = self.check_json(run) | {"check_suite": self.suite_json(run["head_sha"])}
        return self.delivery("check_run", action, sender, check_run=shape, **payload)
