import pytest

from bot.core.errors import UsageError
from bot.github.hosts import Hosts

CLOUD = ("https://github.com", "https://api.github.com", "https://api.github.com/graphql")
TENANT = ("https://acme.ghe.com", "https://api.acme.ghe.com", "https://api.acme.ghe.com/graphql")
SERVER = ("https://git.example:8443", "https://git.example:8443/api/v3", "https://git.example:8443/api/graphql")


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("https://github.com", CLOUD),
        (" https://GitHub.com/ ", CLOUD),
        ("github.com", CLOUD),
        ("https://api.github.com", CLOUD),
        ("https://acme.ghe.com", TENANT),
        ("https://api.acme.ghe.com/", TENANT),
        ("https://git.example:8443/", SERVER),
        ("https://git.example:8443/api/v3", SERVER),
    ],
)
def test_addresses_derive_from_the_web_root(typed, expected):
    hosts = Hosts.from_url(typed)
    assert (hosts.web, hosts.rest, hosts.graphql) == expected
    assert hosts.git_url("acme/shop") == f"{expected[0]}/acme/shop.git"


@pytest.mark.parametrize("typed", ["", "ftp://x", "https://", "https://github.com/acme", "https://me:pw@x", "x:port"])
def test_a_wrong_address_names_its_setting(typed):
    with pytest.raises(UsageError, match="DIFFPROOF_GITHUB_URL"):
        Hosts.from_url(typed)
