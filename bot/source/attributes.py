"""The linguist attributes of `.gitattributes` files, whose patterns differ from those of `.gitignore`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

_LINE = re.compile(r'\s*(?:"((?:[^"\\]|\\.)*)"|(\S+))\s+(.*)')
_SETTING = re.compile(r"([-!]?)(linguist-(?:generated|vendored))(?:=(.*))?")


@dataclass(frozen=True, slots=True)
class Attribute:
    """One setting, for paths below `folder`. A value of None takes earlier ones back."""

    folder: str
    pattern: tuple[str, ...]
    name: str
    value: bool | None

    def applies_to(self, path: str) -> bool:
        if not path.startswith(self.folder):
            return False
        parts = path[len(self.folder) :].split("/")
        # How many parts of the path the pattern so far can have taken.
        taken = {0}
        for piece in self.pattern:
            if piece == "**":
                taken = set(range(min(taken), len(parts) + 1))
            else:
                taken = {at + 1 for at in taken if at < len(parts) and fnmatchcase(parts[at], piece)}
            if not taken:
                return False
        return len(parts) in taken


def parse_attributes(folder: str, content: str) -> Iterator[Attribute]:
    for line in content.split("\n"):
        if "linguist-" not in line or not (match := _LINE.match(line)):
            continue
        pattern = match[2] or re.sub(r'\\(["\\])', r"\1", match[1])
        if pattern.startswith(("#", "!", "[attr]")):
            continue
        for setting in filter(None, map(_SETTING.fullmatch, match[3].split())):
            sign, name, value = setting.groups()
            yield Attribute(folder, _pieces(pattern), name, None if sign == "!" else not sign and value != "false")


def _pieces(pattern: str) -> tuple[str, ...]:
    pattern = pattern.replace("[[:space:]]", "[ \t]").replace("[^", "[!")
    pattern = re.sub(r"\\(.)", lambda match: f"[{match[1]}]" if match[1] in "*?[" else match[1], pattern)
    pieces = pattern.removeprefix("/").split("/") if "/" in pattern else ["**", pattern]
    return (*pieces, "*") if pieces[-1] == "**" else tuple(pieces)


def attributes_of(path: str, attributes: Iterable[Attribute]) -> dict[str, bool | None]:
    """The last setting wins, so those of deeper files must come later."""
    return {attribute.name: attribute.value for attribute in attributes if attribute.applies_to(path)}
