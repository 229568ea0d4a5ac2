"""The checks that need no model. They look only at what a change adds or breaks."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from bot.core.change import FileChange
from bot.core.config import CONFIG_PATH, ConfigError
from bot.core.finding import Finding, Origin, Span
from bot.core.globs import matches
from bot.core.text import Text
from bot.core.value import digest
from bot.source.classes import LOCK_FILE
from bot.source.redaction import REDACTED, redact
from bot.source.rules import Rules, read_config, read_guide
from bot.source.snapshot import Snapshot

LONGEST_QUOTED_LINE = 400
# Git always labels the outer markers. Without a label, they are a heading's underline.
_MARKER = re.compile(r"(<{7}|>{7}) [^\s<>]")
_CONFIG_IMPACT = "Once this is merged, every review in the repository reports the mistake until it is corrected."


@dataclass(frozen=True, slots=True)
class _Fault:
    """`identity` tells it from others of its kind in the file, and holds no line number."""

    origin: Origin
    identity: object
    span: Span
    title: str
    trigger: str
    impact: str
    fix: str


async def run_checks(snapshot: Snapshot, rules: Rules) -> list[Finding]:
    faults = await _config_faults(snapshot, rules)
    for change in snapshot.changes:
        if not change.added or change.unreadable:
            continue
        text = await snapshot.new.text(change.path) or Text()
        if text.secrets and not matches(rules.config.allow_secrets, change.path):
            old = await snapshot.old.text(change.old_path) if change.old_blob else None
            faults += _added_secrets(change, old or Text(), text)
        # A lock file is where conflicts are commonest, and no model reads it.
        if rules.exclusion(change) in (None, LOCK_FILE):
            faults += _conflicts(change, text)
    return _findings(faults, {change.path: change.old_path for change in snapshot.changes})


def _findings(faults: list[_Fault], old_paths: Mapping[str, str]) -> list[Finding]:
    """Ids go by a file's path on the old side, which a rename leaves alone."""
    findings: dict[str, Finding] = {}
    repeats: Counter[str] = Counter()
    for fault in sorted(faults, key=lambda fault: (fault.span.path, fault.span.start)):
        key = digest(fault.origin, old_paths.get(fault.span.path, fault.span.path), fault.identity)
        while (short := digest(key, repeats[key])[:6]) in findings:
            repeats[key] += 1
        findings[short] = Finding(
            **fault.span.model_dump(),
            id=short,
            severity="high",
            origin=fault.origin,
            title=fault.title,
            trigger=fault.trigger,
            impact=fault.impact,
            fix=fault.fix,
        )
    return list(findings.values())


def _span(path: str, text: Text, start: int, end: int) -> Span:
    def excerpt(line: str) -> str:
        middle = line.find(REDACTED) if len(line) > LONGEST_QUOTED_LINE else 0
        return line[max(middle - LONGEST_QUOTED_LINE // 2, 0) :][:LONGEST_QUOTED_LINE]

    return Span(path=path, start=start, end=end, quote="\n".join(map(excerpt, text.between(start, end))))


def _added_lines(change: FileChange) -> set[int]:
    return {number for edit in change.edits for number in edit.new}


def _added_secrets(change: FileChange, old: Text, new: Text) -> Iterator[_Fault]:
    known, added = {secret.fingerprint for secret in old.secrets}, _added_lines(change)
    for secret in new.secrets:
        lines = [number for number in range(secret.start, secret.end + 1) if number in added]
        if lines and secret.fingerprint not in known:
            known.add(secret.fingerprint)
            yield _Fault(
                "secret",
                secret.fingerprint,
                _span(change.path, new, lines[0], lines[-1]),
                title=f"A secret is added ({secret.rule})",
                trigger="Anyone who can read the repository or its history can read the value.",
                impact="Whoever holds it has the access that it grants, even after a later commit removes it.",
                fix="Revoke it, and read its replacement from the environment or a secret store. "
                f"If it is a harmless fixture, list the file under `allow_secrets` in {CONFIG_PATH}.",
            )


def _conflicts(change: FileChange, text: Text) -> Iterator[_Fault]:
    markers = [(number, line[0]) for number, line in enumerate(text.lines, 1) if _MARKER.match(line)]
    added = _added_lines(change) if markers else set()
    conflicts: list[list[int]] = []
    previous = ""
    for number, kind in markers:
        if (previous, kind) == ("<", ">"):
            conflicts[-1].append(number)
        else:
            conflicts.append([number])
        previous = kind
    for numbers in conflicts:
        if first := next((number for number in numbers if number in added), None):
            yield _Fault(
                "conflict",
                text.between(numbers[0], numbers[-1]),
                _span(change.path, text, first, first),
                title="A merge conflict marker is left in the file",
                trigger="Anything that reads the file meets the marker as part of its content.",
                impact="The file may not parse, and may hold both sides of the conflict.",
                fix="Resolve the conflict, and remove its markers.",
            )


async def _config_faults(snapshot: Snapshot, rules: Rules) -> list[_Fault]:
    config, text = rules.config, Text()
    edited = any(CONFIG_PATH in (change.path, change.old_path) for change in snapshot.changes)
    if edited:
        text = await snapshot.new.text(CONFIG_PATH) or Text()
        try:
            config = await read_config(snapshot.new)
        except ConfigError as error:
            line = min(error.line or 0, len(text.lines))
            span, title = _span(CONFIG_PATH, text, line, line), "Diffproof's config is not valid"
            trigger = f"Reading {CONFIG_PATH} fails: {error.problem}."
            return [_Fault("config", error.problem, span, title, trigger, _CONFIG_IMPACT, error.remedy)]
    faults = []
    for document in dict.fromkeys(config.documents):
        if await read_guide(snapshot.new, document):
            continue
        before = await read_guide(snapshot.old, document)
        places = (document, before.path) if before else ()
        if removal := next((change for change in snapshot.changes if change.old_path in places), None):
            span = Span(path=removal.path, side="new" if removal.new_blob else "old", start=0, end=0, quote="")
            title = "A document that Diffproof's config names is removed"
        elif edited and document not in await _documents_before(snapshot):
            line = next((number for number, line in enumerate(text.lines, 1) if document in line), 0)
            span, title = _span(CONFIG_PATH, text, line, line), "Diffproof's config names a missing document"
        else:
            continue
        trigger = f"`documents` names `{redact(document)}`, which is not a text file after this change."
        fix = f"Supply the file, or correct `documents` in {CONFIG_PATH}."
        faults.append(_Fault("config", document, span, title, trigger, _CONFIG_IMPACT, fix))
    return faults


async def _documents_before(snapshot: Snapshot) -> tuple[str, ...]:
    try:
        return (await read_config(snapshot.old)).documents
    except ConfigError:
        return ()
