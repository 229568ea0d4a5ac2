"""What a stage supplies to the conversation loop: a prompt, a record tool, and which items are open."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

from bot.core.diff.scope import Scope
from bot.core.diff.text import Excerpt
from bot.core.ledger.facts import StageName
from bot.core.ledger.fingerprint import Lookup
from bot.core.model import Json, Model, Tool
from bot.review.review_context import ReviewContext


@dataclass
class ConversationState:
    """What one conversation has been shown."""

    items: list[str]
    read: list[Excerpt] = field(default_factory=list)
    context: dict[str, list[Excerpt]] = field(default_factory=dict)
    lookups: list[Lookup] = field(default_factory=list)
    # The scopes that were shown, for review or beside those.
    scopes: list[Scope] = field(default_factory=list)


class Stage(ABC):
    name: StageName
    tool: Tool

    def __init__(self, review: ReviewContext, model: Model) -> None:
        self.review = review
        self.model = model

    @abstractmethod
    def system(self, items: Sequence[str]) -> str: ...

    @abstractmethod
    async def opening(self, talk: ConversationState, room: int) -> list[str]:
        """The blocks of the first message. Only the items themselves may pass `room`.

        Each scope or candidate must be a block of its own, and no other block may name its id: see `receipts`.
        """

    @abstractmethod
    async def record(self, talk: ConversationState, arguments: Json, whole: bool) -> list[str]:
        """Commits what is valid and returns the faults of the rest. A reply that is not `whole` closes nothing."""

    @abstractmethod
    def is_open(self, item: str) -> bool: ...

    def ledger_name(self, item: str) -> str:
        return item

    def still_open(self, items: Sequence[str]) -> list[str]:
        return [item for item in items if self.is_open(item)]
