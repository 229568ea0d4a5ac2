"""A context window that drops part of a long prompt and says nothing, as Ollama and OpenRouter do."""

import json
from dataclasses import dataclass, replace
from typing import Literal

from testkit.model.protocols import Turn


@dataclass(frozen=True)
class Window:
    """A context window of `tokens`. The tools are always kept, and count towards it."""

    tokens: int
    drops: Literal["middle", "start"] = "middle"
    reports_usage: bool = True
    bytes_per_token: float = 4

    def read(self, request):
        """Returns the request as the model receives it, and the count of input tokens that the server reports."""
        texts = [request.system.encode(), *(turn.text.encode() for turn in request.turns)]
        tools = len(json.dumps(request.schemas, separators=(",", ":")))
        total = sum(map(len, texts))
        kept = max(int(self.tokens * self.bytes_per_token) - tools, 0)
        if total <= kept:
            return request, int((total + tools) / self.bytes_per_token) if self.reports_usage else 0
        start = kept // 2 if self.drops == "middle" else 0
        system, *rest = _without(texts, start, start + total - kept)
        turns = [Turn(turn.role, [text]) for turn, text in zip(request.turns, rest, strict=True)]
        return replace(request, system=system, turns=turns, is_cut=True), self.tokens if self.reports_usage else 0


def _without(texts, start, stop):
    """Drops the bytes from `start` to `stop`, counted through all the texts."""
    for text in texts:
        yield (text[: max(start, 0)] + text[max(stop, 0) :]).decode(errors="ignore")
        start, stop = start - len(text), stop - len(text)
