"""Limits the size of the text that we post, and adds the hidden marker by which we recognise it later. No I/O."""

import re
from typing import Literal
from urllib.parse import quote, unquote

# A `finding` marker has a finding's id as its key. A `once` marker has a key that prevents posting a comment twice.
MarkerKind = Literal["finding", "once"]

# GitHub documents this limit in characters, but some endpoints count bytes.
MAX_BODY_BYTES = 65_535
_MARKER = re.compile(r"<!-- diffproof:(finding|once):([\w.~%-]*) -->", re.ASCII)
_ELLIPSIS = "\n\n…"


def truncate(text: str, max_bytes: int = MAX_BODY_BYTES) -> str:
    """Returns the text, cut to `max_bytes` if it is longer.

    This is a last resort: GitHub would refuse the whole request for one byte too many.
    """
    raw = text.encode(errors="replace")
    if len(raw) <= max_bytes:
        return raw.decode()
    return raw[: max_bytes - len(_ELLIPSIS.encode())].decode(errors="ignore") + _ELLIPSIS


def with_marker(body: str, kind: MarkerKind, key: str) -> str:
    """Returns the body with a hidden marker at its end, truncating the body if both would not fit."""
    marker = f"\n\n<!-- diffproof:{kind}:{quote(key, safe='')} -->"
    return truncate(body, MAX_BODY_BYTES - len(marker)) + marker


def marker_key(body: str, kind: MarkerKind) -> str | None:
    """Returns the key in the body's marker, or None if it has no marker of this kind.

    Only the last marker counts, because an earlier one is part of source code or text that we quoted.
    """
    markers = _MARKER.findall(body)
    return unquote(markers[-1][1]) if markers and markers[-1][0] == kind else None


def without_marker(body: str) -> str:
    """Returns the body without its last marker."""
    markers = list(_MARKER.finditer(body))
    return body[: markers[-1].start()].rstrip() + body[markers[-1].end() :] if markers else body
