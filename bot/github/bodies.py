"""The text that we post: its size, and the hidden marker by which we know it again. No I/O."""

import re
from typing import Literal
from urllib.parse import quote, unquote

Kind = Literal["finding", "once"]

# GitHub documents characters, but counts bytes in places.
LARGEST_BODY = 65_535
_MARKER = re.compile(r"<!-- diffproof:(finding|once):([\w.~%-]*) -->", re.ASCII)
_CUT = "\n\n…"


def fitted(text: str, room: int = LARGEST_BODY) -> str:
    """A last resort: GitHub would refuse the whole request for one byte too many."""
    raw = text.encode(errors="replace")
    return raw.decode() if len(raw) <= room else raw[: room - len(_CUT.encode())].decode(errors="ignore") + _CUT


def marked(body: str, kind: Kind, key: str) -> str:
    marker = f"\n\n<!-- diffproof:{kind}:{quote(key, safe='')} -->"
    return fitted(body, LARGEST_BODY - len(marker)) + marker


def key_in(body: str, kind: Kind) -> str | None:
    """Only the last marker counts: one before it stands in source or text that we quoted."""
    markers = _MARKER.findall(body)
    return unquote(markers[-1][1]) if markers and markers[-1][0] == kind else None


def unmarked(body: str) -> str:
    markers = list(_MARKER.finditer(body))
    return body[: markers[-1].start()].rstrip() + body[markers[-1].end() :] if markers else body
