"""What a failed request to GitHub means. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bot.github.errors import GitHubRefused, NotFound, Unprocessable

NO_ANSWER = 0
_LIMIT_PHRASES = ("rate limit", "abuse detection", "submitted too quickly")
_LONGEST_COMPLAINT = 500


@dataclass(frozen=True, slots=True)
class Failure:
    """`headers` are looked up in lower case. With no usable answer, `status` is NO_ANSWER and `complaint` says why."""

    status: int
    complaint: str
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_outage(self) -> bool:
        return (self.status in (NO_ANSWER, 408) or self.status >= 500) and not self._is_too_much_work

    @property
    def is_suspension(self) -> bool:
        return self.status == 403 and self._says("suspended")

    @property
    def is_rate_limit(self) -> bool:
        if self.status == 403 and (self._is_exhausted or "retry-after" in self.headers):
            return True
        return self.status == 429 or (self.status in (403, 422) and self._says(*_LIMIT_PHRASES))

    @property
    def summary(self) -> str:
        parts = (str(self.status or ""), self.complaint[:_LONGEST_COMPLAINT].rstrip("."))
        return ": ".join(filter(None, parts))

    def asked_wait(self, now: float) -> float | None:
        """Returns the seconds to wait, if GitHub named a time."""
        if (seconds := self.headers.get("retry-after", "")).isdecimal():
            return max(float(seconds), 1)
        if self._is_exhausted and (reset := self.headers.get("x-ratelimit-reset", "")).isdecimal():
            return max(float(reset) - now, 0) + 1
        return None

    def asks_more_than(self, granted: Mapping[str, str]) -> bool:
        """Whether every set of permissions that GitHub would accept here goes beyond `granted`."""
        held = {f"{name}={level}" for name, most in granted.items() for level in ("read", most)}
        return bool(self._accepted) and not any(held.issuperset(one.split(",")) for one in self._accepted)

    def refusal(self, request: str) -> GitHubRefused:
        """Returns the error for a request that is not to be sent again."""
        if self.status == 403 and self._accepted and self._says("not accessible"):
            needed = self._accepted[0].replace("=", ": ").replace(",", ", ")
            return GitHubRefused(
                f"The App lacks a permission that GitHub requires for {request}.",
                f"Grant it {needed} in the App's settings, and have the installation's owner approve that.",
                self.status,
            )
        message = f"GitHub refused {request} ({self.summary})."
        if self.status in (404, 410) or self._says("no commit found"):
            remedy = "Check that the repository and the pull request exist, and that the App is installed there."
            return NotFound(message, remedy, self.status)
        kind = Unprocessable if self.status == 422 or self._is_too_much_work else GitHubRefused
        return kind(message, "Run `diffproof doctor` to check the App's settings.", self.status)

    @property
    def _is_too_much_work(self) -> bool:
        """Whether GitHub gave up on a diff, which it reports with 422 or with 500."""
        return self._says("diff is taking too long")

    @property
    def _is_exhausted(self) -> bool:
        return self.headers.get("x-ratelimit-remaining") == "0"

    @property
    def _accepted(self) -> list[str]:
        header = self.headers.get("x-accepted-github-permissions", "").replace(" ", "")
        return [one for one in header.split(";") if one]

    def _says(self, *phrases: str) -> bool:
        return any(phrase in self.complaint.lower() for phrase in phrases)
