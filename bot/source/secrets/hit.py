"""The result of a search for secrets."""

import hashlib
from dataclasses import dataclass, field

# A range of bytes: the offset of the first, and the offset after the last.
Extent = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Hit:
    """One occurrence of a secret.

    `extents` are the bytes to hide, in order. A `confident` hit is sure enough to block a change.
    """

    rule: str
    value: bytes = field(repr=False)
    extents: tuple[Extent, ...]
    confident: bool

    @property
    def start(self) -> int:
        return self.extents[0][0]

    @property
    def end(self) -> int:
        return self.extents[-1][1]

    @property
    def fingerprint(self) -> str:
        """A hash that identifies the value without showing it."""
        return hashlib.sha256(self.value).hexdigest()[:32]
