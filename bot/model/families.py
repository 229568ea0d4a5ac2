"""Works out a model's family, and chooses the verifier.

A model tends to miss its own family's mistakes, so a model of another family should verify.
"""

import re
from collections.abc import Collection, Iterable, Sequence

from bot.model.providers import PROVIDERS, split_name

_NAMES = {
    "claude": r"claude|opus|sonnet|haiku",
    "gpt": r"(?:chat)?gpt|codex|o[134](?![\d.])",
    "gemini": r"gemini|(?:code)?gemma",
    "deepseek": r"deepseek",
    "qwen": r"(?:code)?qwen|qwq",
    "llama": r"(?:code|tiny)?llama",
    "mistral": r"(?:mis|mix|codes|devs|magis|minis|pix)tral",
    "grok": r"grok",
    "kimi": r"kimi",
    "glm": r"(?:chat)?glm",
    "minimax": r"minimax",
    "phi": r"phi(?=-?\d)",
    "granite": r"granite",
    "command": r"command-[ar]",
    "nova": r"nova-(?:\d|micro|lite|pro|premier)",
}
_GROUP_PER_FAMILY = "|".join(f"(?P<{family}>{names})" for family, names in _NAMES.items())
_FAMILY = re.compile(rf"(?<![a-z0-9])(?:{_GROUP_PER_FAMILY})(?![a-z])", re.I)
_TRAILER = re.compile(r"^[ \t]*co-authored-by:(.*)$", re.I | re.M)
# People are called Claude, Gemma and Kimi too. A tool is recognised by its address, version or product name.
_TOOL_ADDRESS = re.compile(r"^no-?reply@|\[bot\]|@(?:anthropic|openai)\.com$", re.I)
_TOOL_NAME = re.compile(
    r"\[bot\]|[ -][a-z]?\d|gpt|deepseek|qwen|\b(?:code|coder|codex|cli|opus|sonnet|haiku|vibe)\b", re.I
)


def family_of(name_or_trailer: str) -> str | None:
    """Returns the family of `provider:model`, of a bare model name, or of a co-author written as `Name <address>`."""
    trailer = _TRAILER.match(name_or_trailer)
    if trailer or "<" in name_or_trailer:
        return _family_of_author(trailer[1] if trailer else name_or_trailer)
    provider, model = split_name(name_or_trailer)
    name = model if provider in PROVIDERS and model else name_or_trailer
    return _first_family(name.rpartition("/")[2]) or _first_family(name)


def coauthor_families(commit_messages: Iterable[str]) -> set[str]:
    """Returns the families of the models that the commits name in `Co-authored-by` trailers."""
    families = set()
    for message in commit_messages:
        for author in _TRAILER.findall(message):
            if family := _family_of_author(author):
                families.add(family)
    return families


def choose_verifier(
    reviewer: str, configured_verifier: str | None, others: Sequence[str], coauthors: Collection[str]
) -> tuple[str, bool]:
    """Returns the verifier's name, and whether it is independent.

    Independent means known to be of another family than the reviewer and every co-author.
    """
    reviewer_family = family_of(reviewer)

    def independence(name: str) -> tuple[bool, bool, bool, bool]:
        """Ranks a candidate by four criteria, the most important first."""
        family = family_of(name)
        other_family = family not in (None, reviewer_family)
        no_coauthor = family not in coauthors
        return other_family and no_coauthor, other_family, no_coauthor, name != reviewer

    verifier = configured_verifier or max([*others, reviewer], key=independence)
    is_independent, *_ = independence(verifier)
    return verifier, reviewer_family is not None and is_independent


def _family_of_author(author: str) -> str | None:
    name, _, address = author.strip().removesuffix(">").partition("<")
    return _first_family(name) if _TOOL_ADDRESS.search(address) or _TOOL_NAME.search(name) else None


def _first_family(text: str) -> str | None:
    found = _FAMILY.search(text)
    return found.lastgroup if found else None
