"""Records the first request of each review conversation, to tell whether it showed the lines that prove a bug."""

import html
import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from bot.core.model import Model, Prompt, Reply, Request
from bot.evaluation.cases import Lines
from bot.review.stages.review import review_tool

_BLOCK = re.compile(r'^<(scope|excerpt)((?: \w+="[^"]*")*)>\n(.*?)\n</\1>$', re.MULTILINE | re.DOTALL)
_NUMBERED = re.compile(r"^(\d+) ([ +-]) ", re.MULTILINE)
# Line numbers by path and side.
LineNumbers = dict[tuple[str, str], set[int]]


@dataclass(frozen=True, slots=True)
class FirstRequest:
    """The lines that a conversation's first request shows, and those of them that are under review."""

    shown: LineNumbers = field(default_factory=lambda: defaultdict(set))
    reviewed: LineNumbers = field(default_factory=lambda: defaultdict(set))

    @classmethod
    def parse(cls, text: str) -> "FirstRequest":
        """Reads the line numbers in a request's `<scope>` and `<excerpt>` elements."""
        request = cls()
        for element, attribute_text, body in _BLOCK.findall(text):
            attributes = {name: html.unescape(value) for name, value in re.findall(r'(\w+)="([^"]*)"', attribute_text)}
            path = attributes.get("path", "")
            for number, mark in _NUMBERED.findall(body):
                side = "old" if mark == "-" else attributes.get("side", "new")
                request.shown[path, side].add(int(number))
                if element == "scope":
                    request.reviewed[path, side].add(int(number))
        return request

    def distance_to(self, bug: Lines) -> int | None:
        """Returns the distance from the bug to the nearest line under review, or None if its file has none here."""
        other_side = "old" if bug.side == "new" else "new"
        numbers = self.reviewed[bug.path, bug.side] or self.reviewed[bug.path, other_side]
        return min((max(bug.start - number, number - bug.end, 0) for number in numbers), default=None)

    def contains(self, span: Lines) -> bool:
        """Returns whether every line of the span is shown."""
        return all(number in self.shown[span.path, span.side] for number in range(span.start, span.end + 1))


def first_request_for(bug: Lines, first_requests: Sequence[FirstRequest]) -> FirstRequest:
    """Returns the request whose scopes are nearest to the bug, or an empty one if none has its file.

    Of several that are equally near, it returns the first.
    """
    nearest, least_distance = FirstRequest(), math.inf
    for request in first_requests:
        distance = request.distance_to(bug)
        if distance is not None and distance < least_distance:
            nearest, least_distance = request, distance
    return nearest


@dataclass(frozen=True, slots=True)
class RecordingModel:
    """Wraps a model, and calls `on_first_request` with the text that starts each review conversation."""

    model: Model
    on_first_request: Callable[[str], None]

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def fingerprint(self) -> str:
        return self.model.fingerprint

    def size(self, request: Request) -> int:
        # Requests are recorded here and not in `send`, since a dry run measures them and sends none.
        first, *later = request.turns
        if isinstance(first, Prompt) and not later and request.tools[-1].name == review_tool().name:
            self.on_first_request(first.text)
        return self.model.size(request)

    def cost(self, request_bytes: int, output_tokens: int) -> float | None:
        return self.model.cost(request_bytes, output_tokens)

    async def send(self, request: Request, *, max_bytes: int, timeout: float) -> Reply:
        return await self.model.send(request, max_bytes=max_bytes, timeout=timeout)
