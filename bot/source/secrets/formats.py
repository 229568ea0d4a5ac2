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
# A token with this many base64 characters on both sides is taken for a part of encoded data.
_BASE64_MARGIN = 40
_BASE64_STRETCH = re.compile(rb"[A-Za-z0-9+/]{%d}" % (2 * _BASE64_MARGIN))
_MIN_TOKEN_ENTROPY = 3
_PLACEHOLDER = re.compile(rb"example|placeholder|changeme|your[_-]|xxxxx|\*\*\*|00000000", re.I)
_KEY_BORDER = re.compile(rb"-----(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_LINE = re.compile(rb"(?<!\\)(?:[A-Za-z0-9+/=]|\\/){20,}")
_KEY_SHORT_LINE = re.compile(rb"(?:(?<=\\n)|(?<![\\\w]))[A-Za-z0-9+/=]{2,19}(?=[\"'\\\r\n]| *$)")
# The bytes that may separate two lines of a private key, such as quotes and indentation.
_MAX_KEY_GAP = 200
# What is between two borders is a key only if it is this long, has a line this long, and is this random.
_MIN_KEY_BYTES = 48
_MIN_LONGEST_KEY_LINE = 32
_MIN_KEY_ENTROPY = 4.3
# Their form is sure, but they are so often public or expired that they should not block.
_OFTEN_HARMLESS = frozenset({"jwt", "jwt-base64", "stripe-test-key"})
_BY_KEYWORD_ALONE = frozenset(
    {"curl-auth-user", "curl-auth-header", "hashicorp-tf-password", "kubernetes-secret-yaml", "nuget-config-password"}
)
_scanner_lock = threading.Lock()


def load_scanner() -> "Scanner":
    """Returns the process's one kingfisher scanner. The first call takes some seconds."""
    with _scanner_lock:
        return _create_scanner()


@cache
def _create_scanner() -> "Scanner":
    from kingfisher_sdk import Scanner

    # Without a policy, the scanner obeys no "ignore" comment.
    return Scanner()


def find_known_formats(data: bytes) -> list[Hit]:
    """Returns the keys and tokens in a text, those of the most specific rules first."""
    return [*_find_private_keys(data), *_find_tokens(data), *_find_with_kingfisher(data)]


def make_hit(rule: str, data: bytes, extent: Extent, confident: bool) -> Hit:
    """Makes a hit, which is not confident if its value is an example, harmless or meant to be published."""
    start, end = extent
    value = data[start:end]
    # In enough encoded data, every short prefix turns up by chance.
    by_chance = _BASE64_STRETCH.fullmatch(
        data[max(start - _BASE64_MARGIN, 0) : start] + data[end : end + _BASE64_MARGIN]
    )
    is_doubtful = by_chance or rule in _OFTEN_HARMLESS or _PLACEHOLDER.search(value)
    return Hit(rule, value, (extent,), confident and not is_doubtful and not is_published(rule, data, extent))


def _find_with_kingfisher(data: bytes) -> Iterator[Hit]:
    # Kingfisher would transcode data that starts with a byte order mark or contains NULs, and its offsets would then
    # be wrong. So the data gets a line feed in front, and spaces for its NULs.
    for finding in load_scanner().scan(b"\n" + data.replace(b"\0", b" ")):
        rule = re.sub(r"^(?:.*/|\w+\.)", "", finding.rule_id)
        # An invisible finding is a part of a credential, and its loose pattern also fits names in code.
        if not finding.visible and is_words(finding.secret.encode()):
            continue
        # Its rules for keys and addresses take all between two marks, even where that is code. We have our own.
        if rule in ("private-key", "generic-credential-uri") and not finding.is_base64_encoded:
            continue
        location = finding.location
        confident = finding.visible and finding.confidence == "high"
        # Take off the line feed that was put in front.
        extent = max(location["start_offset"] - 1, 0), location["end_offset"] - 1
        hit = make_hit(rule, data, extent, confident)
        # These rules take whatever follows a keyword, so they are guesses, and must not hide code.
        if rule not in _BY_KEYWORD_ALONE or not is_code(hit.value.strip(b"\"'"), expands_variables=True):
            yield hit


def _find_tokens(data: bytes) -> Iterator[Hit]:
    for rule, pattern in _TOKEN_PATTERNS.items():
        for match in pattern.finditer(data):
            before = data[max(match.start() - 2, 0) : match.start()]
            # A token must start a word, or follow an escape such as `\n`.
            if not before[-1:].isalnum() or before.startswith(b"\\"):
                yield make_hit(rule, data, match.span(), entropy(match[0]) > _MIN_TOKEN_ENTROPY)


def _find_private_keys(data: bytes) -> Iterator[Hit]:
    """Yields the private keys in PEM form, even if the closing border is cut off.

    Each line of a key is a separate extent, so that code between the lines stays in view.
    """
    borders = list(_KEY_BORDER.finditer(data))
    for opening, following in zip(borders, [*borders[1:], None], strict=False):
        if opening[1] != b"BEGIN":
            continue
        stop = following.start() if following else len(data)
        lines, position = [], opening.end()
        while (line := _KEY_LINE.search(data, position, stop)) and line.start() - position <= _MAX_KEY_GAP:
            lines.append(line)
            position = line.end()
        body = b"".join(line[0] for line in lines)
        longest_line = max((len(line[0]) for line in lines), default=0)
        if len(body) < _MIN_KEY_BYTES or longest_line < _MIN_LONGEST_KEY_LINE or entropy(body) < _MIN_KEY_ENTROPY:
            continue
        extents = [opening.span(), *(line.span() for line in lines)]
        if following and following[1] == b"END" and stop - position <= _MAX_KEY_GAP:
            extents += [*(line.span() for line in _KEY_SHORT_LINE.finditer(data, position, stop)), following.span()]
        yield Hit("private-key", body, tuple(extents), confident=True)
