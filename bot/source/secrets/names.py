"""Judges whether a name, such as `DB_PASSWORD_PROD`, says that its value is a secret."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple


class Kind(IntEnum):
    """The kind of secret that a name suggests. The higher it is, the less random a value must look to be hidden."""

    # Most things that are called a key belong to a cache or a dictionary.
    KEY = 1
    TOKEN = 2
    # People choose it, so it may be a plain word.
    PASSWORD = 3


class Name(NamedTuple):
    """A name that suggests a secret, with its offsets in the text."""

    start: int
    end: int
    text: bytes
    kind: Kind


# Matched against lower case, from a word that suggests a secret to the end of its name.
_NAME_END = re.compile(rb"(?:pass|pw|secret|token|key|cred|auth|login|identified by)(?:[\w-]|\.(?=\w)){0,60}")
_NAME_CHARACTERS = b"abcdefghijklmnopqrstuvwxyz0123456789_.-"
_LONGEST_PREFIX = 60
_WORD = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Each is matched against a name's words in lower case, joined by spaces.
_KINDS = {
    Kind.PASSWORD: re.compile(
        rb"(?:passw(?:or)?d|pass ?(?:phrase|code|word)|secret(?: ?key(?: base)?)?|identified by"
        rb"|(?:\w |\b(?:db|require|store|key|ssh|admin|root|user|bind))(?:pass|pwd|pw)|\bpwd)"
        rb"(?: (?:prod(?:uction)?|stag(?:e|ing)|dev|test|qa|live|local|old|new|default|value|plain|admin|root))*$"
    ),
    Kind.TOKEN: re.compile(
        rb"passw(?:or)?d|passphrase|secrets?\b|token\b|\b(?:pass|pwd?)\b|\bcred(?:ential)?s?$"
        rb"|(?:api|access|private|auth|master|signing|encryption|licen[cs]e|account) ?key\b|(?<!\bo )\b(?:auth|login)$"
    ),
    Kind.KEY: re.compile(rb"\w key(?: base)?$"),
}
# These name something that belongs to a secret, such as the file that it is in.
_ABOUT_A_SECRET = re.compile(
    rb"\b(?:file(?:name)?|path|dir|url|uri|endpoint|name|id|ids|ref|arn|env|var|header|field|label|type|class|prompt"
    rb"|message|msg|text|error|hint|policy|regex|re|pattern|format|template|chars|alphabet|length|len|size|count|limit"
    rb"|ttl|timeout|expiry|expires|at|algorithms?|hashers?|encoder|encoding|method|command|cmd|version|prefix)$"
)
# A name with one of these words often belongs to a label or a flag, as in `forgot_password`.
_OFTEN_A_LABEL = re.compile(rb"\b(?:existing|is|has|use|show|hide|forgot|reset|change|confirm|invalid|wrong|no) ")


def find_names(data: bytes) -> Iterator[Name]:
    """Yields the names in a text that suggest a secret."""
    lower = data.lower()
    for match in _NAME_END.finditer(lower):
        before = lower[max(match.start() - _LONGEST_PREFIX, 0) : match.start()]
        prefix_length = len(before) - len(before.rstrip(_NAME_CHARACTERS))
        start = match.start() - prefix_length
        end = match.start() + len(match[0].rstrip(b"-"))
        if kind := _kind_of(data[start:end]):
            yield Name(start, end, data[start:end], kind)


def words_of(name: bytes) -> list[bytes]:
    """Splits a name in any style, such as `dbPassword2` or `DB_PASSWORD`, into lower-case words."""
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=4096)
def _kind_of(name: bytes) -> Kind | None:
    words = b" ".join(words_of(name))
    if _ABOUT_A_SECRET.search(words):
        return None
    kind = next((kind for kind, pattern in _KINDS.items() if pattern.search(words)), None)
    return Kind.TOKEN if kind is Kind.PASSWORD and _OFTEN_A_LABEL.search(words) else kind
