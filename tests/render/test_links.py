import pytest

from bot.render.links import Links
from tests.render.samples import BASE, EARLIER, HEAD, LINKS, REPOSITORY, file, finding, report


@pytest.mark.parametrize(
    ("changes", "address"),
    [
        ({}, f"{HEAD}/shop/refunds.py#L41-L43"),
        ({"end": 41}, f"{HEAD}/shop/refunds.py#L41"),
        ({"start": 0, "end": 0}, f"{HEAD}/shop/refunds.py"),
        ({"side": "old"}, f"{BASE}/old/name.py#L41-L43"),
        ({"path": "a b/é(#1)?.py"}, f"{HEAD}/a%20b/%C3%A9%28%231%29%3F.py#L41-L43"),
        ({"path": "README.md"}, f"{HEAD}/README.md?plain=1#L41-L43"),
    ],
)
def test_source_links_are_permalinks(changes, address):
    renamed = report(files=(file("shop/refunds.py", old_path="old/name.py", status="renamed"),))
    assert LINKS.source(finding(**changes), renamed) == f"{REPOSITORY}/blob/{address}"


def test_the_diff_since_the_last_pass_needs_another_head():
    assert Links(REPOSITORY, 1, last_pass=EARLIER).since_last_pass(HEAD) == f"{REPOSITORY}/compare/{EARLIER}..{HEAD}"
    assert Links(REPOSITORY, 1, last_pass=HEAD).since_last_pass(HEAD) is None
    assert LINKS.since_last_pass(HEAD) is None
