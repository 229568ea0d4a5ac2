"""Addresses on GitHub for what a report mentions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

from bot.core.findings.finding import Span
from bot.core.verdict.report import Report

_MAX_PATH_CHARS = 4096
# GitHub shows these rendered, with no lines to point at, unless it is asked for the source.
_RENDERED_SUFFIXES = (".md", ".markdown", ".mdx", ".rst", ".adoc", ".org", ".csv", ".tsv", ".svg", ".ipynb")


@dataclass(frozen=True, slots=True)
class Links:
    """Builds the addresses for one pull request.

    `comments` maps a finding's id to its review comment's id. `last_pass` is the last head that passed.
    """

    repository_url: str
    pull: int
    run_url: str | None = None
    comments: Mapping[str, int] = field(default_factory=dict)
    last_pass: str | None = None

    @property
    def pull_url(self) -> str:
        return self._url(f"pull/{self.pull}")

    def thread(self, finding_id: str) -> str | None:
        """Returns the address of the finding's thread, or None if it has no comment."""
        comment = self.comments.get(finding_id)
        return None if comment is None else f"{self.pull_url}#discussion_r{comment}"

    def commit(self, sha: str) -> str:
        return self._url(f"commit/{sha}")

    def since_last_pass(self, head: str) -> str | None:
        """Returns the address of the diff from the last head that passed, or None if there is no such diff."""
        if not self.last_pass or not head or self.last_pass == head:
            return None
        # Two dots compare the trees themselves, which still works after a force-push.
        return self._url(f"compare/{self.last_pass}..{head}")

    def source(self, span: Span, report: Report) -> str | None:
        """Returns a permalink to the span's lines, or None if its path is too long."""
        commit, path = report.head, span.path
        if span.side == "old":
            commit = report.base
            path = next((file.old_path for file in report.files if file.path == span.path), span.path)
        if len(path) > _MAX_PATH_CHARS:
            return None
        url = self._url(f"blob/{commit}/{path}")
        if not span.has_lines:
            return url
        query = "?plain=1" if path.lower().endswith(_RENDERED_SUFFIXES) else ""
        lines = f"L{span.start}-L{span.end}" if span.end > span.start else f"L{span.start}"
        return f"{url}{query}#{lines}"

    def _url(self, path: str) -> str:
        return f"{self.repository_url.rstrip('/')}/{quote(path, errors='replace')}"
