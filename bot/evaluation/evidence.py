"""Whether the lines that prove a bug were in the first request."""

import html
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from bot.core.model import Model, Prompt, Reply, Request
from bot.evaluation.cases import Lines
from bot.review.stages.review import review_tool

_BLOCK = re.compile(r'^<(scope|excerpt)((?: \w+="[^"]*")*)>\n(.*?)\n</\1>$', re.MULTILINE | re.DOTALL)
_NUMBERED = re.compile(r"^(\d+) ([ +-]) ", re.MULTILINE)
Numbers = dict[tuple[str, str], set[int]]


@dataclass(frozen=True, slots=True)
class Opening:
    """Line numbers by path and side: all that a request shows, and those of them that are under review."""

    shown: Numbers = field(default_factory=lambda: defaultdict(set))
    reviewed: Numbers = field(default_factory=lambda: defaultdict(set))

    @classmethod
    def of(cls, text: str) -> "Opening":
        opening = cls()
        for element, head, body in _BLOCK.findall(text):
            attributes = {name: html.unescape(value) for name, value in re.findall(r'(\w+)="([^"]*)"', head)}
            for number, mark in _NUMBERED.findall(body):
                place = attributes.get("path", ""), "old" if mark == "-" else attributes.get("side", "new")
                opening.shown[place].add(int(number))
                if element == "scope":
                    opening.reviewed[place].add(int(number))
        return opening

    def distance_to(self, bug: Lines) -> int | None:
        """None unless the bug's file is under review here."""
        other_side = "old" if bug.side == "new" else "new"
        numbers = self.reviewed[bug.path, bug.side] or self.reviewed[bug.path, other_side]
        return min((max(bug.start - number, number - bug.end, 0) for number in numbers), default=None)

    def holds(self, span: Lines) -> bool:
        return all(number in self.shown[span.path, span.side] for number in range(span.start, span.end + 1))


def opening_of(bug: Lines, openings: Sequence[Opening]) -> Opening:
    """The first of the conversations whose scopes come nearest to the bug; an empty one if none has its file."""
    near = [(distance, opening) for opening in openings if (distance := opening.distance_to(bug)) is not None]
    return min(near, key=lambda pair: pair[0])[1] if near else Opening()


@dataclass(frozen=True, slots=True)
class Watched:
    """A model that tells `on_opening` the text of each review conversation's first request."""

    model: Model
    on_opening: Callable[[str], None]

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def fingerprint(self) -> str:
        return self.model.fingerprint

    def size(self, request: Request) -> int:
        # Every request is measured, even in a dry run, which sends none.
        first, *later = request.turns
        if isinstance(first, Prompt) and not later and request.tools[-1].name == review_tool().name:
            self.on_opening(first.text)
        return self.model.size(request)

    def cost(self, request_bytes: int, output_tokens: int) -> float | None:
        return self.model.cost(request_bytes, output_tokens)

    async def send(self, request: Request, *, max_bytes: int, timeout: float) -> Reply:
        return await self.model.send(request, max_bytes=max_bytes, timeout=timeout)
