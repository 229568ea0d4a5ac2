"""Writes settings and secrets to the data folder."""

import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import NamedTemporaryFile

from bot.app.settings import read_env_file, variable_name
from bot.core.errors import UsageError


def save_settings(file: Path, changes: Mapping[str, str]) -> None:
    """Replaces the lines of these settings, and keeps all others as they are. An empty value removes its setting."""
    new = {variable_name(field): value for field, value in changes.items()}
    kept = "".join(line.original.string for line in read_env_file(file) if (line.key or "").upper() not in new)
    if kept and not kept.endswith("\n"):
        kept += "\n"
    write_private_file(file, kept + "".join(f"{name}={_quote(value)}\n" for name, value in new.items() if value))


def write_private_file(file: Path, text: str) -> None:
    """Replaces the file atomically, with mode 0600 from the first byte. If it is a symlink, its target is replaced."""
    file = file.resolve()
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with NamedTemporaryFile("w", encoding="utf-8", dir=file.parent, prefix=f"{file.name}.", delete=False) as draft:
            try:
                draft.write(text)
                draft.flush()
                os.fsync(draft.fileno())
                os.replace(draft.name, file)
            finally:
                Path(draft.name).unlink(missing_ok=True)
    except OSError as error:
        remedy = "Make the data folder writable for the server, and try again."
        raise UsageError(f"{file} cannot be written: {error.strerror}.", remedy) from None


def _quote(value: str) -> str:
    """Quotes a value for a .env file, so that nothing in it is interpreted."""
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
