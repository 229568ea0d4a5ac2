"""The ways in which a test makes GitHub misbehave."""

import contextlib
import math
import random
import re
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

NOT_GIT = r"^(?!.*\.git/)"
SECONDARY_LIMIT = {"message": "You have exceeded a secondary rate limit. Please wait before you try again."}


@dataclass
class Fault:
    method: str = "*"
    path: str = ""
    status: int | None = 502  # None drops the connection
    times: float = 1
    after_effect: bool = False
    headers: dict = field(default_factory=dict)
    body: Any = None

    def response(self):
        if isinstance(self.body, str):
            return web.Response(text=self.body, status=self.status, headers=self.headers, content_type="text/html")
        return web.json_response(self.body or {"message": "Server Error"}, status=self.status, headers=self.headers)


RANDOM_FAULTS = [
    Fault(status=500),
    Fault(status=502, after_effect=True),
    Fault(status=503, body="<h1>Service unavailable</h1>"),
    Fault(status=None),
    Fault(status=None, after_effect=True),
]
RANDOM_API_FAULTS = [*RANDOM_FAULTS, Fault(status=403, headers={"retry-after": "1"}, body=SECONDARY_LIMIT)]


class Faults:
    """Paths are searched as `requests` shows them: "/repos/acme/shop/pulls/1", "/graphql", "/acme/shop.git/…"."""

    def __init__(self):
        self.down = False  # while true, the API and git answer 503
        self.latency = 0  # seconds before each answer
        self.token_lifetime = 3600
        self.token_lag = 0  # seconds for which a new token is refused
        self.write_limit = None  # (writes, seconds) an installation; github.com has (80, 60), Enterprise Server none
        self.refused_anchors = set()
        self._faults = []
        self._fault_rate = 0
        self._random = random.Random(0)
        self._writes = defaultdict(list)

    def fail(self, method, path_regex, status=502, times=1, after_effect=False, headers=None, body=None):
        """Fails the next matching requests; with `after_effect`, once they took effect. Method "*" is any.

        Returns the fault, whose `times` counts down.
        """
        self._faults.append(Fault(method, path_regex, status, times, after_effect, headers or {}, body))
        return self._faults[-1]

    def drop_connection(self, method="*", path_regex="", times=1, after_effect=False):
        return self.fail(method, path_regex, None, times, after_effect)

    def rate_limit(self, method="*", path_regex=NOT_GIT, reset_in=1, status=403, times=1):
        reset = math.ceil(time.time() + reset_in)
        figures = {"limit": 5000, "remaining": 0, "used": 5000, "reset": reset, "resource": "core"}
        headers = {f"x-ratelimit-{name}": str(value) for name, value in figures.items()}
        body = {"message": "API rate limit exceeded for installation."}
        return self.fail(method, path_regex, status, times, headers=headers, body=body)

    def secondary_rate_limit(self, method="*", path_regex=NOT_GIT, retry_after=1, status=403, times=1):
        headers = {} if retry_after is None else {"retry-after": str(retry_after)}
        return self.fail(method, path_regex, status, times, headers=headers, body=SECONDARY_LIMIT)

    def submitted_too_quickly(self, times=1):
        """The rate limit that looks like a bad review."""
        body = {"message": "Unprocessable Entity", "errors": ["was submitted too quickly"]}
        return self.fail("POST", r"/reviews$", 422, times, body=body)

    def give_up_on_diffs(self, path_regex, status=422):
        """Answers comparisons or file lists as GitHub does when a diff is too much work, with 422 or with 500."""
        error = {"resource": "Comparison", "field": "diff", "code": "not_available"}
        body = {"message": "Server Error: Sorry, this diff is taking too long to generate.", "errors": [error]}
        return self.fail("GET", path_regex, status, math.inf, body=body)

    @contextlib.contextmanager
    def outage(self):
        self.down = True
        try:
            yield
        finally:
            self.down = False

    def random_faults(self, rate, seed=0):
        """Fails this share of all requests, some after they took effect. A rate of 0 ends it."""
        self._fault_rate, self._random = rate, random.Random(seed)

    def refuse_anchor(self, path, line, side="RIGHT"):
        """Answers 422 to a comment that ends on this line, although the patch shows it."""
        self.refused_anchors.add((path, line, side))

    def next_fault(self, method, path):
        if self.down:
            return Fault(status=503, body="<h1>Service unavailable</h1>")
        for fault in self._faults:
            if fault.times > 0 and fault.method in ("*", method) and re.search(fault.path, path):
                fault.times -= 1
                return fault
        if self._random.random() < self._fault_rate:
            return self._random.choice(RANDOM_API_FAULTS if re.search(NOT_GIT, path) else RANDOM_FAULTS)
        return None

    def count_write(self, installation):
        """Returns the fault that a write over the limit gets."""
        if self.write_limit is None:
            return None
        (limit, seconds), now = self.write_limit, time.monotonic()
        recent = self._writes[installation] = [then for then in self._writes[installation] if then > now - seconds]
        if len(recent) >= limit:
            wait = math.ceil(recent[0] + seconds - now)
            return Fault(status=403, headers={"retry-after": str(wait)}, body=SECONDARY_LIMIT)
        recent.append(now)
        return None
