"""Learns the size of a model's context window during a run.

Some servers drop part of a prompt that is too long, and report no error.
"""

from dataclasses import dataclass

from bot.core.model import Reply
from bot.model.sizes import SMALLEST_WINDOW_TOKENS

# A lower count that is round, or that repeats, is more likely a gateway's placeholder than a window.
_SMALLEST_USUAL_WINDOW_TOKENS = 2048
_MIN_BYTES_PER_TOKEN = 2
_SAFE_BYTES_PER_TOKEN = 3
# Requests whose sizes differ by more than this should also differ in their counts.
_NOTICEABLE_BYTES = 200
# A server that cuts at the end of a line or message reports slightly different counts for the same window.
_COUNT_TOLERANCE = 16


@dataclass(frozen=True, slots=True)
class _Count:
    """The input tokens that the server counted for a request of this size."""

    tokens: int
    request_bytes: int


class ContextWindow:
    """Collects one run's evidence about one model's context window and output limit."""

    def __init__(self) -> None:
        # The size of request that is known to fit. None until there is evidence of a window.
        self.safe_bytes: int | None = None
        # Whether the server's last reply had a real count of input tokens.
        self.counts_tokens = False
        # Once the provider has refused a limit on output: what to ask for, and the most that it is known to allow.
        self.usual_output_tokens: int | None = None
        self.max_output_tokens: int | None = None
        # The sizes of requests, in bytes.
        self._smallest_refused: int | None = None
        self._largest_answered = 0
        self._highest = _Count(0, 0)
        # The counts of requests whose prompt may have been cut.
        self._suspect_counts: list[_Count] = []

    @property
    def accepted_bytes(self) -> int | None:
        """The size of request to stay within, once the provider has refused one as too large."""
        if not self._smallest_refused:
            return self._smallest_refused
        return max(_shrink(self._smallest_refused), self._largest_answered)

    def would_refuse(self, request_bytes: int) -> bool:
        """Whether the provider has refused a request that was no larger, and answered none that was as large."""
        if self._smallest_refused is None:
            return False
        return request_bytes >= self._smallest_refused and request_bytes > self._largest_answered

    def observe_overflow(self, request_bytes: int) -> None:
        """Records that a request of this size was too large."""
        self._smallest_refused = min(request_bytes, self._smallest_refused or request_bytes)

    def observe_output(self, fitting: int, usual: int, is_cap: bool) -> None:
        """Records a lowered output limit that the provider has accepted.

        `is_cap` says that the provider refused the higher limit as such. Otherwise the limit was lowered only to fit
        the input, and a call whose reply was cut may still ask for more than a `fitting` below the `usual`.
        """
        if is_cap or fitting >= usual:
            self.max_output_tokens = fitting
        self.usual_output_tokens = min(fitting, self.usual_output_tokens or fitting)

    def observe(self, request_bytes: int, reply: Reply) -> bool:
        """Learns from the reply's count of input tokens, and returns whether it suggests that the prompt was cut."""
        if ran_out_of_window(reply):
            self.observe_overflow(request_bytes)
        else:
            self._largest_answered = max(self._largest_answered, request_bytes)
        count = _count_of(request_bytes, reply)
        self.counts_tokens = count is not None
        if count is None:
            return False
        is_certain = reply.prompt_was_cut or self._stopped_growing(count)
        # A round count may be a coincidence. This reply counts as cut, but later requests are not limited for it.
        is_cut = is_certain or _is_window_size(count)
        if is_certain:
            fitting = min(count.tokens * _SAFE_BYTES_PER_TOKEN, _shrink(request_bytes))
            self.safe_bytes = min(fitting, self.safe_bytes or fitting)
        if is_cut:
            self._suspect_counts.append(count)
        if count.tokens > self._highest.tokens:
            self._highest = count
        return is_cut

    def observe_gap(self, request_bytes: int, reply: Reply, gap_bytes: int) -> None:
        """Learns from a reply that ignored one part of the prompt, which is at most `gap_bytes` long.

        Either the server dropped that part or the model skipped it. If the server counts tokens, later counts show
        which. If not, only the rest of the request is known to fit.
        """
        if count := _count_of(request_bytes, reply):
            self._suspect_counts.append(count)
        else:
            # The margin allows for text that takes more tokens per byte.
            self.safe_bytes = max((request_bytes - gap_bytes) * 9 // 10, self.safe_bytes or 0)

    def _stopped_growing(self, count: _Count) -> bool:
        """Whether a request of another size had the same count, and that count may be the window."""
        same = [each for each in self._suspect_counts if abs(each.tokens - count.tokens) <= _COUNT_TOLERANCE]
        if count.tokens == self._highest.tokens:
            same.append(self._highest)
        return _may_be_window(count) and any(
            abs(each.request_bytes - count.request_bytes) > _NOTICEABLE_BYTES for each in same
        )


def ran_out_of_window(reply: Reply) -> bool:
    """Whether a reply was cut because a long prompt had nearly filled the context window.

    A higher output limit would not help. llama.cpp reports this in the same way as reaching the output limit, but the
    input and output counts then add up to the window's round size.
    """
    read, written = reply.usage.input_tokens or 0, reply.usage.output_tokens or 0
    is_window = read + written >= _SMALLEST_USUAL_WINDOW_TOKENS and (read + written) % 1024 == 0
    return reply.ending == "cut" and is_window and read > written > 0


def output_after_refusal(asked: int, usual: int, offered: int) -> int:
    """Returns the output limit to try after `asked` was refused, given the limit that the error seems to offer.

    A call asks for more than the `usual` only when that was too little, so it backs off towards it by halves.
    """
    if asked <= usual or offered > usual:
        return offered
    halfway = (asked + usual) // 2
    # Less than a quarter above the usual limit is not worth another try.
    return halfway if halfway >= usual * 5 // 4 else usual


def _shrink(request_bytes: int) -> int:
    """Returns the size to try after a request of this size was too large."""
    return request_bytes * 3 // 4


def _count_of(request_bytes: int, reply: Reply) -> _Count | None:
    """Returns the reply's count of input tokens, or None if the server reported none or a placeholder."""
    tokens = reply.usage.input_tokens or 0
    return _Count(tokens, request_bytes) if tokens >= SMALLEST_WINDOW_TOKENS else None


def _may_be_window(count: _Count) -> bool:
    """Whether the count is large enough to be a window, and plausible for the request's size."""
    return _SMALLEST_USUAL_WINDOW_TOKENS <= count.tokens <= count.request_bytes // _MIN_BYTES_PER_TOKEN


def _is_window_size(count: _Count) -> bool:
    """Whether the count is a round number, as the sizes of windows are."""
    return _may_be_window(count) and (count.tokens % 1024 == 0 or count.tokens % 1000 == 0)
