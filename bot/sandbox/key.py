"""Decides when two trees can share an environment."""

import fnmatch
import posixpath
import re
from collections.abc import Mapping

from bot.core.diff.change import SUBMODULE_MODE
from bot.core.value import digest
from bot.sandbox.host import TREE
from bot.source.git.tree import TreeEntry

# Each is matched against the end of a path, so it counts at any depth.
_DEPENDENCY_FILES = """
    *.lock *.lockb *.lockfile *-lock.json *-lock.yaml *.lock.json .tool-versions mise.toml .gitmodules
    pyproject.toml setup.py setup.cfg Pipfile tox.ini uv.toml poetry.toml pylock*.toml .python-version
    *requirements*.txt *requirements*.in *constraints*.txt environment.yml environment.yaml pixi.toml
    package.json npm-shrinkwrap.json pnpm-workspace.yaml .npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs .nvmrc .node-version
    deno.json deno.jsonc bunfig.toml patches/*.patch
    go.mod go.sum go.work go.work.sum Cargo.toml rust-toolchain rust-toolchain.toml
    Gemfile *.gemspec .ruby-version composer.json mix.exs pubspec.yaml Package.swift Package.resolved
    pom.xml *.gradle *.gradle.kts gradle.properties gradle-wrapper.properties *.versions.toml build.sbt
    *.csproj *.fsproj Directory.*.props packages.config global.json conanfile.txt conanfile.py vcpkg.json
""".split()  # noqa: SIM905
_IS_DEPENDENCY_FILE = re.compile("|".join(fnmatch.translate(f"*/{pattern}") for pattern in _DEPENDENCY_FILES))
_WORD = re.compile(r"""[^\s'"`;&|<>()=]+""")
_QUOTED = re.compile(r"""(['"])(.+?)\1""")
_WAY_TO_THE_ROOT = re.compile(rf"^(?:(?:\.\.|\$[^/]+|{TREE})?/)+")
# Programs that read a file which the command does not name.
_IMPLIED_FILES = {"make": ("Makefile", "makefile", "GNUmakefile"), "just": ("justfile", "Justfile")}


def environment_key(setup: str, entries: Mapping[str, TreeEntry]) -> str:
    """Returns a hash of the command, the dependency files, the submodules, and the files that the command names."""
    words = {*_WORD.findall(setup), *(text for _, text in _QUOTED.findall(setup))}
    words |= {name for word in words for name in _IMPLIED_FILES.get(word, ())}
    # A name counts in any folder, since the command may change to another.
    endings = tuple(f"/{_WAY_TO_THE_ROOT.sub('', posixpath.normpath(word))}" for word in words)
    files = [
        (path, entry.mode, entry.blob)
        for path, entry in sorted(entries.items())
        if f"/{path}".endswith(endings) or _IS_DEPENDENCY_FILE.match(f"/{path}") or entry.mode == SUBMODULE_MODE
    ]
    return digest("environment", setup, files)
