"""The languages that are parsed, and how names are found in each.

The queries are in `queries/`. One captures a definition as @function, @type, @field or @value with its @name, and its
@owner where that is written beside it. @block gives its members an owner and defines nothing itself, @closure is a
function without a name, and @assigned is a field that a method sets. C and C++ bury the name in a @declarator.
Nothing in an @import, a @comment or a @string counts as a use of a name.
"""

from dataclasses import dataclass, replace

from bot.source.grammars import GRAMMARS, Grammar, extension_of


@dataclass(frozen=True, slots=True)
class Language:
    """Files of one `family` use each other's names. Without a `grammar`, definitions are found by indentation."""

    family: str
    queries: tuple[str, ...] = ()
    grammar: Grammar | None = None
    # A method names the other members of its type without `self` or `this`.
    has_implicit_self: bool = False
    # The files of a folder see each other's names without imports.
    shares_folder: bool = False
    # All files do.
    has_global_names: bool = False
    # The code is in `<script>` elements.
    is_embedded: bool = False


NOT_CODE = Language("prose and data")
_JVM = Language("jvm", has_implicit_self=True, shares_folder=True)
_GLOBAL_CLASSES = Language("", has_implicit_self=True, has_global_names=True)
# A language that names no grammar here has the one in `GRAMMARS`, if any. Redaction trusts only those.
_BY_EXTENSIONS = {
    "py pyi": Language("python", ("python",)),
    "js jsx mjs cjs": Language("script", ("script", "javascript")),
    "ts mts cts tsx": Language("script", ("script", "typescript")),
    "vue svelte": Language("script", ("script", "typescript"), GRAMMARS[".ts"], is_embedded=True),
    "astro": Language("script"),
    "go": Language("go", ("go",), shares_folder=True),
    "rs": Language("rust", ("rust",)),
    "java": replace(_JVM, queries=("java",)),
    "kt kts": replace(_JVM, queries=("kotlin",), grammar=Grammar("tree_sitter_kotlin")),
    "scala groovy": _JVM,
    "c": Language("c", ("c",), has_global_names=True),
    "h cc cpp cxx hh hpp hxx": replace(_GLOBAL_CLASSES, family="c", queries=("c", "cpp")),
    "cs": replace(_GLOBAL_CLASSES, family="csharp", queries=("csharp",)),
    "rb rake": replace(_GLOBAL_CLASSES, family="ruby", queries=("ruby",)),
    "swift": replace(_GLOBAL_CLASSES, family="swift", queries=("swift",), grammar=Grammar("tree_sitter_swift")),
    "php": Language("php", ("php",), has_global_names=True),
    "sh bash": Language("shell", ("shell",), Grammar("tree_sitter_bash"), has_global_names=True),
    "md markdown mdx rst txt adoc csv tsv json jsonl ipynb snap svg po": NOT_CODE,
}
_BY_EXTENSION = {
    f".{extension}": replace(language, grammar=GRAMMARS[f".{extension}"]) if f".{extension}" in GRAMMARS else language
    for extensions, language in _BY_EXTENSIONS.items()
    for extension in extensions.split()
}


def language_of(path: str) -> Language:
    extension = extension_of(path)
    return _BY_EXTENSION.get(extension) or Language(extension, has_global_names=True)
