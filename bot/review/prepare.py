"""Prepare: classifies the files, and cuts the change into scopes."""

import asyncio
from dataclasses import replace

from bot import __version__
from bot.core.change import SYMLINK_MODE, FileChange
from bot.core.config import CONFIG_PATH
from bot.core.cutting import SCOPE_BYTES, cut_file
from bot.core.fact import ChangePrepared, Noted, PlannedFile, PlannedScope
from bot.core.packing import Capacity, priority
from bot.core.scope import Scope
from bot.core.text import Text
from bot.core.value import digest, sent_size
from bot.review.briefing import guide_room, rules_for
from bot.review.dependencies import index_names
from bot.review.desk import Desk
from bot.review.inputs import Models
from bot.review.opening import opening_room
from bot.review.prompting import prompt
from bot.review.review import review_prompt, review_tool

SCOPES_IN_A_SEGMENT = 60
# The rest of an opening is for context, the description and saved findings.
SHARE_FOR_SCOPES = 0.7
# The scopes are held in memory, where a line takes about this much besides its text.
_MOST_DIFF_BYTES, _BYTES_A_LINE = 64_000_000, 80
_LARGE_FILE_LINES = 5000


async def prepare(desk: Desk, models: Models | None) -> Capacity:
    """Lays the scopes out on the desk, and returns how much of them a segment holds."""
    reviewable = [change.path for change in desk.snapshot.changes if not desk.rules.exclusion(change)]
    room = _opening_room(desk, reviewable)
    capacity = Capacity(int(room * SHARE_FOR_SCOPES), SCOPES_IN_A_SEGMENT)
    salt = digest(models.reviewer.fingerprint if models else None, prompt(*review_prompt(desk)))
    if desk.brief.by_outsider:
        # Words that swayed the model must not be taken back while the result stays.
        texts = [desk.brief.title, desk.brief.description, *(issue.text for issue in desk.brief.issues)]
        salt = digest(salt, [text.split() for text in texts])
    files: dict[str, PlannedFile] = {}
    cuts: dict[str, list[Scope]] = {}
    held = 0
    for change in sorted(desk.snapshot.changes, key=lambda change: (priority(change.path), change.changed_lines)):
        if not change.unreadable and held + change.changed_lines * _BYTES_A_LINE > _MOST_DIFF_BYTES:
            change = replace(change, unreadable="the change has too many lines for one review")
        files[change.path], cuts[change.path] = await _cut(desk, change, min(SCOPE_BYTES, capacity.size), salt)
        held += sum(
            len(line.text) + _BYTES_A_LINE for scope in cuts[change.path] for hunk in scope.hunks for line in hunk
        )
    in_order = (scope for path in sorted(cuts) for scope in cuts[path])
    scopes = [replace(scope, id=f"s{number}") for number, scope in enumerate(in_order, 1)]
    planned = [_planned(scope, room) for scope in scopes]
    desk.lay_out(scope for scope, plan in zip(scopes, planned, strict=True) if not plan.unsendable)
    desk.names = await index_names(desk)
    await desk.journal.commit(
        ChangePrepared(
            base=desk.snapshot.old.commit,
            head=desk.snapshot.new.commit,
            files=tuple(files[path] for path in sorted(files)),
            scopes=tuple(planned),
            policy=desk.rules.config.policy(),
            limits=desk.limits,
            version=__version__,
            model=models.reviewer.name if models else None,
            verifier=models.verifier.name if models else None,
            independent=bool(models and models.independent),
            inputs=_inputs(desk, reviewable),
        ),
        *desk.brief.notes,
        *_notes_on_rules(desk, reviewable),
        *_notes_on_the_merge(desk),
        *await _notes_on_deceptive_text(desk, [path for path in sorted(cuts) if cuts[path]]),
    )
    return capacity


def _rules_size(desk: Desk, paths: list[str]) -> int:
    return sum(sent_size(rule.text) + len(rule.name) + 40 for rule in rules_for(desk, paths))


def _opening_room(desk: Desk, paths: list[str]) -> int:
    """Under the largest prefix that a segment can have, so that borders do not move with the description."""
    system = prompt(*review_prompt(desk), "extract", "judge")
    rules = min(_rules_size(desk, paths), guide_room(desk))
    return opening_room(desk.limits.max_request_bytes - rules, system, review_tool())


async def _cut(desk: Desk, change: FileChange, room: int, salt: str) -> tuple[PlannedFile, list[Scope]]:
    file = PlannedFile(
        path=change.path,
        old_path=change.old_path,
        status=change.status,
        changed_lines=change.changed_lines,
        excluded=desk.rules.exclusion(change),
        unreadable=change.unreadable,
        remedy=change.remedy,
        content=digest(change.old_blob, change.old_mode, change.new_blob, change.new_mode),
        excluded_blob=(change.old_blob or "") if desk.rules.leaves_exclusion(change) else "",
    )
    if file.excluded or file.unreadable:
        return file, []
    old, new = Text(), Text()
    if change.edits or change.old_blob != change.new_blob or change.new_mode == SYMLINK_MODE:
        old = old if change.shown_as_new else await desk.snapshot.old.text(change.old_path) or old
        new = await desk.snapshot.new.text(change.path) or new
    rules = [desk.rules.config.instructions_for(change.path), desk.rules.config.instructions]
    salt = digest(salt, rules, [guide.text for guide in desk.rules.guides_for(change.path)])
    if change.changed_lines > _LARGE_FILE_LINES:
        scopes = await asyncio.to_thread(cut_file, change, old, new, room, salt)
    else:
        scopes = cut_file(change, old, new, room, salt)
    return _with_alterations(file, change, old, new), scopes


def _with_alterations(file: PlannedFile, change: FileChange, old: Text, new: Text) -> PlannedFile:
    """Records the ways in which the model gets something other than the file's own bytes."""

    def changed_among(in_old: frozenset[int], in_new: frozenset[int]) -> int:
        return len(in_old & change.changed("old")) + len(in_new & change.changed("new"))

    last = old if change.status == "deleted" else new
    alterations = {
        "redacted": changed_among(old.redacted, new.redacted),
        "elided": changed_among(old.elided, new.elided),
        "escaped": changed_among(old.escaped, new.escaped),
        "encoding": last.encoding if last.is_utf16 else None,
        "pointer": last.pointer,
    }
    return file.model_copy(update=alterations)


def _planned(scope: Scope, room: int) -> PlannedScope:
    lines = scope.changed("new") or scope.changed("old") or [0]
    return PlannedScope(
        id=scope.id,
        key=scope.key,
        path=scope.path,
        start=lines[0],
        end=lines[-1],
        changed_lines=scope.changed_lines,
        unsendable="a line is too long for a request" if scope.size > room else None,
        content=scope.content,
    )


def _inputs(desk: Desk, paths: list[str]) -> tuple[str, ...]:
    brief = desk.brief
    return (
        *(["the description"] if brief.description.strip() else []),
        *(issue.name for issue in brief.issues),
        *dict.fromkeys(rule.name.partition(" for ")[0] for rule in rules_for(desk, paths)),
        *([f"CI results of this head ({len(brief.ci_results)})"] if brief.ci_results else []),
    )


def _notes_on_the_merge(desk: Desk) -> list[Noted]:
    """Names the ways in which a merge could bring code that the diff against the merge base does not show."""
    texts = [
        f"The edit of `{change.old_path}` (blob `{change.new_blob[:12]}`) is excluded, but the base branch has since "
        "moved or deleted that file. A merge could carry the edit to a path that is reviewed."
        for change in desk.snapshot.changes
        if change.old_blob
        and change.new_blob
        and change.old_path not in desk.snapshot.tip.entries
        and desk.rules.exclusion(change)
    ]
    texts += [
        f"`{change.old_path}` leaves an excluded path, but the base branch has since edited it there (blob "
        f"`{at_tip.blob[:12]}`). A merge would carry that edit, which no review saw, to `{change.path}`."
        for change in desk.snapshot.changes
        if desk.rules.leaves_exclusion(change)
        and (at_tip := desk.snapshot.tip.entries.get(change.old_path))
        and at_tip.blob not in (change.old_blob, change.new_blob)
    ]
    if others := sorted(set(desk.brief.merge_bases) - {desk.snapshot.old.commit}):
        texts.append(
            f"The head `{desk.snapshot.new.commit[:12]}` has several merge bases with its base branch, and was not "
            f"compared with `{others[0][:12]}`. A merge could change more than the diff shows."
        )
    return [Noted(topic="error", text=text, remedy="Merge the base branch into this one, or rebase.") for text in texts]


def _notes_on_rules(desk: Desk, paths: list[str]) -> list[Noted]:
    notes = [
        Noted(
            topic="error",
            text=f"The config names the document `{path}`, which is missing.",
            remedy="Restore it, or take it out of `documents` in `.github/diffproof.yml`.",
        )
        for path in desk.rules.missing_documents
    ]
    if CONFIG_PATH in desk.changes:
        text = f"This change edits `{CONFIG_PATH}`, and was reviewed under the config as it stood before."
        notes.append(Noted(topic="warning", text=text, remedy="The new one applies once it is merged."))
    if _rules_size(desk, paths) > guide_room(desk):
        text = f"The guides and documents pass {guide_room(desk):,} bytes, so the longest may be shown only in part."
        notes.append(Noted(topic="warning", text=text, remedy="Put the rules that matter for reviews in `REVIEW.md`."))
    return notes


async def _notes_on_deceptive_text(desk: Desk, paths: list[str]) -> list[Noted]:
    """Warns of each file whose added lines read differently to a person than to a program."""
    notes = []
    for path in paths:
        change = desk.changes[path]
        new = await desk.snapshot.new.text(path) if change.added else None
        if new and (lines := new.deceptive & change.changed("new")):
            text = f"`{path}` adds direction overrides or invisible tag characters, first on line {min(lines)}."
            remedy = (
                "They can make code look other than it runs. The model saw them as escapes; check that they belong."
            )
            notes.append(Noted(topic="warning", text=text, remedy=remedy))
    return notes
