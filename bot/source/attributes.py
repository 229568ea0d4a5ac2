"""The linguist attributes of `.gitattributes` files, whose patterns differ from those of `.gitignore`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

_LINE = re.compile(r'\s*(?:"((?:[^"\\]|\\.)*)"|(\S+))\s+(.*)')
_SETTING = re.compile(r"([-!]?)(linguist-(?:generated|vendored))(?:=(.*))?")


@dataclass(frozen=True, slots=True)
class Attribute:
    """One setting, for paths below `folder`. A value of None cancels earlier settings."""

    folder: str
    pattern: tuple[str, ...]
    name: str
    value: bool | None

    def applies_to(self, path: str) -> bool:
        """Whether the pattern matches a path, by git's rules."""
        if not path.startswith(self.folder):
            return False
        parts = path[len(self.folder) :].split("/")
        # Each number of path parts that the pattern so far can have matched. `**` makes that ambiguous.
        matched_counts = {0}
        for piece in self.pattern:
            if piece == "**":
                matched_counts = set(range(min(matched_counts), len(parts) + 1))
            else:
                matched_counts = {at + 1 for at in matched_counts if at < len(parts) and fnmatchcase(parts[at], piece)}
            if not matched_counts:
                return False
        return len(parts) in matched_counts


def parse_attributes(folder: str, content: str) -> Iterator[Attribute]:
    """Yields the linguist settings of the `.gitattributes` file in `folder`, in order."""
    for line in content.split("\n"):
        if "linguist-" not in line or not (match := _LINE.match(line)):
            continue
        quoted, unquoted, settings = match.groups()
        pattern = unquoted or re.sub(r'\\(["\\])', r"\1", quoted)
        if pattern.startswith(("#", "!", "[attr]")):
            continue
        for setting in filter(None, map(_SETTING.fullmatch, settings.split())):
            sign, name, value = setting.groups()
            yield Attribute(folder, _split_pattern(pattern), name, _value_of(sign, value))


def _value_of(sign: str, value: str | None) -> bool | None:
    """Returns None for `!name`, False for `-name` and `name=false`, and otherwise True."""
    if sign == "!":
        return None
    return sign != "-" and value != "false"


def _split_pattern(pattern: str) -> tuple[str, ...]:
    """Splits a git pattern into `**` and patterns for `fnmatch`, each of which matches one part of a path."""
    pattern = pattern.replace("[[:space:]]", "[ \t]").replace("[^", "[!")
    pattern = re.sub(r"\\(.)", lambda match: f"[{match[1]}]" if match[1] in "*?[" else match[1], pattern)
    pieces = pattern.removeprefix("/").split("/") if "/" in pattern else ["**", pattern]
    # A final `**` matches what is inside a folder, and not the folder itself.
    return (*pieces, "*") if pieces[-1] == "**" else tuple(pieces)


def attributes_of(path: str, attributes: Iterable[Attribute]) -> dict[str, bool | None]:
    """Returns the value of each attribute that is set for a path.

    The last setting wins, so the settings of deeper files must come later in `attributes`.
    """
    return {attribute.name: attribute.value for attribute in attributes if attribute.applies_to(path)}
