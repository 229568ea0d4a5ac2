"""Prepare: classifies the files, and cuts the change into scopes."""

import asyncio
from dataclasses import replace

from bot import __version__
from bot.core.config.schema import CONFIG_PATH
from bot.core.diff.change import SYMLINK_MODE, FileChange
from bot.core.diff.cutting import SCOPE_BYTES, cut_file
from bot.core.diff.packing import Capacity, priority
from bot.core.diff.scope import Scope
from bot.core.diff.text import Text
from bot.core.ledger.facts import ChangePrepared, Noted, PlannedFile, PlannedScope
from bot.core.value import digest, sent_size
from bot.review.briefing import guide_room, rules_for
from bot.review.dependencies import index_names
from bot.review.first_request import opening_room
from bot.review.inputs import Models
from bot.review.prompting import prompt
from bot.review.review_context import ReviewContext
from bot.review.stages.review import review_prompt, review_tool

SCOPES_IN_A_SEGMENT = 60
# The rest of an opening is for context, the description and saved findings.
SHARE_FOR_SCOPES = 0.7
# The scopes are held in memory, where a line takes about this much besides its text.
_MOST_DIFF_BYTES, _BYTES_A_LINE = 64_000_000, 80
_LARGE_FILE_LINES = 5000


async def prepare(review: ReviewContext, models: Models | None) -> Capacity:
    """Lays the scopes out on the desk, and returns how much of them a segment holds."""
    reviewable = [change.path for change in review.snapshot.changes if not review.rules.exclusion(change)]
    room = _opening_room(review, reviewable)
    capacity = Capacity(int(room * SHARE_FOR_SCOPES), SCOPES_IN_A_SEGMENT)
    salt = digest(models.reviewer.fingerprint if models else None, prompt(*review_prompt(review)))
    if review.brief.by_outsider:
        # Words that swayed the model must not be taken back while the result stays.
        texts = [review.brief.title, review.brief.description, *(issue.text for issue in review.brief.issues)]
        salt = digest(salt, [text.split() for text in texts])
    files: dict[str, PlannedFile] = {}
    cuts: dict[str, list[Scope]] = {}
    held = 0
    for change in sorted(review.snapshot.changes, key=lambda change: (priority(change.path), change.changed_lines)):
        if not change.unreadable and held + change.changed_lines * _BYTES_A_LINE > _MOST_DIFF_BYTES:
            change = replace(change, unreadable="the change has too many lines for one review")
        files[change.path], cuts[change.path] = await _cut(review, change, min(SCOPE_BYTES, capacity.size), salt)
        held += sum(
            len(line.text) + _BYTES_A_LINE for scope in cuts[change.path] for hunk in scope.hunks for line in hunk
        )
    in_order = (scope for path in sorted(cuts) for scope in cuts[path])
    scopes = [replace(scope, id=f"s{number}") for number, scope in enumerate(in_order, 1)]
    planned = [_planned(scope, room) for scope in scopes]
    review.lay_out(scope for scope, plan in zip(scopes, planned, strict=True) if not plan.unsendable)
    review.names = await index_names(review)
    await review.journal.commit(
        ChangePrepared(
            base=review.snapshot.old.commit,
            head=review.snapshot.new.commit,
            files=tuple(files[path] for path in sorted(files)),
            scopes=tuple(planned),
            policy=review.rules.config.policy(),
            limits=review.limits,
            version=__version__,
            model=models.reviewer.name if models else None,
            verifier=models.verifier.name if models else None,
            independent=bool(models and models.independent),
            inputs=_inputs(review, reviewable),
        ),
        *review.brief.notes,
        *_notes_on_rules(review, reviewable),
        *_notes_on_the_merge(review),
        *await _notes_on_deceptive_text(review, [path for path in sorted(cuts) if cuts[path]]),
    )
    return capacity


def _rules_size(review: ReviewContext, paths: list[str]) -> int:
    return sum(sent_size(rule.text) + len(rule.name) + 40 for rule in rules_for(review, paths))


def _opening_room(review: ReviewContext, paths: list[str]) -> int:
    """Under the largest prefix that a segment can have, so that borders do not move with the description."""
    system = prompt(*review_prompt(review), "extract", "judge")
    rules = min(_rules_size(review, paths), guide_room(review))
    return opening_room(review.limits.max_request_bytes - rules, system, review_tool())


async def _cut(review: ReviewContext, change: FileChange, room: int, salt: str) -> tuple[PlannedFile, list[Scope]]:
    file = PlannedFile(
        path=change.path,
        old_path=change.old_path,
        status=change.status,
        changed_lines=change.changed_lines,
        excluded=review.rules.exclusion(change),
        unreadable=change.unreadable,
        remedy=change.remedy,
        content=digest(change.old_blob, change.old_mode, change.new_blob, change.new_mode),
        excluded_blob=(change.old_blob or "") if review.rules.leaves_exclusion(change) else "",
    )
    if file.excluded or file.unreadable:
        return file, []
    old, new = Text(), Text()
    if change.edits or change.old_blob != change.new_blob or change.new_mode == SYMLINK_MODE:
        old = old if change.shown_as_new else await review.snapshot.old.text(change.old_path) or old
        new = await review.snapshot.new.text(change.path) or new
    rules = [review.rules.config.instructions_for(change.path), review.rules.config.instructions]
    salt = digest(salt, rules, [guide.text for guide in review.rules.guides_for(change.path)])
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


def _inputs(review: ReviewContext, paths: list[str]) -> tuple[str, ...]:
    brief = review.brief
    return (
        *(["the description"] if brief.description.strip() else []),
        *(issue.name for issue in brief.issues),
        *dict.fromkeys(rule.name.partition(" for ")[0] for rule in rules_for(review, paths)),
        *([f"CI results of this head ({len(brief.ci_results)})"] if brief.ci_results else []),
    )


def _notes_on_the_merge(review: ReviewContext) -> list[Noted]:
    """Names the ways in which a merge could bring code that the diff against the merge base does not show."""
    texts = [
        f"The edit of `{change.old_path}` (blob `{change.new_blob[:12]}`) is excluded, but the base branch has since "
        "moved or deleted that file. A merge could carry the edit to a path that is reviewed."
        for change in review.snapshot.changes
        if change.old_blob
        and change.new_blob
        and change.old_path not in review.snapshot.tip.entries
        and review.rules.exclusion(change)
    ]
    texts += [
        f"`{change.old_path}` leaves an excluded path, but the base branch has since edited it there (blob "
        f"`{at_tip.blob[:12]}`). A merge would carry that edit, which no review saw, to `{change.path}`."
        for change in review.snapshot.changes
        if review.rules.leaves_exclusion(change)
        and (at_tip := review.snapshot.tip.entries.get(change.old_path))
        and at_tip.blob not in (change.old_blob, change.new_blob)
    ]
    if others := sorted(set(review.brief.merge_bases) - {review.snapshot.old.commit}):
        texts.append(
            f"The head `{review.snapshot.new.commit[:12]}` has several merge bases with its base branch, and was not "
            f"compared with `{others[0][:12]}`. A merge could change more than the diff shows."
        )
    return [Noted(topic="error", text=text, remedy="Merge the base branch into this one, or rebase.") for text in texts]


def _notes_on_rules(review: ReviewContext, paths: list[str]) -> list[Noted]:
    notes = [
        Noted(
            topic="error",
            text=f"The config names the document `{path}`, which is missing.",
            remedy="Restore it, or take it out of `documents` in `.github/diffproof.yml`.",
        )
        for path in review.rules.missing_documents
    ]
    if CONFIG_PATH in review.changes:
        text = f"This change edits `{CONFIG_PATH}`, and was reviewed under the config as it stood before."
        notes.append(Noted(topic="warning", text=text, remedy="The new one applies once it is merged."))
    if _rules_size(review, paths) > guide_room(review):
        text = f"The guides and documents pass {guide_room(review):,} bytes, so the longest may be shown only in part."
        notes.append(Noted(topic="warning", text=text, remedy="Put the rules that matter for reviews in `REVIEW.md`."))
    return notes


async def _notes_on_deceptive_text(review: ReviewContext, paths: list[str]) -> list[Noted]:
    """Warns of each file whose added lines read differently to a person than to a program."""
    notes = []
    for path in paths:
        change = review.changes[path]
        new = await review.snapshot.new.text(path) if change.added else None
        if new and (lines := new.deceptive & change.changed("new")):
            text = f"`{path}` adds direction overrides or invisible tag characters, first on line {min(lines)}."
            remedy = (
                "They can make code look other than it runs. The model saw them as escapes; check that they belong."
            )
            notes.append(Noted(topic="warning", text=text, remedy=remedy))
    return notes
