"""The checks that need no model. They look only at what a change adds or breaks."""

import asyncio
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.core.change import FileChange
from bot.core.config import CONFIG_PATH, ConfigError
from bot.core.finding import Finding, Origin, Span
from bot.core.globs import matches
from bot.core.text import Secret, Text
from bot.source.check_ids import Subject, assign_ids
from bot.source.classes import LOCK_FILE, built_in_class
from bot.source.fences import fenced_blocks
from bot.source.known_secrets import held_by_base
from bot.source.lockfiles import Source, is_text_lock_file, new_sources, read_sources
from bot.source.redaction import REDACTED, redact
from bot.source.rules import Rules, read_config, read_guide
from bot.source.secrets import may_be_public
from bot.source.snapshot import Snapshot

LONGEST_QUOTED_LINE = 400
# For one lock file. Any more share one finding.
MOST_NAMED_SOURCES = 20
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
    doubtful: bool = False


async def run_checks(snapshot: Snapshot, rules: Rules, earlier: Sequence[Finding] = ()) -> list[Finding]:
    """Returns the findings of all model-free checks.

    `earlier` holds such findings from the pull request's earlier runs, oldest first. One that is found again keeps
    its id, even in a file that has been renamed since.
    """
    faults = [
        *await _config_faults(snapshot, rules),
        *await _secret_faults(snapshot, rules),
        *await _conflict_faults(snapshot, rules),
        *await _lock_file_faults(snapshot, rules),
    ]
    faults.sort(key=lambda fault: (fault.span.path, fault.span.start))
    subjects = [Subject(fault.origin, fault.identity, fault.span.path) for fault in faults]
    old_paths = {change.path: change.old_path for change in snapshot.changes}
    ids = assign_ids(subjects, earlier, old_paths, snapshot.new.entries)
    return [_finding(fault, name) for fault, name in zip(faults, ids, strict=True)]


def _finding(fault: _Fault, name: str) -> Finding:
    return Finding(
        **fault.span.model_dump(),
        id=name,
        severity="high",
        origin=fault.origin,
        title=fault.title,
        trigger=fault.trigger,
        impact=fault.impact,
        fix=fault.fix,
        doubtful=fault.doubtful,
    )


def _span(path: str, text: Text, start: int, end: int) -> Span:
    def excerpt(line: str) -> str:
        middle = line.find(REDACTED) if len(line) > LONGEST_QUOTED_LINE else 0
        return line[max(middle - LONGEST_QUOTED_LINE // 2, 0) :][:LONGEST_QUOTED_LINE]

    return Span(path=path, start=start, end=end, quote="\n".join(map(excerpt, text.between(start, end))))


def _added_lines(change: FileChange) -> set[int]:
    return {number for edit in change.edits for number in edit.new}


def _changes_with_new_lines(snapshot: Snapshot) -> list[FileChange]:
    return [change for change in snapshot.changes if change.added and not change.unreadable]


async def _secret_faults(snapshot: Snapshot, rules: Rules) -> list[_Fault]:
    """Reports each added secret once a file, unless the base already holds it anywhere."""
    added: list[tuple[Secret, Span]] = []
    for change in _changes_with_new_lines(snapshot):
        text = await snapshot.new.text(change.path) or Text()
        if text.secrets and not matches(rules.config.allow_secrets, change.path):
            old = await snapshot.old.text(change.old_path) if change.old_blob else None
            added += _added_secrets(change, old or Text(), text)
    held = await held_by_base(snapshot, {(span.path, secret.fingerprint) for secret, span in added})
    return [
        # The verifier is never shown an ignored file, so it could not judge a key there.
        _secret_fault(secret, span, can_verify=not matches(rules.config.ignore, span.path))
        for secret, span in added
        if secret.fingerprint not in held
    ]


def _added_secrets(change: FileChange, old: Text, new: Text) -> Iterator[tuple[Secret, Span]]:
    known, added = {secret.fingerprint for secret in old.secrets}, _added_lines(change)
    for secret in new.secrets:
        lines = [number for number in range(secret.start, secret.end + 1) if number in added]
        if lines and secret.fingerprint not in known:
            known.add(secret.fingerprint)
            yield secret, _span(change.path, new, lines[0], lines[-1])


def _secret_fault(secret: Secret, span: Span, *, can_verify: bool) -> _Fault:
    doubtful = can_verify and may_be_public(secret.rule)
    trigger = "Anyone who can read the repository or its history can read the value."
    if doubtful:
        trigger += (
            f" It is a real key, shown here as {REDACTED}. Keys of this format are issued both for servers and for"
            " publishing in web pages and apps. This is a fault unless the code shows that the key is one to publish."
        )
    return _Fault(
        "secret",
        secret.fingerprint,
        span,
        title=f"A secret is added ({secret.rule})",
        trigger=trigger,
        impact="Whoever holds it has the access that it grants, even after a later commit removes it.",
        fix="Revoke it, and read its replacement from the environment or a secret store. "
        f"If it is a harmless fixture, list the file under `allow_secrets` in {CONFIG_PATH}.",
        doubtful=doubtful,
    )


async def _conflict_faults(snapshot: Snapshot, rules: Rules) -> list[_Fault]:
    faults: list[_Fault] = []
    for change in _changes_with_new_lines(snapshot):
        # A lock file is where conflicts are commonest, and no model reads it.
        if rules.exclusion(change) in (None, LOCK_FILE):
            text = await snapshot.new.text(change.path) or Text()
            if conflicts := _marker_groups(text):
                fences = await asyncio.to_thread(fenced_blocks, change.path, text.lines)
                faults += _added_conflicts(change, text, conflicts, fences)
    return faults


def _marker_groups(text: Text) -> list[list[int]]:
    """Returns the line numbers of each pair of conflict markers, and of each marker that stands alone."""
    markers = [(number, line[0]) for number, line in enumerate(text.lines, 1) if _MARKER.match(line)]
    groups: list[list[int]] = []
    previous = ""
    for number, kind in markers:
        if (previous, kind) == ("<", ">"):
            groups[-1].append(number)
        else:
            groups.append([number])
        previous = kind
    return groups


def _added_conflicts(
    change: FileChange, text: Text, conflicts: Sequence[Sequence[int]], fences: Sequence[range]
) -> Iterator[_Fault]:
    added = _added_lines(change)
    fence_of = {number: fence for fence in fences for number in fence}
    # A merge leaves its markers in text that was there before. A block that comes with them is an example.
    new_fences = {fence for fence in fences if _is_new_block(fence, text, added)}
    for numbers in conflicts:
        first = next((number for number in numbers if number in added), None)
        fence = fence_of.get(numbers[0])
        in_fence = fence is not None and numbers[-1] in fence
        is_example = in_fence and (fence in new_fences or not added.issuperset(numbers))
        if first is None or is_example:
            continue
        trigger = "Anything that reads the file meets the marker as part of its content."
        if in_fence:
            trigger += (
                " The markers were added to an existing Markdown code block."
                " This is a fault unless the text round the block presents them as an example of a conflict."
            )
        yield _Fault(
            "conflict",
            text.between(numbers[0], numbers[-1]),
            _span(change.path, text, first, first),
            title="A merge conflict marker is left in the file",
            trigger=trigger,
            impact="The file may not parse, and may hold both sides of the conflict.",
            fix="Resolve the conflict, and remove its markers.",
            doubtful=in_fence,
        )


def _is_new_block(fence: range, text: Text, added: set[int]) -> bool:
    """Whether the change adds the whole block. A diff may pair one of its fences, or a blank line, with an old line."""
    has_new_content = all(number in added or not text.lines[number - 1].strip() for number in fence[1:-1])
    return has_new_content and (fence[0] in added or fence[-1] in added)


async def _lock_file_faults(snapshot: Snapshot, rules: Rules) -> list[_Fault]:
    """Reports each host or git repository that a lock file newly takes packages from, since no model reads it."""
    faults: list[_Fault] = []
    for change in snapshot.changes:
        is_ignored = all(matches(rules.config.ignore, path) for path in (change.path, change.old_path))
        if is_ignored or not is_text_lock_file(change.path) or not (data := await snapshot.new.data(change.path)):
            continue
        before = []
        for path in _base_versions(change, snapshot.changes):
            before += await asyncio.to_thread(read_sources, path, await snapshot.old.data(path) or b"")
        after = await asyncio.to_thread(read_sources, change.path, data)
        if sources := new_sources(change.path, before, after):
            text = await snapshot.new.text(change.path) or Text()
            faults += _source_faults(change, text, sources)
    return faults


def _base_versions(change: FileChange, changes: Sequence[FileChange]) -> list[str]:
    """Returns the lock files of the base that this one continues: its old self, or those that it replaces."""
    if change.status == "modified":
        return [change.path]
    removed = [change] if change.old_blob else [other for other in changes if other.status == "deleted"]
    # Nothing was installed from a file of another name, or from a lock file inside vendored code.
    return [
        other.old_path
        for other in removed
        if is_text_lock_file(other.old_path) and not built_in_class(posixpath.dirname(other.old_path) + "/")
    ]


def _source_faults(change: FileChange, text: Text, sources: Sequence[Source]) -> Iterator[_Fault]:
    added = _added_lines(change) or range(1, len(text.lines) + 1)
    lines = [(number, text.lines[number - 1].lower()) for number in sorted(added) if number <= len(text.lines)]
    for source in sources[:MOST_NAMED_SOURCES]:
        spellings = (str(source), source.repository or source.host, posixpath.basename(source.repository))
        places = (number for spelling in spellings if spelling for number, line in lines if spelling in line)
        line_number = next(places, 0)
        kind, address = "git repository" if source.repository else "host", redact(str(source))[:200]
        yield _source_fault(change.path, text, line_number, str(source), f"a new {kind} ({address})")
    if rest := sources[MOST_NAMED_SOURCES:]:
        yield _source_fault(change.path, text, 0, sorted(map(str, rest)), f"further new sources ({len(rest)})")


def _source_fault(path: str, text: Text, line: int, identity: object, described: str) -> _Fault:
    return _Fault(
        "dependency",
        identity,
        _span(path, text, line, line),
        title=f"A lock file takes packages from {described}",
        trigger="Installing from this lock file fetches code from an address that its base version did not use.",
        impact="Whoever controls that address can run code wherever the project is built or run.",
        fix="If the address is intended, dismiss this finding. Otherwise generate the lock file again from the "
        "project's usual registry.",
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
