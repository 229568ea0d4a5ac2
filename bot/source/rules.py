"""Reads the rules of a review from one tree: the config, guides, documents and exclusions."""

import posixpath
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from bot.core.config.globs import matches
from bot.core.config.reader import parse_config
from bot.core.config.schema import CONFIG_PATH, Config, ConfigError
from bot.core.diff.change import SUBMODULE_MODE, SYMLINK_MODE, FileChange
from bot.source.attributes import Attribute, attributes_of, parse_attributes
from bot.source.file_classes import MEDIA_CLASSES, built_in_class
from bot.source.git.tree import Tree
from bot.source.redaction import redact

# In order of importance.
GUIDE_NAMES = ("REVIEW.md", "AGENTS.md", "CLAUDE.md")
ATTRIBUTES_NAME = ".gitattributes"
_MAX_LINKS = 8


class Guide(NamedTuple):
    """A text that instructs the reviewer. `path` is the file that it was read from, after following links."""

    path: str
    text: str


@dataclass(frozen=True, slots=True)
class Rules:
    """The rules that apply to one change.

    `guides` has the guides and documents that were read, by the path under which they were looked for.
    """

    config: Config
    guides: Mapping[str, Guide]
    attributes: tuple[Attribute, ...]
    missing_documents: tuple[str, ...]
    # Patterns are written for a path as the repository has it, and not for the name in which a secret is redacted.
    real_path: Callable[[str], str]

    def guides_for(self, path: str) -> tuple[Guide, ...]:
        """Returns the guides and documents that apply to a path: the most important first, and each text once."""
        guide_paths = [folder + name for name in GUIDE_NAMES for folder in _folders_above(path)]
        guide_paths += self.config.documents
        by_text: dict[str, Guide] = {}
        for guide_path in guide_paths:
            if (guide := self.guides.get(guide_path)) and guide.text:
                by_text.setdefault(guide.text, guide)
        return tuple(by_text.values())

    def exclusion_reason(self, change: FileChange) -> str | None:
        """Returns why a file is left out of the review, or None if it is reviewed.

        A renamed file is left out only if both its paths are excluded. Otherwise a rename could hide a file, or put one
        to use without a review.
        """
        if change.old_path != change.path and not self._path_exclusion(change.old_path, change.not_media):
            return None
        return self._path_exclusion(change.path, change.not_media)

    def leaves_exclusion(self, change: FileChange) -> bool:
        """Whether a rename takes a file from an excluded path to one that is reviewed."""
        if change.status != "renamed":
            return False
        return (
            self._path_exclusion(change.old_path) is not None
            and self._path_exclusion(change.path, change.not_media) is None
        )

    def has_media_name(self, path: str) -> bool:
        """Whether a path is excluded only because it has the name of a picture or archive."""
        return self._path_exclusion(path) in MEDIA_CLASSES

    def is_ignored(self, path: str) -> bool:
        """Whether the config keeps a file from the model altogether."""
        return matches(self.config.ignore, self.real_path(path))

    def _path_exclusion(self, path: str, not_media: bool = False) -> str | None:
        if self.is_ignored(path):
            return f"ignored by {CONFIG_PATH}"
        path = self.real_path(path)
        attributes = attributes_of(path, self.attributes)
        for name, value in attributes.items():
            if value:
                return f"{name} in {ATTRIBUTES_NAME}"
        if posixpath.basename(path) in (*GUIDE_NAMES, ATTRIBUTES_NAME) or path in self.config.documents:
            # Files that set the rules are reviewed even inside vendored code.
            return None
        if False in attributes.values():
            # The repository says that the file is not generated, or not vendored, so it is meant to be reviewed.
            return None
        file_class = built_in_class(path)
        if not_media and file_class in MEDIA_CLASSES:
            return None
        return file_class


async def read_config(tree: Tree) -> Config:
    """Returns the tree's config, or the defaults if it has none. Raises ConfigError."""
    if CONFIG_PATH not in tree.entries:
        return Config()
    target = await _resolve_links(tree, CONFIG_PATH)
    if target is None or (data := await tree.data(target)) is None:
        raise ConfigError(tree.unreadable_reason(tree.entries[CONFIG_PATH]) or "it leads to no file that can be read")
    try:
        return parse_config(data)
    except ConfigError as error:
        # The error quotes keys and patterns, and a secret may have been pasted there.
        raise ConfigError(redact(error.problem), error.line, redact(error.remedy)) from None


async def read_rules(tree: Tree, config: Config, paths: Iterable[str]) -> Rules:
    """Reads the guides, documents and attributes that apply to `paths`, and no others.

    Pass both paths of a renamed file.
    """
    folders = sorted({"", *(folder for path in paths for folder in _folders_above(path))})
    guide_paths = [folder + name for folder in folders for name in GUIDE_NAMES] + list(config.documents)
    guides = {}
    for guide_path in guide_paths:
        if guide := await read_guide(tree, guide_path):
            guides[guide_path] = guide
    attributes: list[Attribute] = []
    for folder in folders:
        if data := await tree.data(folder + ATTRIBUTES_NAME):
            real_folder = tree.names.real_path(folder + ATTRIBUTES_NAME).removesuffix(ATTRIBUTES_NAME)
            attributes += parse_attributes(real_folder, data.decode("utf-8-sig", errors="backslashreplace"))
    missing = tuple(path for path in config.documents if path not in guides)
    return Rules(config, guides, tuple(attributes), missing, tree.names.real_path)


async def read_guide(tree: Tree, path: str) -> Guide | None:
    """Reads a guide or a document. Returns None unless the path leads to a text file."""
    target = await _resolve_links(tree, path)
    if target is None or (text := await tree.text(target)) is None:
        return None
    return Guide(target, "\n".join(text.lines).strip())


async def _resolve_links(tree: Tree, path: str) -> str | None:
    """Returns the file that a path leads to, or None. Links are followed within the tree, never on the disk."""
    for _ in range(_MAX_LINKS):
        entry = tree.entries.get(path)
        if entry is None or entry.mode == SUBMODULE_MODE:
            return None
        if entry.mode != SYMLINK_MODE:
            return path
        target = (await tree.data(path) or b"").decode(errors="backslashreplace")
        path = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
    return None


def _folders_above(path: str) -> list[str]:
    """Returns the folders that contain a path, from the top down, as in `["", "a/", "a/b/"]`."""
    return ["", *(path[: at + 1] for at, character in enumerate(path) if character == "/")]
