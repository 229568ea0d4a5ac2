"""Guesses which definition a mention means, from names, imports and rarity, since types are not known."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from bot.context.index import File
from bot.context.outline import Definition, Mention, is_compound
from bot.context.paths import imports_of, module_words, plain
from bot.core.diff.paths import is_test

_SELF = frozenset({"self", "this", "cls", "Self", "super", "static", "base", "parent"})
_MOST_USES = 80
_MOST_NAMESAKES = 40


class Use(NamedTuple):
    file: File
    line: int
    mention: Mention

    @property
    def in_test(self) -> bool:
        return is_test(self.file.path) or self.file.outline.in_test(self.line)


class Meaning(NamedTuple):
    file: File
    definition: Definition
    confidence: float


class Resolver:
    """`holders` gives the paths that hold a word, parsed or not. `changed` holds those under review."""

    def __init__(
        self,
        files: Sequence[File],
        changed: Collection[str],
        holders: Mapping[str, Sequence[str]],
        rarity: Callable[[str], float],
    ) -> None:
        self.changed = changed
        self.rarity = rarity
        self._holders = holders
        self._files = {file.path: file for file in files if file.side == "new"}
        self._old = [file for file in files if file.side == "old"]
        self._uses: dict[str, list[Use]] = {}
        self._writes: dict[str, list[Use]] = {}
        self._definitions: dict[str, list[tuple[File, Definition]]] = {}
        self._exports = [(file, each) for file in self._files.values() for each in _default_exports(file)]
        self._meanings: dict[object, list[Meaning]] = {}
        self._known: dict[tuple[str, str], bool] = {}
        self._links: dict[tuple[str, str], list[frozenset[str]]] = {}

    def definitions(self, name: str) -> list[tuple[File, Definition]]:
        if name not in self._definitions:
            found = [(file, each) for file in self._files.values() for each in file.outline.named.get(name, ())]
            found += [(file, each) for file, each in self._exports if each.name == name]
            self._definitions[name] = found[:_MOST_NAMESAKES]
        return self._definitions[name]

    def uses(self, name: str) -> list[Use]:
        """Outside tests."""
        if name not in self._uses:
            # The files take turns, so that one with many uses does not hide the others.
            found = chain.from_iterable(zip_longest(*(_uses_in(file, name) for file in self._holding(name))))
            self._uses[name] = list(islice(filter(None, found), _MOST_USES))
        return self._uses[name]

    def writes(self, name: str) -> list[Use]:
        """The uses that assign, even if there are too many others for `uses` to list them all."""
        if name not in self._writes:
            found = (use for file in self._holding(name) for use in _uses_in(file, name) if use.mention.assigned)
            self._writes[name] = list(islice(found, _MOST_USES))
        return self._writes[name]

    def likeliest(self, use: Use) -> Meaning | None:
        return max(self.meanings(use), key=lambda each: each.confidence, default=None)

    def sameness(self, one: Use, other: Use) -> float:
        """How sure it is that `other` means what `one` most likely does."""
        meaning = self.likeliest(one)
        return meaning.confidence * self.fit(other, meaning.file, meaning.definition) if meaning else 0

    def meanings(self, use: Use) -> list[Meaning]:
        """What a deleted line used is shown as it is now, or as it was if it is gone."""
        name = use.mention.name
        candidates = self.definitions(name)
        if not candidates and use.file.side == "old":
            candidates = [(file, each) for file in self._old for each in file.outline.named.get(name, ())]
        if not candidates:
            return []
        key = (use.file.path, use.file.side, use.mention, id(use.file.outline.unit_at(use.line)))
        if key not in self._meanings:
            fits = [(file, each, fit) for file, each in candidates if (fit := self.fit(use, file, each))]
            # Overloads are one meaning, not rivals.
            total = sum({(file.path, each.owner): fit**3 for file, each, fit in fits}.values())
            self._meanings[key] = [Meaning(file, each, fit * (fit**3 / total) ** 0.5) for file, each, fit in fits]
        return self._meanings[key]

    def fit(self, use: Use, file: File, definition: Definition) -> float:
        """From 0 to 1: how well this definition explains the use, whatever other definitions there are."""
        if definition.within:
            local = use.file == file and use.line in definition.within
            return float(local and (use.mention.qualifier is None or bool(definition.owner)))
        if is_test(file.path) and not is_test(use.file.path):
            return 0
        if use.mention.called and definition.kind == "field" and use.file.language.family in ("jvm", "rust"):
            return 0 if definition.name.islower() else 0.5
        if definition.owner and definition.kind != "type":
            return self._member_fit(use, file, definition)
        return self._global_fit(use, file, definition)

    def _member_fit(self, use: Use, file: File, definition: Definition) -> float:
        qualifier, outline = use.mention.qualifier, use.file.outline
        owner = definition.owner
        if qualifier in _SELF or (qualifier is None and use.file.language.implicit_self):
            if (own := outline.owner_at(use.line)) == owner:
                return 1 if use.file.path == file.path else 0.8
            if any(owner in each.bases for each in outline.around(use.line)):
                return 0.8
            if own in definition.bases:
                return 0.7
            return 0.4 * self.rarity(definition.name) * (qualifier is not None or use.mention.called)
        if qualifier == owner:
            return 1
        if qualifier and any(qualifier == each.owner for _, each in self.definitions(definition.name)):
            return 0
        # A bare name is a member only as the key of a literal or of an argument.
        if qualifier is None and not (use.mention.assigned and definition.kind == "field"):
            return 0
        known = use.file.path == file.path or self._knows(use.file, owner)
        resembles = qualifier and len(qualifier) > 2 and plain(qualifier) in plain(owner)
        if qualifier in outline.imported and not resembles:
            return 0.2 * self.rarity(definition.name)
        linked = _folder(use.file) == _folder(file) or self._imported(use.file, file)
        distinct = max(self.rarity(definition.name), 0.8 * is_compound(definition.name))
        fit = 0.1 + 0.15 * known + 0.3 * bool(resembles) + 0.25 * bool(linked) + 0.6 * distinct
        return min(fit, 1) * (0.5 if qualifier is None else 1)

    def _global_fit(self, use: Use, file: File, definition: Definition) -> float:
        name, qualifier, language = definition.name, use.mention.qualifier, use.file.language
        if qualifier is not None:
            named = qualifier in module_words(file.path) or qualifier == definition.owner
            return 1 if named else 0.5 * self.rarity(name) * (qualifier not in _SELF)
        if use.file.path == file.path:
            return 1
        if name in use.file.outline.named:
            return 0
        if name in use.file.outline.imported:
            if any(name in statement for statement in self._imported(use.file, file)):
                return 1
            # It may come through a package that exports it again.
            return 0.95 if is_compound(name) and len(self.definitions(name)) <= 1 else 0.6
        if language.shares_folder:
            return 0.9 if _folder(use.file) == _folder(file) else 0.2
        evident = use.mention.called or not name.islower()
        unimported = 0.9 if language.global_names else (0.5 if is_compound(name) else 0.2) * self.rarity(name)
        return unimported * (1 if evident else 0.3)

    def _holding(self, name: str) -> Iterator[File]:
        holders = set(self._holders.get(name, ()))
        return (file for path, file in self._files.items() if path in holders and not is_test(path))

    def _knows(self, user: File, owner: str) -> bool:
        if (key := (user.path, owner)) not in self._known:
            self._known[key] = owner in user.outline.imported or owner in user.outline.code
        return self._known[key]

    def _imported(self, user: File, file: File) -> list[frozenset[str]]:
        if (key := (user.path, file.path)) not in self._links:
            self._links[key] = imports_of(file.path, user.outline.imports)
        return self._links[key]


def _uses_in(file: File, name: str) -> Iterator[Use]:
    for line, mention in file.outline.mentions_of(name):
        if name not in file.outline.defined_at(line) and not file.outline.in_test(line):
            yield Use(file, line, mention)


def _default_exports(file: File) -> list[Definition]:
    """What a script exports without a name is known to its importers by the name of the file."""
    nameless = file.outline.named.get("default", ()) if file.language.family == "script" else ()
    return [each._replace(name=name) for each in nameless if each.kind == "value" for name in module_words(file.path)]


def _folder(file: File) -> str:
    return file.path.rpartition("/")[0]
