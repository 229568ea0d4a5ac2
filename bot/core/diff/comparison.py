"""How a head relates to a base, whether GitHub or git has worked it out."""

from collections.abc import Mapping
from dataclasses import dataclass

# The parents of each commit that a head has and its base lacks.
Parents = Mapping[str, tuple[str, ...]]

MAX_MESSAGES = 250
# The message and the remedy of an error.
NO_COMMON_HISTORY = (
    "The pull request has no history in common with its base branch.",
    "Rebase it onto the base branch, or choose another base.",
)


@dataclass(frozen=True, slots=True)
class Comparison:
    """The merge base of two commits, and the commits that only the head has.

    `messages` are those of at most `MAX_MESSAGES` commits, oldest first. `parents` may be empty if there are more.
    """

    merge_base: str
    messages: tuple[str, ...]
    parents: Parents
