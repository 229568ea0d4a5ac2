"""The rules of a review, as one tree has them: the config, guides, documents and what is excluded."""

import posixpath
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from bot.core.config.globs import matches
from bot.core.config.schema import CONFIG_PATH, Config, ConfigError, parse_config
from bot.core.diff.change import SUBMODULE_MODE, SYMLINK_MODE, FileChange
from bot.source.attributes import Attribute, attributes_of, parse_attributes
from bot.source.classes import MEDIA_CLASSES, built_in_class
from bot.source.git.tree import Tree
from bot.source.redaction import redact

# In order of importance.
GUIDE_NAMES = ("REVIEW.md", "AGENTS.md", "CLAUDE.md")
ATTRIBUTES_NAME = ".gitattributes"
_MAX_LINKS = 8


class Guide(NamedTuple):
    path: str
    text: str


@dataclass(frozen=True, slots=True)
class Rules:
    """`guides` holds the guides and documents that were read, by the path under which they were looked for."""

    config: Config
    guides: Mapping[str, Guide]
    attributes: tuple[Attribute, ...]
    missing_documents: tuple[str, ...]
    # Patterns are written for a path as the repository has it, and not for the name that hides a secret in it.
    real_path: Callable[[str], str]

    def guides_for(self, path: str) -> tuple[Guide, ...]:
        """The most important first, and each text once."""
        places = [folder + name for name in GUIDE_NAMES for folder in _folders(path)] + list(self.config.documents)
        by_text: dict[str, Guide] = {}
        for place in places:
            if (guide := self.guides.get(place)) and guide.text:
                by_text.setdefault(guide.text, guide)
        return tuple(by_text.values())

    def exclusion(self, change: FileChange) -> str | None:
        """Why a file is left out of the review. A rename cannot carry a file out of sight, or into use unseen."""
        reason = self._reason(change.path, change.not_media)
        return reason if change.old_path == change.path or self._reason(change.old_path, change.not_media) else None

    def leaves_exclusion(self, change: FileChange) -> bool:
        """Whether a rename takes a file from an excluded path to one that is reviewed."""
        if change.status != "renamed":
            return False
        return self._reason(change.old_path) is not None and self._reason(change.path, change.not_media) is None

    def has_media_name(self, path: str) -> bool:
        """Whether a path is excluded only because it has the name of a picture or archive."""
        return self._reason(path) in MEDIA_CLASSES

    def is_ignored(self, path: str) -> bool:
        """Whether the config keeps a file from the model altogether."""
        return matches(self.config.ignore, self.real_path(path))

    def _reason(self, path: str, not_media: bool = False) -> str | None:
        if self.is_ignored(path):
            return f"ignored by {CONFIG_PATH}"
        path = self.real_path(path)
        attributes = attributes_of(path, self.attributes)
        if name := next((name for name, value in attributes.items() if value), None):
            return f"{name} in {ATTRIBUTES_NAME}"
        is_rule = posixpath.basename(path) in (*GUIDE_NAMES, ATTRIBUTES_NAME) or path in self.config.documents
        # A repository that says a file is not generated, or not vendored, wants it read.
        reason = None if is_rule or False in attributes.values() else built_in_class(path)
        return None if not_media and reason in MEDIA_CLASSES else reason


async def read_config(tree: Tree) -> Config:
    """The defaults if the tree has no config. Raises ConfigError."""
    if CONFIG_PATH not in tree.entries:
        return Config()
    target = await _follow(tree, CONFIG_PATH)
    if target is None or (data := await tree.data(target)) is None:
        raise ConfigError(tree.obstacle(tree.entries[CONFIG_PATH]) or "it leads to no file that can be read")
    try:
        return parse_config(data)
    except ConfigError as error:
        # It quotes keys and patterns, and a secret may have been pasted there.
        raise ConfigError(redact(error.problem), error.line, redact(error.remedy)) from None


async def read_rules(tree: Tree, config: Config, paths: Iterable[str]) -> Rules:
    """Reads only the nested files that bear on `paths`, which should hold both names of a renamed file."""
    folders = sorted({"", *(folder for path in paths for folder in _folders(path))})
    places = [folder + name for folder in folders for name in GUIDE_NAMES] + list(config.documents)
    guides = {place: guide for place in places if (guide := await read_guide(tree, place))}
    attributes: list[Attribute] = []
    for folder in folders:
        if data := await tree.data(folder + ATTRIBUTES_NAME):
            real_folder = tree.names.real_path(folder + ATTRIBUTES_NAME).removesuffix(ATTRIBUTES_NAME)
            attributes += parse_attributes(real_folder, data.decode("utf-8-sig", errors="backslashreplace"))
    missing = tuple(path for path in config.documents if path not in guides)
    return Rules(config, guides, tuple(attributes), missing, tree.names.real_path)


async def read_guide(tree: Tree, path: str) -> Guide | None:
    """None unless the path leads to a text file."""
    target = await _follow(tree, path)
    if target is None or (text := await tree.text(target)) is None:
        return None
    return Guide(target, "\n".join(text.lines).strip())


async def _follow(tree: Tree, path: str) -> str | None:
    """The file that a path leads to. Links are followed within the tree, never on the disk."""
    for _ in range(_MAX_LINKS):
        entry = tree.entries.get(path)
        if entry is None or entry.mode == SUBMODULE_MODE:
            return None
        if entry.mode != SYMLINK_MODE:
            return path
        target = (await tree.data(path) or b"").decode(errors="backslashreplace")
        path = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
    return None


def _folders(path: str) -> list[str]:
    """From the top down, each with its final slash."""
    return ["", *(path[: at + 1] for at, character in enumerate(path) if character == "/")]
