"""Replica lag: some of GitHub's answers show pull requests, checks and comments as they were a moment ago."""

from contextlib import contextmanager

_SECONDS = 2
_SHARE = 0.3


@contextmanager
def lagging_replicas(github, chance, tally):
    with github.lagging(_SECONDS, _SHARE, chance.random()):
        yield
    tally["stale answers from GitHub"] = github.stale_answers
