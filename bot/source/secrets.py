"""Finds secrets in bytes: kingfisher's rules, and our own for what those miss. Nothing is ever validated."""

import re
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from math import log2
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

Extent = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Hit:
    """`extents` are the bytes to hide. A `confident` hit is sure enough to block a change."""

    rule: str
    value: bytes = field(repr=False)
    extents: tuple[Extent, ...]
    confident: bool


# Each pattern opens with a literal, which keeps the search fast.
_TOKENS = {
    "github-token": rb"gh(?:s_[\w.-]{35,}\w|[pour]_[A-Za-z0-9]{36,})",
    "github-fine-grained-token": rb"github_pat_\w{60,}",
    "aws-access-key-id": rb"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9+/])",
    "anthropic-api-key": rb"sk-ant-[a-z]{2,8}\d\d-[\w-]{32,}",
    "openai-api-key": rb"sk-(?:(?:proj|svcacct|admin)-[\w-]{40,}|[A-Za-z0-9]{48}\b)",
    "slack-token": rb"xox[abeprs]-\d[\d-]{8,40}-[A-Za-z0-9]{20,}",
    "stripe-key": rb"sk_live_[A-Za-z0-9]{20,}",
    "stripe-restricted-key": rb"rk_live_[A-Za-z0-9]{20,}",
    "stripe-test-key": rb"sk_test_[A-Za-z0-9]{20,}",
    "npm-token": rb"npm_[A-Za-z0-9]{36}\b",
}
_TOKEN_PATTERNS = {rule: re.compile(pattern) for rule, pattern in _TOKENS.items()}
_URL_PASSWORD = re.compile(rb"://[^\s:/@\"'<>]{0,100}:(?!\d+[?#,])([^\s/\"'<>`]{3,200})@([\w.-]{1,200})")
_NO_REAL_HOST = re.compile(rb"^[^.]*$|^127\.|^0\.0\.0\.0|(?:^|\.)(?:example|test|invalid|localhost|host)(?:\.|$)", re.I)
# These two are matched against the text in lower case.
_NAMED = (
    rb"(?:passw(?:or)?d|passphrase|secret|token|api[_-]?key|access[_-]?key|private[_-]?key|_pass|_pwd|_key)"
    rb"(?:_?(?:key|base)){0,2}"
)
_ASSIGNED = re.compile(_NAMED + rb"""["'\]]{0,2}(?:: ?\w{3,6})?[ \t]{0,40}(?::=|=>|[:=])[ \t]{0,40}b?(["'`]?)""")
_AUTHORIZATION = re.compile(rb"(?:bearer|basic) ([\w.~+/-]{20,}=*)")
_VALUE = re.compile(rb"[^\s\"'`]{8,4096}")
_AWS_SECRET = re.compile(rb"[A-Za-z0-9+/]{40}")
_OPAQUE = re.compile(rb"[\w+/-]{20,}={0,2}")
# A variable, template, path, address or pattern, which only stands for a secret.
_REFERENCE = re.compile(
    rb"^(?:\$[A-Z_\d]+|\$[a-z_\d]+|%\w+%|<.*>|[~.]{0,2}/[a-z\d_./-]*)$|^\^|\$[{(]|\{[\w.]*\}|\{\{|%[s(]|://|\.\.\."
)
_IDENTIFIER = re.compile(rb"(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}+(?![a-z])|[A-Z]{2,}?(?=[A-Z][a-z])|[vV]?\d{1,4}+|_)++")
_BASE64_STRETCH = re.compile(rb"[A-Za-z0-9+/]{80}")
_PLACEHOLDER = re.compile(rb"example|placeholder|changeme|your[_-]|xxxxx|\*\*\*|00000000", re.I)
_KEY_BORDER = re.compile(rb"-----(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_LINE = re.compile(rb"(?<!\\)(?:[A-Za-z0-9+/=]|\\/){20,}")
_KEY_SHORT_LINE = re.compile(rb"(?:(?<=\\n)|(?<![\\\w]))[A-Za-z0-9+/=]{2,19}(?=[\"'\\\r\n]| *$)")
_KEY_GAP = 200
_SETTINGS_FILE = re.compile(
    r"(?:^|/)(?:\.env[^/]*|\.npmrc|\.pypirc|credentials|[^/]*\.(?:env|ini|cfg|conf|properties|ya?ml))$", re.I
)
# Their form is sure, but they are so often public or expired that they should not block.
_OFTEN_HARMLESS = frozenset({"jwt", "jwt-base64", "stripe-test-key"})
_loading = threading.Lock()


def holds_settings(path: str) -> bool:
    """Whether a value without quotes is a literal in this file, and not code."""
    return _SETTINGS_FILE.search(path) is not None


def load_scanner() -> "Scanner":
    with _loading:
        return _scanner()


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Scanner

    # With no policy it obeys no "ignore" comment.
    return Scanner()


def find_secrets(data: bytes, *, settings: bool) -> list[Hit]:
    """The most specific rules come first. Hits may overlap."""
    hits = (*_private_keys(data), *_tokens(data), *_url_passwords(data), *_kingfisher(data), *_named(data, settings))
    return [hit for hit in hits if hit.value and b"REDACTED" not in hit.value]


def _hit(rule: str, data: bytes, extent: Extent, confident: bool) -> Hit:
    start, end = extent
    value = data[start:end]
    # In enough encoded data, every short prefix turns up by chance.
    by_chance = _BASE64_STRETCH.fullmatch(data[max(start - 40, 0) : start] + data[end : end + 40])
    doubted = by_chance or rule in _OFTEN_HARMLESS or _PLACEHOLDER.search(value)
    return Hit(rule, value, (extent,), confident and not doubted)


def _kingfisher(data: bytes) -> Iterator[Hit]:
    # It would transcode what opens with a byte order mark or holds NULs, and its offsets would then be off.
    for finding in load_scanner().scan(b"\n" + data.replace(b"\0", b" ")):
        rule = re.sub(r"^(?:.*/|\w+\.)", "", finding.rule_id)
        # An invisible finding is a part of a credential, and its loose pattern also fits names in code.
        if not finding.visible and _IDENTIFIER.fullmatch(finding.secret.encode()):
            continue
        # Its rule for keys takes all between two borders, even where that is code.
        if rule == "private-key" and not finding.is_base64_encoded:
            continue
        place = finding.location
        confident = finding.visible and finding.confidence == "high"
        yield _hit(rule, data, (max(place["start_offset"] - 1, 0), place["end_offset"] - 1), confident)


def _tokens(data: bytes) -> Iterator[Hit]:
    for rule, pattern in _TOKEN_PATTERNS.items():
        for match in pattern.finditer(data):
            before = data[max(match.start() - 2, 0) : match.start()]
            if not before[-1:].isalnum() or before.startswith(b"\\"):
                yield _hit(rule, data, match.span(), _entropy(match[0]) > 3)


def _url_passwords(data: bytes) -> Iterator[Hit]:
    for match in _URL_PASSWORD.finditer(data):
        password, host = match.groups()
        if not _REFERENCE.search(password):
            confident = len(password) >= 12 and _looks_random(password) and not _NO_REAL_HOST.search(host)
            yield _hit("password-in-url", data, match.span(1), confident)


def _named(data: bytes, settings: bool) -> Iterator[Hit]:
    """Values of no known form that are called a secret."""
    lower, position = data.lower(), 0
    for name in _ASSIGNED.finditer(lower):
        if name.end() < position or not (match := _VALUE.match(data, name.end())):
            continue
        value, quote = match[0], name[1]
        is_opaque = bool(_OPAQUE.fullmatch(value) and not _IDENTIFIER.fullmatch(value))
        if quote:
            literal = data.startswith(quote, match.end())
        else:
            is_variable = data[name.start() : name.end()].isupper() and name[0].endswith(b"=") and b"(" not in value
            literal = settings or is_variable or is_opaque
        # Most things that are called a key belong to a cache or a dictionary.
        literal = literal and (is_opaque or not name[0].startswith(b"_key"))
        # Names inside a long value are passed over, or a run of them would take quadratic time.
        position = match.end() if len(value) > 256 else 0
        if literal and _looks_random(value) and not _REFERENCE.search(value):
            is_aws = b"aws" in lower[max(name.start() - 20, 0) : name.start()] and bool(_AWS_SECRET.fullmatch(value))
            yield _hit("aws-secret-access-key" if is_aws else "named-secret", data, match.span(), is_aws)
    for header in _AUTHORIZATION.finditer(lower):
        if _looks_random(data[header.start(1) : header.end(1)]):
            yield _hit("authorization", data, header.span(1), False)


def _private_keys(data: bytes) -> Iterator[Hit]:
    """Takes a key's lines one by one, so that code among them stays in view. The closing border may be cut off."""
    borders = list(_KEY_BORDER.finditer(data))
    for opening, following in zip(borders, [*borders[1:], None], strict=False):
        if opening[1] != b"BEGIN":
            continue
        stop = following.start() if following else len(data)
        lines, position = [], opening.end()
        while (line := _KEY_LINE.search(data, position, stop)) and line.start() - position <= _KEY_GAP:
            lines.append(line)
            position = line.end()
        body = b"".join(line[0] for line in lines)
        if len(body) < 48 or max(len(line[0]) for line in lines) < 32 or _entropy(body) < 4.3:
            continue
        extents = [opening.span(), *(line.span() for line in lines)]
        if following and following[1] == b"END" and stop - position <= _KEY_GAP:
            extents += [*(line.span() for line in _KEY_SHORT_LINE.finditer(data, position, stop)), following.span()]
        yield Hit("private-key", body, tuple(extents), True)


def _looks_random(value: bytes) -> bool:
    """Unlike a word or a name, it has letters and digits, or changes case all the time."""
    turns = len(re.findall(rb"[a-z][A-Z]", value))
    mixed = bool(re.search(rb"\d", value) and re.search(rb"[A-Za-z]", value)) or turns * 6 > len(value) >= 16
    return mixed and _entropy(value) >= 2.5


def _entropy(value: bytes) -> float:
    return -sum(count / len(value) * log2(count / len(value)) for count in Counter(value).values())
