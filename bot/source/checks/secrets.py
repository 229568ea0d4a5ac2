"""Finds the secrets that a change adds."""

import asyncio
from collections.abc import Collection, Iterator

from bot.core.config.globs import matches
from bot.core.config.schema import CONFIG_PATH
from bot.core.diff.change import FileChange
from bot.core.diff.text import Secret, Text
from bot.core.errors import SourceError
from bot.core.findings.finding import Span
from bot.source.checks.fault import Fault, changes_with_new_lines, span_of
from bot.source.git.snapshot import Snapshot
from bot.source.redaction import REDACTED
from bot.source.rules import Rules
from bot.source.secrets import find_secrets, may_be_public

_IMPACT = "Whoever holds it has the access that it grants, even after a later commit removes it."


async def check_secrets(snapshot: Snapshot, rules: Rules) -> list[Fault]:
    """Reports each added secret once for each file, unless the base already has it anywhere."""
    added: list[tuple[Secret, Span]] = []
    for change in changes_with_new_lines(snapshot):
        text = await snapshot.new.text(change.path) or Text()
        if text.secrets and not matches(rules.config.allow_secrets, change.path):
            old = await snapshot.old.text(change.old_path) if change.old_blob else None
            added += _added_secrets(change, old or Text(), text)
    in_base = await _already_in_base(snapshot, {(span.path, secret.fingerprint) for secret, span in added})

    faults = []
    for change in snapshot.changes:
        if change.adds_secret_in_path and not matches(rules.config.allow_secrets, change.path):
            faults.append(_path_fault(change.path))
    for secret, span in added:
        if secret.fingerprint not in in_base:
            # The verifier is never shown an ignored file, so it could not judge a key there.
            faults.append(_secret_fault(secret, span, can_verify=not rules.is_ignored(span.path)))
    return faults


def _added_secrets(change: FileChange, old: Text, new: Text) -> Iterator[tuple[Secret, Span]]:
    """Yields each secret on an added line that the old side of the file lacks, once."""
    known = {secret.fingerprint for secret in old.secrets}
    added = change.changed("new")
    for secret in new.secrets:
        lines = [number for number in range(secret.start, secret.end + 1) if number in added]
        if lines and secret.fingerprint not in known:
            known.add(secret.fingerprint)
            yield secret, span_of(change.path, new, lines[0], lines[-1])


async def _already_in_base(snapshot: Snapshot, secrets: Collection[tuple[str, str]]) -> set[str]:
    """Returns the fingerprints that occur anywhere in the base, given pairs of a new path and a fingerprint.

    Moving or copying such a secret exposes nothing new.
    """
    values: dict[str, bytes] = {}
    needles = set()
    for path in {path for path, _ in secrets}:
        data = await snapshot.new.data(path) or b""
        for hit in await asyncio.to_thread(find_secrets, data, path):
            if (path, hit.fingerprint) in secrets:
                values[hit.fingerprint] = hit.value
                # A private key is written over several lines, so search for one of them.
                longest_part = max((data[start:end] for start, end in hit.extents), key=len)
                needles.add(longest_part.decode(errors="replace"))
    try:
        old_paths = await snapshot.old.files_containing(sorted(needles))
    except SourceError:
        # The search took too long. In doubt, a secret is new.
        return set()
    found: set[str] = set()
    for path in old_paths:
        data = await snapshot.old.data(path) or b""
        text = await snapshot.old.text(path) or Text()
        found.update(fingerprint for fingerprint, value in values.items() if value in data)
        found.update(secret.fingerprint for secret in text.secrets)
        if found >= values.keys():
            break
    return found


def _path_fault(path: str) -> Fault:
    return Fault(
        origin="secret",
        identity="path",
        span=Span(path=path, start=0, end=0, quote=""),
        title="A secret is added in the name of a file or folder",
        trigger="Anyone who can list the repository's files or read its history can read the value.",
        impact=_IMPACT,
        fix="Revoke it, and rename the file.",
    )


def _secret_fault(secret: Secret, span: Span, *, can_verify: bool) -> Fault:
    doubtful = can_verify and may_be_public(secret.rule)
    trigger = "Anyone who can read the repository or its history can read the value."
    if doubtful:
        trigger += (
            f" It is a real key, shown here as {REDACTED}. Keys of this format are issued both for servers and for"
            " publishing in web pages and apps. This is a fault unless the code shows that the key is one to publish."
        )
    return Fault(
        origin="secret",
        identity=secret.fingerprint,
        span=span,
        title=f"A secret is added ({secret.rule})",
        trigger=trigger,
        impact=_IMPACT,
        fix="Revoke it, and read its replacement from the environment or a secret store. "
        f"If it is a harmless fixture, list the file under `allow_secrets` in {CONFIG_PATH}.",
        doubtful=doubtful,
    )
