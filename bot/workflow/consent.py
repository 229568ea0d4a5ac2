"""Pure rules for whether a pull request's code may run in the sandbox."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from bot.core import bots
from bot.core.config.effective import as_effective
from bot.core.config.schema import CONFIG_PATH, Config
from bot.core.ledger.facts import Decided, LedgerEntry
from bot.core.runs.run import Run
from bot.github.values import PullRequest
from bot.workflow import admission

HIDDEN_SETUP = (
    "The owner's policy is private and this repository is public, so the policy's set-up command is not used here."
)
_NOT_LISTED = "The operator has not listed this repository in `DIFFPROOF_REPRODUCE_REPOSITORIES`."
_HOW_TO_APPROVE = "so it runs only after a writer has read this head and comments `/review reproduce`."


@dataclass(frozen=True, slots=True)
class Consent:
    """Whether a head's code may run, and if not, why.

    `off` means that the repository or the operator does not ask for reproductions. `needs_approval` means that both
    do, and that a writer has yet to approve this head.
    """

    state: Literal["given", "needs_approval", "off"]
    reason: str = ""


def decide(
    pull: PullRequest, config: Config, history: Sequence[LedgerEntry], *, is_listed: bool, by_insider: bool
) -> Consent:
    """Decides whether the head may run. `config` is the default branch's, and `is_listed` is the operator's word."""
    missing = [] if config.reproduce else [_why_not_configured(config)]
    if not is_listed:
        missing.append(_NOT_LISTED)
    if missing:
        return Consent("off", " ".join(missing))
    origin = _outside_origin(pull, config, history, by_insider)
    if origin and not any(approval.subject == pull.head for approval in approvals_in(history)):
        return Consent("needs_approval", f"This code comes from {origin}, {_HOW_TO_APPROVE}")
    return Consent("given")


def approvals_in(history: Sequence[LedgerEntry]) -> list[Decided]:
    return [each.fact for each in history if isinstance(each.fact, Decided) and each.fact.action == "allow_scripts"]


def could_have_seen_head(
    written: datetime | None, runs: Sequence[Run], history: Sequence[LedgerEntry], pull: PullRequest
) -> bool:
    """Whether the present head was certainly there before a comment was written.

    GitHub's times are in whole seconds, so a push in the comment's own second counts as later. GitHub's time for the
    push is used, since our clock may be behind.
    """
    if not admission.was_head_at(written, runs, history, pull):
        return False
    if admission.has_had_one_head(runs, history, pull):
        return True
    return written is not None and admission.reviews_at_head(runs, pull)[0].pull_updated < written.timestamp()


def _why_not_configured(config: Config) -> str:
    effective = as_effective(config)
    if effective.hides_setup:
        return HIDDEN_SETUP
    if "reproduce" in effective.locked:
        return "The owner's policy locks `reproduce`, and does not turn it on."
    return f"`{CONFIG_PATH}` on the default branch does not turn `reproduce` on."


def _outside_origin(pull: PullRequest, config: Config, history: Sequence[LedgerEntry], by_insider: bool) -> str:
    """Says where the code comes from, or returns "" if it is the team's own.

    A bot may push code that anyone wrote, so it counts as one of the team only if it is trusted.
    """
    if pull.from_fork:
        return "a fork"
    if not by_insider:
        return "someone without write permission"
    pushers = [push.by for push in admission.pushes_in(history) if push.head == pull.head]
    bot_logins = [login for login in pushers if login.endswith("[bot]")] + ([pull.author] if pull.author_is_bot else [])
    if not all(bots.is_listed(login, config.trusted_bots) for login in bot_logins):
        return "a bot that is not under `trusted_bots`"
    return ""
