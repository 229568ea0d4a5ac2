"""The pure rules for what is waited for, and for how long."""

import pytest

from bot.core.ledger.facts import LedgerEntry, Pushed
from bot.github.errors import GitHubRefused, NotFound
from bot.github.recent import REPLICA_LAG_SECONDS
from bot.workflow.failures import is_final
from bot.workflow.lag import LAG_WAITS, was_just_replaced


def pushes(moves):
    """Each word is a push, such as "ab" from head a to head b, or "a" for the opening at a."""
    return [LedgerEntry("", 100, Pushed(by="alice", before=move[:-1] or None, head=move[-1])) for move in moves.split()]


@pytest.mark.parametrize(
    ("moves", "stale"),
    [("", ""), ("a", ""), ("ab", "a"), ("a ab bc", "ab"), ("bc a ab", "ab"), ("a ba ab", "b"), ("ab ba", "")],
)
def test_a_head_is_stale_if_the_pushes_lead_away_from_it_in_whatever_order_they_came(moves, stale):
    assert "".join(head for head in "abcd" if was_just_replaced(head, pushes(moves), 101)) == stale


def test_every_wait_for_a_replica_ends():
    assert not was_just_replaced("a", pushes("a ab"), 100 + REPLICA_LAG_SECONDS)
    assert sum(LAG_WAITS) == REPLICA_LAG_SECONDS
    assert [is_final(NotFound("Gone"), tries) for tries in (0, len(LAG_WAITS))] == [False, True]
    assert is_final(GitHubRefused("Uninstalled", status=404), 0)
