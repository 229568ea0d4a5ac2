"""What a caller hands to a review."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.core.ledger.facts import ChangeReviewed, Fact, LedgerEntry, Noted
from bot.core.model import Model
from bot.sandbox.interface import OpenEnvironment


@dataclass(frozen=True, slots=True)
class Document:
    """Outside text with a name for people, such as "issue 12" or a CI job's."""

    name: str
    text: str


@dataclass(frozen=True, slots=True)
class Models:
    reviewer: Model
    verifier: Model
    # The verifier is of a model family that neither reviewed nor wrote the change.
    independent: bool = False


@dataclass(frozen=True, slots=True)
class Reproducing:
    """Asks a review to reproduce its findings."""

    # Or else why nothing may be run on this head, which each finding that would have been tried then says.
    open_environment: OpenEnvironment | str
    # Findings that earlier runs could not reproduce get new attempts.
    try_again: bool = False


@dataclass(frozen=True, slots=True)
class ReviewInput:
    """What a review is given besides the change, its config and its limits."""

    title: str = ""
    description: str = ""
    # The title and the description are by someone without write permission.
    by_outsider: bool = False
    # The messages of the change's commits, oldest first. Only their subjects are shown, and only to the planner.
    commit_messages: Sequence[str] = ()
    issues: Sequence[Document] = ()
    ci_results: Sequence[Document] = ()
    # All merge bases of the head and the base branch. The change is taken from one of them.
    merge_bases: tuple[str, ...] = ()
    # Paths or globs. If there are any, nothing else is sent.
    only: tuple[str, ...] = ()
    # Reuse nothing.
    full: bool = False
    # The change is a whole tree, against nothing.
    audit: bool = False
    # This run's facts from earlier attempts, and the findings and decisions of the pull request's other runs.
    so_far: Sequence[Fact] = ()
    history: Sequence[LedgerEntry] = ()
    # The change as it was in the last review that completed all of its scopes.
    last_reviewed: ChangeReviewed | None = None
    # The caller's own notes for the report.
    notes: Sequence[Noted] = ()
    # None unless both the repository and the operator ask for it.
    reproducing: Reproducing | None = None
