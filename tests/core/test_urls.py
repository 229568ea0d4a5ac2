import pytest

from bot.core.urls import has_web_scheme, parse_url, with_default_scheme


@pytest.mark.parametrize(
    ("text", "scheme", "host", "port"),
    [
        ("https://example.test", "https", "example.test", None),
        ("HTTP://Example.test:8080/v1/", "http", "example.test", 8080),
        ("http://[::1]:11434", "http", "::1", 11434),
        ("http://my_box", "http", "my_box", None),
    ],
)
def test_a_web_address_is_split(text, scheme, host, port):
    parts = parse_url(text)
    assert (parts.scheme, parts.hostname, parts.port) == (scheme, host, port)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "example.test",
        "localhost:8080",
        "ftp://a",
        "https://",
        "http://:80",
        "http://a:port",
        "http://a:65536",
        "http://[::1",
    ],
)
def test_an_address_needs_a_web_scheme_a_host_and_a_valid_port(text):
    assert parse_url(text) is None


def test_the_other_parts_are_left_to_the_caller():
    parts = parse_url("https://me:secret@example.test/path?query#fragment")
    assert (parts.username, parts.path, parts.query, parts.fragment) == ("me", "/path", "query", "fragment")


def test_other_schemes_can_be_allowed():
    assert parse_url("socks5://proxy", schemes=["socks5"]).hostname == "proxy"
    assert parse_url("https://proxy", schemes=["socks5"]) is None


def test_the_default_scheme_is_added_only_where_there_is_none():
    assert with_default_scheme("proxy:3128", "http") == "http://proxy:3128"
    assert with_default_scheme("ftp://proxy", "http") == "ftp://proxy"


@pytest.mark.parametrize(
    ("text", "expected"), [("HTTPS://a", True), ("http://", True), ("example.test", False), ("httpx://a", False)]
)
def test_has_web_scheme_looks_only_at_the_start(text, expected):
    assert has_web_scheme(text) == expected
