"""Loads the results of earlier runs by their keys."""

from collections.abc import Collection, Sequence
from typing import TypeVar

from bot.core.ledger.facts import Keyed, LedgerEntry, VerdictGiven
from bot.core.ledger.state import Ledger
from bot.review.change_source import ChangeSource

Result = TypeVar("Result", bound=Keyed)


class ResultCache:
    """Looks up results in the ledger. It is disabled for a full review, and then finds nothing."""

    def __init__(self, ledger: Ledger, source: ChangeSource, is_enabled: bool) -> None:
        self._ledger = ledger
        self._source = source
        self._is_enabled = is_enabled

    async def load_entries(self, keys: Collection[str]) -> Sequence[LedgerEntry]:
        """Returns the stored facts with these keys, oldest first, whether or not they are still valid."""
        if not keys or not self._is_enabled:
            return ()
        return await self._ledger.load_cached(keys)

    async def load_latest(self, kind: type[Result], keys: Collection[str]) -> dict[str, Result]:
        """Returns, for each key, the latest result whose `basis` is unchanged, marked as reused.

        A verdict that supported a finding, or was uncertain, is never passed over for an older one.
        """
        found: dict[str, Result] = {}
        outdated: set[str] = set()
        for entry in reversed(await self.load_entries(keys)):
            fact = entry.fact
            if not isinstance(fact, kind) or fact.key in found or fact.key in outdated:
                continue
            if await self._source.still_contains(getattr(fact, "basis", ())):
                found[fact.key] = fact.model_copy(update={"reused": True})
            elif isinstance(fact, VerdictGiven) and not fact.finds_no_fault:
                outdated.add(fact.key)
        return found
