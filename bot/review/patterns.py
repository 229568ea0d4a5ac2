"""Finds the plain text that a regular expression requires, so that git can pick the files worth searching."""

import re
from collections.abc import Iterator

# A shorter text is in nearly every file.
_SHORTEST_NEEDLE = 2
_TOKEN = re.compile(
    r"""
    (?: \\(?P<escaped>[^A-Za-z0-9])
      | (?P<wildcard> \\[AZbBdDsSwWtnrfv] | \[\^?+\]?+(?:\\.|[^\]\\])*+\] | [.^$] )
      | (?P<group> \((?!\?) | \(\?: | \(\?P<\w+> )
      | (?P<lookaround> \(\?<?[=!] )
      | (?P<end> \) )
      | (?P<bar> \| )
      | (?P<unknown> \\ | \( | \[ )
      | (?P<plain> . )
    )
    (?P<repeat> (?: [*+?] | \{\d*,?\d*\} )* )
    """,
    re.VERBOSE | re.DOTALL,
)


def needles_of(pattern: str, ignore_case: bool = False) -> list[str]:
    r"""Returns texts of which every match contains at least one, or an empty list if none can be named.

    For `\b(get|put)_\w+` they are `get` and `put`. The pattern is in the syntax of Python's `re`.
    """
    tokens = list(_TOKEN.finditer(pattern))
    # Flags, comments and numbered escapes change what the characters after them mean.
    if any(token["unknown"] for token in tokens):
        return []
    return _read_group(iter(tokens), ignore_case)


def _read_group(tokens: Iterator[re.Match[str]], ignore_case: bool) -> list[str]:
    """Reads tokens up to the end of the present group, and returns its needles."""
    # For each alternative, the lists of needles that would each do for it.
    alternatives: list[list[list[str]]] = [[]]
    run = ""
    for token in tokens:
        character = token["escaped"] or token["plain"]
        # Git ignores the case of ASCII letters only.
        if character and not token["repeat"] and (character.isascii() or not ignore_case):
            run += character
            continue
        alternatives[-1].append([run])
        run = ""
        if token["bar"]:
            alternatives.append([])
        elif token["group"]:
            alternatives[-1].append(_read_group(tokens, ignore_case))
        elif token["lookaround"]:
            _read_group(tokens, ignore_case)
        elif token["end"]:
            if token["repeat"]:
                # The group may occur no times.
                return []
            break
    alternatives[-1].append([run])
    best = [max(choices, key=_shortest) for choices in alternatives]
    if min(map(_shortest, best)) < _SHORTEST_NEEDLE:
        return []
    return [needle for needles in best for needle in needles]


def _shortest(needles: list[str]) -> int:
    return min(map(len, needles), default=0)
