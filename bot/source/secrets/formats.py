"""Finds secrets that have a known format: by kingfisher's rules, and by our own for what those miss."""

import re
import threading
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from bot.source.secrets.hit import Extent, Hit
from bot.source.secrets.published import is_published
from bot.source.secrets.values import entropy, is_code, is_words

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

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
_BASE64_STRETCH = re.compile(rb"[A-Za-z0-9+/]{80}")
_PLACEHOLDER = re.compile(rb"example|placeholder|changeme|your[_-]|xxxxx|\*\*\*|00000000", re.I)
_KEY_BORDER = re.compile(rb"-----(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_LINE = re.compile(rb"(?<!\\)(?:[A-Za-z0-9+/=]|\\/){20,}")
_KEY_SHORT_LINE = re.compile(rb"(?:(?<=\\n)|(?<![\\\w]))[A-Za-z0-9+/=]{2,19}(?=[\"'\\\r\n]| *$)")
_KEY_GAP = 200
# Their form is sure, but they are so often public or expired that they should not block.
_OFTEN_HARMLESS = frozenset({"jwt", "jwt-base64", "stripe-test-key"})
_BY_KEYWORD_ALONE = frozenset(
    {"curl-auth-user", "curl-auth-header", "hashicorp-tf-password", "kubernetes-secret-yaml", "nuget-config-password"}
)
_loading = threading.Lock()


def load_scanner() -> "Scanner":
    with _loading:
        return _scanner()


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Scanner

    # With no policy it obeys no "ignore" comment.
    return Scanner()


def find_known_formats(data: bytes) -> list[Hit]:
    """Returns the keys and tokens in a text, those of the most specific rules first."""
    return [*_private_keys(data), *_tokens(data), *_kingfisher(data)]


def checked_hit(rule: str, data: bytes, extent: Extent, confident: bool) -> Hit:
    """Makes a hit, which is not confident if its value is an example, harmless or meant to be published."""
    start, end = extent
    value = data[start:end]
    # In enough encoded data, every short prefix turns up by chance.
    by_chance = _BASE64_STRETCH.fullmatch(data[max(start - 40, 0) : start] + data[end : end + 40])
    doubted = by_chance or rule in _OFTEN_HARMLESS or _PLACEHOLDER.search(value)
    return Hit(rule, value, (extent,), confident and not doubted and not is_published(rule, data, extent))


def _kingfisher(data: bytes) -> Iterator[Hit]:
    # It would transcode what opens with a byte order mark or holds NULs, and its offsets would then be off.
    for finding in load_scanner().scan(b"\n" + data.replace(b"\0", b" ")):
        rule = re.sub(r"^(?:.*/|\w+\.)", "", finding.rule_id)
        # An invisible finding is a part of a credential, and its loose pattern also fits names in code.
        if not finding.visible and is_words(finding.secret.encode()):
            continue
        # Its rules for keys and addresses take all between two marks, even where that is code. We have our own.
        if rule in ("private-key", "generic-credential-uri") and not finding.is_base64_encoded:
            continue
        place = finding.location
        confident = finding.visible and finding.confidence == "high"
        hit = checked_hit(rule, data, (max(place["start_offset"] - 1, 0), place["end_offset"] - 1), confident)
        # These rules take whatever follows a keyword, so they are guesses, and must not hide code.
        if rule not in _BY_KEYWORD_ALONE or not is_code(hit.value.strip(b"\"'"), expands_variables=True):
            yield hit


def _tokens(data: bytes) -> Iterator[Hit]:
    for rule, pattern in _TOKEN_PATTERNS.items():
        for match in pattern.finditer(data):
            before = data[max(match.start() - 2, 0) : match.start()]
            if not before[-1:].isalnum() or before.startswith(b"\\"):
                yield checked_hit(rule, data, match.span(), entropy(match[0]) > 3)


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
        if len(body) < 48 or max(len(line[0]) for line in lines) < 32 or entropy(body) < 4.3:
            continue
        extents = [opening.span(), *(line.span() for line in lines)]
        if following and following[1] == b"END" and stop - position <= _KEY_GAP:
            extents += [*(line.span() for line in _KEY_SHORT_LINE.finditer(data, position, stop)), following.span()]
        yield Hit("private-key", body, tuple(extents), True)
