"""One place where a secret was found."""

import hashlib
from dataclasses import dataclass, field

Extent = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Hit:
    """`extents` are the bytes to hide. A `confident` hit is sure enough to block a change."""

    rule: str
    value: bytes = field(repr=False)
    extents: tuple[Extent, ...]
    confident: bool

    @property
    def fingerprint(self) -> str:
        """A hash that identifies the value without showing it."""
        return hashlib.sha256(self.value).hexdigest()[:32]
