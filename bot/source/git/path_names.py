"""Gives each path from git the name under which a review knows it: without secrets, and with nothing invisible."""

import asyncio
import re
from collections.abc import Iterable, Sequence

from bot.core.diff.escapes import escape_invisible
from bot.core.errors import SourceError
from bot.core.value import digest
from bot.source.git.process import decode_path
from bot.source.redaction import REDACTED, redact, redact_file

_PATHS_IN_A_SCAN = 2000


class PathNames:
    """The names of the paths in all trees of one review. No two paths share a name."""

    def __init__(self) -> None:
        self._names: dict[bytes, str] = {}
        self._paths: dict[str, bytes] = {}
        self._lock = asyncio.Lock()

    async def add(self, paths: Iterable[bytes]) -> None:
        """Names the paths that are new. Trees share most of theirs, so each is scanned once."""
        async with self._lock:
            new = [path for path in paths if path not in self._names]
            for start in range(0, len(new), _PATHS_IN_A_SCAN):
                batch = new[start : start + _PATHS_IN_A_SCAN]
                names = await asyncio.to_thread(safe_names, [decode_path(path) for path in batch])
                for path, name in zip(batch, names, strict=True):
                    if self._paths.setdefault(name, path) != path:
                        raise SourceError(
                            "Two files have names that cannot be told apart.", "Give every file a plain UTF-8 name."
                        )
                    self._names[path] = name

    def name_of(self, path: bytes) -> str:
        """Returns the name of a path from git, or "" if no tree shows that path."""
        return self._names.get(path, "")

    def real_path(self, name: str) -> str:
        """Returns the path as the repository has it. It may contain a secret, so it is only for matching rules."""
        return decode_path(self._paths[name]) if name in self._paths else name

    def secrets_in(self, names: Iterable[str]) -> set[str]:
        """Returns the fingerprints of the secrets in these paths that the scanner is sure of."""
        paths = (self._paths[name] for name in names if REDACTED in name)
        return {secret.fingerprint for path in paths for secret in redact_file(path, "").secrets}


def safe_name(path: str) -> str:
    """Replaces each secret in a path with a placeholder, and escapes invisible characters.

    The placeholder ends in a short hash of the secret, so that distinct files stay distinct and the files of one
    folder stay together.
    """
    redacted = redact(path)
    if redacted == path:
        return escape_invisible(path)
    visible_parts = redacted.split(REDACTED)
    first, *rest = visible_parts
    # The secrets are what the path has between the visible parts.
    aligned = re.fullmatch("(.+?)".join(map(re.escape, visible_parts)), path, re.DOTALL)
    secrets = aligned.groups() if aligned else [path] * len(rest)
    parts = (f"{REDACTED}~{digest(secret)[:8]}{after}" for secret, after in zip(secrets, rest, strict=True))
    return escape_invisible(first + "".join(parts))


def safe_names(paths: Sequence[str]) -> list[str]:
    """Does what `safe_name` does for many paths. One scan finds the few that need a scan of their own."""
    lines = [path.replace("\n", " ") for path in paths]
    batches = (lines[start : start + _PATHS_IN_A_SCAN] for start in range(0, len(lines), _PATHS_IN_A_SCAN))
    scanned = [line for batch in batches for line in redact("\n".join(batch)).split("\n")]
    return [
        escape_invisible(path) if after == before else safe_name(path)
        for path, before, after in zip(paths, lines, scanned, strict=True)
    ]
