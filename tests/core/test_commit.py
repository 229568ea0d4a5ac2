"""Properties of the verdict of a commit, and of a merge group."""

import random
from typing import get_args

import pytest

from bot.core.verdict.commit import PullVerdict, ReviewStatus, combine_verdicts, worst_conclusion

GREEN = ("success", "neutral", "skipped")


@pytest.mark.parametrize("seed", range(200))
def test_a_commit_is_green_only_on_a_current_pass_or_if_all_are_skipped(seed):
    pick = random.Random(seed)
    statuses = [None, *(status for status in get_args(ReviewStatus) if status != "blocked")]
    pulls = []
    for number in range(pick.randint(1, 4)):
        status = pick.choice(statuses)
        blocking = ["finding"] if pick.random() < 0.1 else []
        pulls.append(PullVerdict(number, status, blocking, requested_at=number))
    verdict = combine_verdicts(pulls)
    present = [each for each in pulls if each.status]
    assert verdict == combine_verdicts(pick.sample(pulls, len(pulls)))
    if not present:
        assert verdict is None
    elif any(each.blocking for each in pulls):
        assert verdict.conclusion == "failure"
    elif verdict.conclusion == "success":
        assert [each.status for each in present if each.status in ("passed", "pending", "incomplete")][-1] == "passed"
        assert all(each.status != "undecided" for each in present)
    elif verdict.conclusion == "skipped":
        assert {each.status for each in present} == {"skipped"}


@pytest.mark.parametrize("seed", range(50))
def test_a_group_is_green_exactly_if_all_its_members_are(seed):
    members = random.Random(seed).choices([*GREEN, *GREEN, None, "failure", "action_required"], k=3)
    assert (worst_conclusion(members) in GREEN) == all(each in GREEN for each in members)
