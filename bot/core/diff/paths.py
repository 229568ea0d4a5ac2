"""Tells from a path alone whether a file is test code."""

import re
from functools import lru_cache

_TEST_PATH = re.compile(
    # A whole word of the path, as in `tests/a.py`, `a_test.go` or `a.spec.ts`.
    r"(?:^|[/_.-])(?:tests?|specs?|testdata|fixtures?|mocks?|examples?|bench(?:es|marks?)?)[/_.-]"
    # The end of a file's or folder's name, as in `ParserTest.java`, `IOTest.java` or `ShopTests.Unit/a.cs`.
    r"|[a-z]Tests?\.|Tests?\.\w+$"
)


@lru_cache(maxsize=4096)
def is_test(path: str) -> bool:
    """Whether a file exercises the product instead of being part of it: a test, fixture, mock, example or benchmark."""
    return _TEST_PATH.search(path) is not None
