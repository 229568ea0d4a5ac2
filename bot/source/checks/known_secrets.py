"""Tells which secrets of a change the base already holds. Moving or copying one exposes nothing new."""

import asyncio
from collections.abc import Collection

from bot.core.errors import SourceError
from bot.source.git.snapshot import Snapshot
from bot.source.secrets import Hit, find_secrets


async def held_by_base(snapshot: Snapshot, secrets: Collection[tuple[str, str]]) -> set[str]:
    """Takes pairs of a new file's path and a secret's fingerprint, and returns the fingerprints that the base holds."""
    wanted: dict[str, Hit] = {}
    needles = set()
    for path in {path for path, _ in secrets}:
        data = await snapshot.new.data(path) or b""
        for hit in await asyncio.to_thread(find_secrets, data, path):
            if (path, hit.fingerprint) in secrets:
                wanted[hit.fingerprint] = hit
                # A private key is written over several lines, so search for one of them.
                needles.add(max((data[start:end] for start, end in hit.extents), key=len).decode(errors="replace"))
    try:
        holders = await snapshot.old.files_containing(sorted(needles))
    except SourceError:
        # The search took too long. In doubt, a secret is new.
        return set()
    held: set[str] = set()
    for path in holders:
        data, text = await snapshot.old.data(path) or b"", await snapshot.old.text(path)
        held.update(fingerprint for fingerprint, hit in wanted.items() if hit.value in data)
        held.update(secret.fingerprint for secret in (text.secrets if text else ()))
        if held >= wanted.keys():
            break
    return held
