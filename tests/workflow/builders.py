"""Values for the tests of the workflow's pure rules."""

from bot.core.ledger.facts import Decided, LedgerEntry, Pushed
from bot.core.runs.run import PullRequestKey, Run
from bot.github.values import PullRequest
from bot.workflow.admission import metadata_of


def pull(**fields):
    usual = {
        "number": 1,
        "open": True,
        "draft": False,
        "title": "Fix the tax",
        "body": "It was subtracted.",
        "author": "alice",
        "author_is_bot": False,
        "labels": (),
        "head": "a",
        "base_ref": "main",
        "default_branch": "main",
        "from_fork": False,
        "repository": "acme/shop",
        "url": "",
    }
    return PullRequest(**usual | fields)


def run(of=None, **fields):
    """Returns a finished review of a pull request, which passed unless `fields` say otherwise."""
    of = of or pull()
    usual = {
        "id": "run",
        "pull_key": PullRequestKey(repository="1", pull="1"),
        "repository_name": of.repository,
        "head": of.head,
        "base_ref": of.base_ref,
        "seen": metadata_of(of),
        "by_insider": True,
        "state": "done",
        "reviewed": True,
        "outcome": "pass",
    }
    return Run(**usual | fields)


def decided(action, subject=""):
    return LedgerEntry("", 0, Decided(action=action, by="alice", subject=subject))


def pushed(before, head, by="alice"):
    return LedgerEntry("", 100, Pushed(by=by, before=before, head=head))
