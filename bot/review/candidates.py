"""Writes a finding as the verifier is shown it, and makes the key under which its verdict is stored."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.core.diff.text import Excerpt
from bot.core.findings.finding import Finding, Span
from bot.core.findings.lifecycle import TrackedFinding
from bot.core.ledger.facts import VerdictGiven
from bot.core.markup import blocks_that_fit, escape_tags, show_diff, show_excerpt, truncate
from bot.core.model import Model
from bot.core.value import digest, sent_size
from bot.review.change_source import ChangeSource
from bot.review.prompt_blocks import rules_for
from bot.review.prompting import prompt
from bot.review.scope_index import ScopeIndex

MAX_CANDIDATE_BYTES = 16_000
# Kept for the tag around a candidate.
CANDIDATE_FRAME_BYTES = 200
_ENCLOSING_LINES = 70
_LINES_AROUND_EVIDENCE = 6


@dataclass(frozen=True, slots=True)
class Candidate:
    """A finding that is waiting for a verdict."""

    tracked: TrackedFinding
    # See `verdict_key`.
    key: str
    # The claim and its source, as markup.
    body: str
    # The source that was chosen for the body.
    excerpts: Sequence[Excerpt]
    # The verdict that it had before this run, which is no longer valid.
    previous_verdict: VerdictGiven | None = None

    @property
    def finding(self) -> Finding:
        return self.tracked.finding

    @property
    def may_be_fixed(self) -> bool:
        """Whether it was confirmed on an earlier version, so that `fixed` is a possible verdict."""
        was_fixed = self.previous_verdict is not None and self.previous_verdict.verdict == "fixed"
        return self.tracked.is_confirmed_earlier or was_fixed


async def build_candidate(
    source: ChangeSource, scopes: ScopeIndex, model: Model, tracked: TrackedFinding, max_bytes: int
) -> Candidate:
    """Writes a finding's claim, followed by as much of its diff and source as fits in `max_bytes`."""
    finding = tracked.finding
    claim = truncate(escape_tags(_describe(finding)), max_bytes // 2)
    diffs = [show_diff(scope, "the change") for scope in scopes.shown_with(finding)]
    excerpts = {show_excerpt(excerpt): excerpt for excerpt in await _excerpts_for(source, finding)}
    blocks = blocks_that_fit([*diffs, *excerpts], max_bytes - sent_size(claim) - CANDIDATE_FRAME_BYTES)
    key = verdict_key(source, scopes, model, finding)
    return Candidate(tracked, key, "\n".join([claim, *blocks]), list(excerpts.values()))


def verdict_key(source: ChangeSource, scopes: ScopeIndex, model: Model, finding: Finding) -> str:
    """Hashes the claim, the verifier and its rules. No line number plays a part."""
    if not finding.has_lines:
        deciding_scopes = scopes.nearest_to(finding)
    elif finding.side == "old":
        # A deleted line is the same in every version; what changes is the code that replaced it.
        deciding_scopes = scopes.nearest_to(finding)[:1]
    else:
        deciding_scopes = []
    # The cause of a finding outside the scopes may be in any changed file, so it may go when one of them does.
    deciding_paths = [] if scopes.containing(finding) else sorted(source.changes)
    return digest(
        model.fingerprint,
        prompt("verify"),
        [rule.text for rule in rules_for(source.rules, [finding.path])],
        finding.model_dump(include={"id", "path", "side", "quote", "severity", "title", "trigger", "impact"}),
        [span.quote for span in finding.evidence],
        source.touches(finding),
        [scope.key for scope in deciding_scopes],
        deciding_paths,
    )


def _describe(finding: Finding) -> str:
    lines = [
        f"Severity: {finding.severity}",
        f"Title: {finding.title}",
        f"Trigger: {finding.trigger}",
        f"Impact: {finding.impact}",
        f"Proposed fix: {finding.fix}",
    ]
    if finding.has_lines:
        lines.append(f"At {finding.side} lines {finding.start}-{finding.end}:\n{finding.quote}")
    else:
        lines.append("At the file.")
    if finding.has_changed_lines:
        lines.append(f"Those lines have been rewritten or removed. They were:\n{finding.first_quote}")
    return "\n".join(lines)


async def _excerpts_for(source: ChangeSource, finding: Finding) -> list[Excerpt]:
    """Returns the definition around the finding, and its evidence with a few lines on either side."""
    excerpts = []
    if finding.has_lines and finding.side == "new":
        enclosing = await source.symbols.enclosing(finding.path, "new", finding.start, finding.end, _ENCLOSING_LINES)
        if enclosing:
            excerpts.append(enclosing)
    for span in finding.evidence:
        text = await source.text(span.path, span.side)
        if text and not any(_covers(excerpt, span) for excerpt in excerpts):
            start = max(span.start - _LINES_AROUND_EVIDENCE, 1)
            lines = text.between(start, span.end + _LINES_AROUND_EVIDENCE)
            excerpts.append(Excerpt(span.path, span.side, start, lines, f"cited: lines {span.start}-{span.end}"))
    return excerpts


def _covers(excerpt: Excerpt, span: Span) -> bool:
    same_file = (excerpt.path, excerpt.side) == (span.path, span.side)
    return same_file and excerpt.start <= span.start and span.end <= excerpt.end
