"""What an answer from GitHub means. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bot.github.errors import GitHubRefused

NO_ANSWER = 0
_LIMIT_PHRASES = ("rate limit", "abuse detection", "submitted too quickly")
_LONGEST_COMPLAINT = 500


@dataclass(frozen=True, slots=True)
class Answer:
    """Header names are in lower case. With no usable answer, `status` is NO_ANSWER and `complaint` says why."""

    status: int
    headers: Mapping[str, str] = field(default_factory=dict)
    data: Any = field(default=None, repr=False)
    complaint: str = ""
    next_page: str | None = None

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def broken(self) -> bool:
        return self.status in (NO_ANSWER, 408) or self.status >= 500

    @property
    def suspended(self) -> bool:
        return self.status == 403 and self.says("suspended")

    @property
    def limited(self) -> bool:
        if self.status == 403 and (self._exhausted or "retry-after" in self.headers):
            return True
        return self.status == 429 or (self.status in (403, 422) and self.says(*_LIMIT_PHRASES))

    @property
    def _exhausted(self) -> bool:
        return self.headers.get("x-ratelimit-remaining") == "0"

    def says(self, *phrases: str) -> bool:
        return any(phrase in self.complaint.lower() for phrase in phrases)

    def asked_wait(self, now: float) -> float | None:
        """Seconds, if GitHub named a time."""
        if (seconds := self.headers.get("retry-after", "")).isdecimal():
            return max(float(seconds), 1)
        if self._exhausted and (reset := self.headers.get("x-ratelimit-reset", "")).isdecimal():
            return max(float(reset) - now, 0) + 1
        return None

    def asks_more_than(self, granted: Mapping[str, str]) -> bool:
        """Whether every set of permissions that GitHub would accept here goes beyond `granted`."""
        held = {f"{name}={level}" for name, most in granted.items() for level in ("read", most)}
        return bool(self._accepted) and not any(held.issuperset(one.split(",")) for one in self._accepted)

    @property
    def _accepted(self) -> list[str]:
        header = self.headers.get("x-accepted-github-permissions", "").replace(" ", "")
        return [one for one in header.split(";") if one]

    def refusal(self, request: str) -> GitHubRefused:
        if self.status == 403 and self._accepted and self.says("not accessible"):
            needed = self._accepted[0].replace("=", ": ").replace(",", ", ")
            return GitHubRefused(
                f"The App lacks a permission that GitHub requires for {request}.",
                f"Grant it {needed} in the App's settings, and have the installation's owner approve that.",
                self.status,
            )
        if self.status in (404, 410):
            remedy = "Check that the repository and the pull request exist, and that the App is installed there."
        else:
            remedy = "Run `diffproof doctor` to check the App's settings."
        return GitHubRefused(f"GitHub refused {request} ({self.summary}).", remedy, self.status)

    @property
    def summary(self) -> str:
        parts = (str(self.status or ""), self.complaint[:_LONGEST_COMPLAINT].rstrip("."))
        return ": ".join(filter(None, parts))


def complaint_in(data: Any) -> str:
    """GitHub's errors come as strings or as objects, in a list or alone."""
    if not isinstance(data, dict):
        return ""
    errors = data.get("errors") or []
    parts = [data.get("message"), *(errors if isinstance(errors, list) else [errors])]
    texts = (_described(part) if isinstance(part, dict) else str(part or "") for part in parts)
    return "; ".join(" ".join(text.split()) for text in texts if text)


def _described(error: dict[str, Any]) -> str:
    return str(error.get("message") or f"{error.get('field')} {error.get('code')}")
