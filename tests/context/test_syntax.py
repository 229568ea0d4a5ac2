import pytest

from tests.context.samples import SAMPLES


@pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
async def test_an_unclosed_bracket_breaks_every_language(change, sample):
    symbols = (await change({}, {sample.user: sample.user_text})).symbols
    number, line = next(pair for pair in enumerate(sample.user_text.splitlines(), 1) if "11" in pair[1])
    assert await symbols.still_parses(sample.user, number, number, line.replace("11", "(12)"))
    assert not await symbols.still_parses(sample.user, number, number, line.replace("11", "(12"))


@pytest.mark.parametrize(
    ("path", "text", "replacement", "parses"),
    [
        ("a.py", "if a:\n    b = 1\nc = 2\n", "b = 2", False),
        ("a.py", "if a:\n    b = 1\nc = 2\n", "", False),
        ("a.py", "if a:\r\n    b = 1\r\n", "    b = 2\n    c = 3\n", True),
        ("a.py", "\ufeffif a:\n    b = 1\n", "b = 2", False),
        ("a.py", "def f():\n    b = 1\n", "    return 2", True),
        ("a.py", "a = 0\nb = 1\n", "return 2", False),
        ("a.py", "def f():\n    b = 1\n", "    continue", False),
        ("a.py", "def f():\n    b = 1\n", "    await g()", False),
        ("a.py", "a = 0\nb = 1\n", "raise SystemExit(1)", True),
        ("a.py", "print 'old'\nb = 1\n", "b = 2", True),
        ("a.py", "print 'old'\nb = 1\n", "b = (2", False),
        ("a.json", '{\n"a": 1\n}\n', '"a": 2,', False),
        ("a.json", '{\n"a": 1\n}\n', '"a": 2', True),
        ("a.json", '{ // comment\n"a": 1\n}\n', '"a": 2', True),
        ("a.toml", "a = 1\nb = 2\n", "a = 2", False),
        ("a.yml", "a: !custom 1\nb: 2\n---\nc: 3\n", "b: [2", False),
        ("a.yml", "a: !custom 1\nb: 2\n---\nc: 3\n", "b: [2]", True),
        ("a.c", "int a = ;\nint b = 1;\n", "int b = 2;", True),
        ("a.c", "int a = ;\nint b = 1;\nint c;\n", "int b = 2", False),
        ("a.lua", "a = 1\nb = 2\n", "(((", True),
    ],
)
async def test_only_new_errors_count(change, path, text, replacement, parses):
    symbols = (await change({}, {path: text})).symbols
    assert await symbols.still_parses(path, 2, 2, replacement) is parses
