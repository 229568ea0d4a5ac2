"""Makes a provider's words safe to show. They may repeat a credential, or source from the request."""

from collections.abc import Callable, Sequence
from itertools import groupby

MOST_CHARACTERS = 400
# A shared stretch of this length is no coincidence.
_SECRET_STRETCH = 8
_SOURCE_STRETCH = 20
_SHORTEST_SECRET = 4


def safe_to_show(words: str, secrets: Sequence[str], sent: Sequence[str], redact: Callable[[str], str]) -> str:
    """Returns one short line, without secrets and without any stretch of the texts that were `sent`."""
    if not words.strip():
        return ""
    # What lies just past the limit is still examined, so that no secret is cut too short to be recognised.
    text = _one_line(redact(words))[: 3 * MOST_CHARACTERS]
    hidden = _shared_places(text, _one_line("\n".join(sent)), _SOURCE_STRETCH)
    for secret in secrets:
        if len(secret) >= _SHORTEST_SECRET:
            hidden |= _shared_places(text, secret, min(len(secret), _SECRET_STRETCH))
    runs = groupby(range(len(text)), hidden.__contains__)
    text = "".join("[…]" if is_hidden else "".join(text[at] for at in places) for is_hidden, places in runs)
    return text if len(text) <= MOST_CHARACTERS else f"{text[: MOST_CHARACTERS - 1]}…"


def _shared_places(text: str, other: str, length: int) -> set[int]:
    starts = (start for start in range(len(text) - length + 1) if text[start : start + length] in other)
    return {at for start in starts for at in range(start, start + length)}


def _one_line(text: str) -> str:
    words = (word if word.isprintable() else "".join(filter(str.isprintable, word)) for word in text.split())
    return " ".join(filter(None, words))
