"""Finds the secrets that a change adds."""

from collections.abc import Iterator

from bot.core.config.globs import matches
from bot.core.config.schema import CONFIG_PATH
from bot.core.diff.change import FileChange
from bot.core.diff.text import Secret, Text
from bot.core.findings.finding import Span
from bot.source.checks.fault import Fault, added_lines, changes_with_new_lines, span_of
from bot.source.checks.known_secrets import held_by_base
from bot.source.git.snapshot import Snapshot
from bot.source.redaction import REDACTED
from bot.source.rules import Rules
from bot.source.secrets import may_be_public

_IMPACT = "Whoever holds it has the access that it grants, even after a later commit removes it."


async def secret_faults(snapshot: Snapshot, rules: Rules) -> list[Fault]:
    """Reports each added secret once a file, unless the base already holds it anywhere."""
    added: list[tuple[Secret, Span]] = []
    for change in changes_with_new_lines(snapshot):
        text = await snapshot.new.text(change.path) or Text()
        if text.secrets and not matches(rules.config.allow_secrets, change.path):
            old = await snapshot.old.text(change.old_path) if change.old_blob else None
            added += _added_secrets(change, old or Text(), text)
    held = await held_by_base(snapshot, {(span.path, secret.fingerprint) for secret, span in added})
    in_paths = [change.path for change in snapshot.changes if change.adds_secret_in_path]
    return [_path_fault(path) for path in in_paths if not matches(rules.config.allow_secrets, path)] + [
        # The verifier is never shown an ignored file, so it could not judge a key there.
        _secret_fault(secret, span, can_verify=not rules.is_ignored(span.path))
        for secret, span in added
        if secret.fingerprint not in held
    ]


def _added_secrets(change: FileChange, old: Text, new: Text) -> Iterator[tuple[Secret, Span]]:
    known, added = {secret.fingerprint for secret in old.secrets}, added_lines(change)
    for secret in new.secrets:
        lines = [number for number in range(secret.start, secret.end + 1) if number in added]
        if lines and secret.fingerprint not in known:
            known.add(secret.fingerprint)
            yield secret, span_of(change.path, new, lines[0], lines[-1])


def _path_fault(path: str) -> Fault:
    return Fault(
        "secret",
        "path",
        Span(path=path, start=0, end=0, quote=""),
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
        "secret",
        secret.fingerprint,
        span,
        title=f"A secret is added ({secret.rule})",
        trigger=trigger,
        impact=_IMPACT,
        fix="Revoke it, and read its replacement from the environment or a secret store. "
        f"If it is a harmless fixture, list the file under `allow_secrets` in {CONFIG_PATH}.",
        doubtful=doubtful,
    )
