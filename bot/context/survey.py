"""Finds the few files worth parsing for a set of names, without parsing any."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from bot.context.focus import Affected
from bot.context.index import File, Index, Vocabulary, word_hash
from bot.context.languages import language_of
from bot.context.outline import Definition, is_compound
from bot.context.paths import distance_from, imports_of, is_built, is_named_for, module_words
from bot.core.diff.paths import is_test
from bot.core.errors import SourceError

_READ_FILES = 500
_READ_BYTES = 6_000_000
_NEEDLES = 8
_FORMER_FILES = 50
_FORMER_HOMES = 3
_FEW_FILES = 6
_PARSED_FILES = 60
_LEAST_PROMISE = 0.12
_USUAL_BYTES = 50_000


class Survey:
    """The words of the files nearest to a change, and of distant ones that share its rare names."""

    def __init__(self, index: Index, origins: Sequence[File]) -> None:
        self._index = index
        self._family = origins[0].language.family
        self._distance = distance_from(file.path for file in origins)
        self._imports = {statement for file in origins for statement in file.outline.imports}
        self._imported = frozenset[str]().union(*self._imports)
        self._testing = all(is_test(file.path) for file in origins)
        self._vocabularies: dict[str, Vocabulary] = {}
        self._known: dict[str, float] = {}
        self.holders: dict[str, list[str]] = {}
        self._declarers: dict[str, list[str]] = {}

    async def read(self, wanted: Mapping[str, float]) -> None:
        paths = await asyncio.to_thread(self._relevant)
        if await self._read_nearest(paths):
            return
        await asyncio.to_thread(self._locate, wanted)
        rare = [
            name
            for name in wanted
            if wanted[name] > 0.5 and is_compound(name) and len(self.holders[name]) <= _FEW_FILES
        ]
        rare.sort(key=lambda name: (-wanted[name] * min(len(name), 16), name))
        # A repository too large to search in time still gets the context that is near.
        with suppress(SourceError):
            found = await self._index.snapshot.new.files_containing(rare[:_NEEDLES], whole_word=True)
            await self._read_nearest(paths.intersection(found).difference(self._vocabularies))
            self.holders.clear()

    async def former_homes(self, wanted: Mapping[str, float]) -> list[str]:
        """The changed files that seem to have defined one of these names, which nothing defines any more."""
        await asyncio.to_thread(self._locate, wanted)
        if not (gone := {word_hash(name) for name in wanted if wanted[name] > 0.5 and not self._declarers[name]}):
            return []
        shrunk = (change.old_path for change in self._index.snapshot.changes if change.deleted)
        paths = (path for path in shrunk if language_of(path).family == self._family and not is_test(path))
        affordable = self._index.affordable(paths, "old", _FORMER_FILES, _READ_BYTES)
        vocabularies = await self._index.vocabularies(affordable, "old")
        return [path for path, each in vocabularies.items() if not gone.isdisjoint(each.leading)][:_FORMER_HOMES]

    def rarity(self, name: str) -> float:
        """Near 1 for a word that few files hold, and near 0 for one that is everywhere."""
        return 1 / (1 + max(len(self.holders.get(name, ())) - 1, 0) / 8)

    def promising(
        self, wanted: Mapping[str, float], affected: Sequence[Affected], parsed: set[str], room: int
    ) -> list[str]:
        """The files most likely to define or use these names, or to call or override what is affected."""
        self._locate([*wanted, *filter(None, (each.subject[1].owner for each in affected))])
        promise: defaultdict[str, float] = defaultdict(float)
        for each in affected:
            for path in (dependants := self._dependants(each.subject[1])):
                promise[path] += 2 * each.weight**2 / len(dependants)
        for name, weight in wanted.items():
            if weight < _LEAST_PROMISE or parsed.issuperset(self.holders[name]):
                continue
            for paths, worth in ((self._declarers[name], 1), (self.holders[name], 0.5)):
                closeness = [self._closeness(path) * (20 if is_named_for(path, name) else 1) for path in paths]
                total = sum(closeness)
                for path, close in zip(paths, closeness, strict=True):
                    share = close / total
                    # Where few files hold a name, each of them is worth a look.
                    promise[path] += (worth * weight) ** 2 * (share if len(paths) <= _FEW_FILES else share**2)
        for path in parsed:
            promise.pop(path, None)
        worthy = ((path, worth) for path, worth in promise.items() if worth >= _LEAST_PROMISE**2)
        ranked = sorted((-worth / (_USUAL_BYTES + self._index.size_of([path])), path) for path, worth in worthy)
        return self._index.affordable((path for _, path in ranked), "new", _PARSED_FILES, room)

    def _dependants(self, function: Definition) -> set[str]:
        """A method with a common name is looked for only where its type is named too."""
        paths = set(self.holders[function.called_as] if function.kind == "function" else ())
        return paths.intersection(self.holders[function.owner]) if function.owner and len(paths) > _FEW_FILES else paths

    def _relevant(self) -> set[str]:
        """Tests are context only for tests, and then only those that they import or that hold shared helpers."""
        paths = self._index.family(self._family)
        own = (path for path in paths if not is_built(path))
        return {path for path in own if not is_test(path) or (self._testing and self._helps_tests(path))}

    def _helps_tests(self, path: str) -> bool:
        return not is_test(path.rpartition("/")[2]) and (self._distance(path) <= 1 or self._is_imported(path))

    def _is_imported(self, path: str) -> bool:
        return module_words(path) <= self._imported and bool(imports_of(path, self._imports))

    async def _read_nearest(self, paths: set[str]) -> bool:
        """Whether that was all of them."""

        def nearest() -> list[str]:
            ranked = sorted(paths, key=lambda path: (-self._closeness(path), path))
            return self._index.affordable(ranked, "new", _READ_FILES, _READ_BYTES)

        chosen = await asyncio.to_thread(nearest)
        self._vocabularies |= await self._index.vocabularies(chosen, "new")
        return len(chosen) < _READ_FILES and self._index.size_of(chosen) < _READ_BYTES * 0.9

    def _closeness(self, path: str) -> float:
        if path not in self._known:
            self._known[path] = 1 / (1 + self._distance(path)) + self._is_imported(path)
        return self._known[path]

    def _locate(self, names: Iterable[str]) -> None:
        by_hash = {word_hash(name): name for name in names if name not in self.holders}
        hashes = set(by_hash)
        for name in by_hash.values():
            self.holders[name], self._declarers[name] = [], []
        for path, vocabulary in self._vocabularies.items() if hashes else ():
            # A script is imported by the name of its file, which it need not hold.
            own = hashes.intersection(map(word_hash, module_words(path))) if self._family == "script" else set()
            for words, places in ((vocabulary.words, self.holders), (vocabulary.leading, self._declarers)):
                for shared in hashes.intersection(words) | own:
                    places[by_hash[shared]].append(path)
