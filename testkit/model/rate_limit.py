"""A limit on tokens per minute, as OpenAI applies and words it. A test's minute can be short."""

import time
from dataclasses import dataclass, field

from testkit.model.answers import error


@dataclass
class RateLimit:
    """`tells` is where a refusal gives the wait: "header", "body" or None. Refused requests use nothing up."""

    tokens: int
    minute: float = 1
    tells: str | None = "header"
    counts_output: bool = False
    names_too_large: bool = True
    gives_figures: bool = True
    refusals: int = 0
    _taken: list = field(default_factory=list)

    def refusal(self, input_tokens, max_output_tokens):
        """Returns the error for a request, or None if it is let through."""
        now = time.monotonic()
        asked = input_tokens + max_output_tokens if self.counts_output else input_tokens
        self._taken = [(at, tokens) for at, tokens in self._taken if at > now - self.minute]
        used = sum(tokens for _, tokens in self._taken)
        if used + asked <= self.tokens:
            self._taken.append((now, asked))
            return None
        self.refusals += 1
        limit = f"for the model in organization org-1 on tokens per min (TPM): Limit {self.tokens}"
        if asked > self.tokens and self.names_too_large:
            return error(429, message=f"Request too large {limit}, Requested {asked}. The tokens must be reduced.")
        wait = round(self._taken[0][0] + self.minute - now if self._taken else self.minute, 3)
        advice = f" Please try again in {wait}s." if self.tells == "body" else ""
        message = f"Rate limit reached {limit}, Used {used}, Requested {asked}.{advice}"
        message = message if self.gives_figures else f"Too many requests.{advice}"
        return error(429, retry_after=wait if self.tells == "header" else None, message=message)
