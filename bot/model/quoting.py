"""Makes a provider's error message safe to show. It may repeat a credential, or source code from the request."""

from collections.abc import Callable, Sequence
from itertools import groupby

_MAX_CHARACTERS = 400
# A common substring of this length is taken to be a quote, not a coincidence.
_SECRET_MATCH_LENGTH = 8
_SOURCE_MATCH_LENGTH = 20
_MIN_SECRET_LENGTH = 4


def sanitize_message(message: str, secrets: Sequence[str], sent: Sequence[str], redact: Callable[[str], str]) -> str:
    """Returns the message as one short line, without secrets and without quotes of the texts that were `sent`."""
    if not message.strip():
        return ""
    # Text just past the limit is examined too, so that no secret is cut too short to be recognised.
    text = _one_line(redact(message))[: 3 * _MAX_CHARACTERS]
    hidden = _quoted_positions(text, _one_line("\n".join(sent)), _SOURCE_MATCH_LENGTH)
    for secret in secrets:
        if len(secret) >= _MIN_SECRET_LENGTH:
            hidden |= _quoted_positions(text, secret, min(len(secret), _SECRET_MATCH_LENGTH))
    text = _hide(text, hidden)
    return text if len(text) <= _MAX_CHARACTERS else f"{text[: _MAX_CHARACTERS - 1]}…"


def _quoted_positions(text: str, other: str, length: int) -> set[int]:
    """Returns the positions in `text` of every substring of this length that also occurs in `other`."""
    positions: set[int] = set()
    for start in range(len(text) - length + 1):
        if text[start : start + length] in other:
            positions.update(range(start, start + length))
    return positions


def _hide(text: str, hidden: set[int]) -> str:
    """Replaces each run of hidden positions with "[…]"."""
    pieces = []
    for is_hidden, positions in groupby(range(len(text)), key=lambda position: position in hidden):
        pieces.append("[…]" if is_hidden else "".join(text[position] for position in positions))
    return "".join(pieces)


def _one_line(text: str) -> str:
    """Collapses white space, and drops unprintable characters."""
    words = (word if word.isprintable() else "".join(filter(str.isprintable, word)) for word in text.split())
    return " ".join(filter(None, words))
