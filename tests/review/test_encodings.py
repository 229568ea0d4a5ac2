"""The model receives each changed line as it is, or is told how it differs."""

import codecs

import pytest

from testkit.model import call
from testkit.scripts import BUGGY_SHOP, SHOP, reviewer
from tests.review.project import in_turn
from tests.source.helpers import github_token

pytestmark = pytest.mark.slow


def only_scope(project):
    (scope,) = project.requests[0].scopes.values()
    return scope


def utf16(text, codec="utf-16-le"):
    return f"\ufeff{text}".encode(codec)


async def test_bytes_that_are_not_utf8_are_shown_as_escapes(project):
    project.change({"a.py": 'role = "админ"\n'.encode("cp1251")}, {"a.py": 'role = "гость"\n'.encode("cp1251")})
    (file,) = (await project.review()).files
    scope = only_scope(project)
    assert scope.text.strip() == '1 - role = "\\xe0\\xe4\\xec\\xe8\\xed"\n1 + role = "\\xe3\\xee\\xf1\\xf2\\xfc"'
    assert "on both sides" in scope.attributes["note"] and "not UTF-8" in scope.attributes["note"]
    assert (file.reviewed, file.escaped) == (2, 2)


@pytest.mark.parametrize(
    ("before", "after", "shown", "note"),
    [
        (b"a\n", b"# note\rrun()\n", "1 + # note\\x0drun()", "on the new side"),
        (b"a\n", "// note\u2028run()\n".encode(), "1 + // note\\u2028run()", "escapes"),
        (b"a\n", b"\xe0 \\xe0\n", "1 + \\xe0 \\x5cxe0", "real backslash"),
        (b"a\nb\nc\n", b"a\r\nb\nc\n", "1 + a\\x0d", "line endings"),
        (b"a\r\nb\r\nc\r\n", b"a\nb\r\nc\r\n", "1 + a\\x0a", "line endings"),
        (b"a\n", b"a\r\n", "1 + a", "line endings became CRLF"),
        (b"a\n", codecs.BOM_UTF8 + b"a\n", "1 + a", "encoding UTF-8 became UTF-8 with BOM"),
        (b"", codecs.BOM_UTF8 + b"a\r\n", "1 + a", "encoded as UTF-8 with BOM; CRLF line endings"),
        (b"a\n", utf16("a\n"), "", "encoding UTF-8 became UTF-16LE"),
        (b"a\n", codecs.BOM_UTF16_LE + b"\nrun();\n", "2 + run();", "not UTF-8"),
        (b"\0\1", b"a\n", "1 + a", "old content is binary"),
    ],
)
async def test_no_change_is_invisible(project, before, after, shown, note):
    project.change({"a.txt": before}, {"a.txt": after})
    report = await project.review()
    scope = only_scope(project)
    assert report.verdict == "pass"
    assert shown in scope.text.split("\n") and note in scope.attributes["note"]


@pytest.mark.parametrize(
    "content", [b"x = '\xe0'  # BUG\n", "x = '\u202e'  # BUG\n".encode(), codecs.BOM_UTF8 + b"x = 1  # BUG\n"]
)
async def test_a_finding_on_an_altered_line_is_located_and_has_no_suggestion(project, content):
    project.change({}, {"a.py": content + b"y = 2  # BUG\n"})
    project.model.script = lambda seen: reviewer(seen, replacement="z = 3")
    report = await project.review()
    assert [(finding.start, finding.replacement) for finding in report.findings] == [(1, None), (2, "z = 3")]


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
async def test_utf16_is_text(project, codec):
    token = github_token()
    project.change({"a.py": utf16(SHOP, codec)}, {"a.py": utf16(f'{BUGGY_SHOP}TOKEN = "{token}"\n', codec)})
    project.model.script = lambda seen: reviewer(seen, replacement="    return amount")
    report = await project.review()
    assert (report.files[0].reviewed, report.files[0].encoding) == (3, codec.upper().replace("6-", "6"))
    assert {(f.origin, f.start, f.replacement) for f in report.findings} == {("model", 8, None), ("secret", 15, None)}
    assert not any(token in seen.text for seen in project.requests)


async def test_utf16_and_escaped_text_can_be_searched(project):
    others = {"wide.py": utf16("def rare():\n    return 'needle'\n"), "legacy.txt": b"caf\xe9 au lait\n"}
    project.change(others, {"a.py": "a\n"})
    queries = [("search", "needle"), ("symbol", "rare"), ("search", "caf\\xe9")]
    requests = [{"kind": kind, "query": query} for kind, query in queries]
    project.model.script = in_turn(lambda seen: call("retrieve", {"requests": requests}))
    await project.review()
    by_text, by_name, by_escape = project.requests[1].last.split("Result ")[1:]
    assert 'path="wide.py"' in by_text and "hit at 2" in by_text
    assert "defines rare" in by_name and "return 'needle'" in by_name and "caf\\xe9 au lait" in by_escape


async def test_malformed_utf16_is_a_gap(project):
    project.change({}, {"a.py": utf16("a = 1\n") + b"x"})
    assert (await project.review()).files[0].reason == "binary file"


async def test_added_direction_overrides_and_tag_characters_are_escaped_and_warned_of(project):
    after = {"order.py": "a\n# \u202e\u2066\n", "tags.md": "hi\U000e0041\n", "old.py": "# \u202e\nb\n"}
    project.change({"old.py": "# \u202e\n"}, after)
    report = await project.review()
    opening = project.requests[0].opening
    assert "2 + # \\u202e\\u2066" in opening and "1 + hi\\U000e0041" in opening and opening.isascii()
    assert [warning.text.split("`")[1] for warning in report.warnings] == ["order.py", "tags.md"]
    assert "line 2" in report.warnings[0].text
