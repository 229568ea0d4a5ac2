"""Tells from a path alone whether a file is test code."""

import re
from functools import lru_cache

_TEST_PATH = re.compile(
    # A whole word of the path, as in `tests/a.py`, `e2e-tests/a.ts` or `a_test.go`.
    r"(?:^|[/_.-])(?:tests?|testdata)[/_.-]"
    # The end of a file's or folder's name, as in `ParserTest.java`, `IOTest.java` or `ShopTests.Unit/a.cs`.
    r"|[a-z]Tests?\.|Tests?\.\w+$"
    # Products use the words below too, as in `com/example/`, `spec/parser.go` or `bench/run.py`. So they count only
    # in the forms that test tools prescribe.
    r"|\.(?:spec|bench)\.\w+$|_spec\.(?:rb|lua|cr)$|(?:^|/)spec/.*\.rb$|(?:^|/)conftest\.py$"
    r"|(?:^|/)(?:fixtures|mocks|__fixtures__|__mocks__|benches)/|^(?:examples|benchmarks)/"
)


@lru_cache(maxsize=4096)
def is_test(path: str) -> bool:
    """Whether a file exercises the product instead of being part of it: a test, fixture, mock, example or benchmark."""
    return _TEST_PATH.search(path) is not None
