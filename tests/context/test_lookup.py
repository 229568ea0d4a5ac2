import pytest

from tests.context.samples import SAMPLES

TWO_CLASSES = """\
class Reader:
    def close(self):
        return "reader"


class Writer:
    # Flushes first.
    @final
    def close(self):
        return "writer"
"""
LONG = "def long():\n" + "".join(f"    step{number}()\n" for number in range(300))


@pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
async def test_definitions_come_before_uses(change, sample):
    symbols = (await change({sample.library: sample.library_text}, {sample.user: sample.user_text})).symbols
    found = await symbols.lookup(sample.method, "new", 10)
    assert [each.path for each in found] == [sample.library, sample.user]
    assert found[0].why == f"defines {sample.method}"
    assert any("grams + TARE" in line for line in found[0].lines)
    assert len(found[1].lines) == 1
    assert await symbols.lookup(sample.method.rpartition(".")[2], "new", 1) == found[:1]
    assert await symbols.lookup("ship", "old", 10) == []
    for name in ("grams", "TARE"):
        assert (await symbols.lookup(name, "old", 1))[0].why.startswith("defines")


async def test_the_owner_picks_among_namesakes(change):
    symbols = (await change({"a.py": TWO_CLASSES}, {})).symbols
    for written in ("Writer.close", "Writer::close", "Writer#close", "io.Writer.close(self)", "(*Writer).close"):
        assert [(each.start, each.end) for each in await symbols.lookup(written, "new", 9)] == [(7, 10)]
    assert len(await symbols.lookup("Subclass.close", "new", 9)) == 2
    for nothing in ("", "()", "--", "absent"):
        assert await symbols.lookup(nothing, "new", 9) == []


async def test_a_long_definition_is_cut_and_says_so(change):
    (found,) = await (await change({"a.py": LONG}, {})).symbols.lookup("long", "new", 9)
    assert (found.start, found.end, found.why) == (1, 300, "defines long, which goes on to line 301")


async def test_enclosing(change):
    symbols = (await change({"a.py": TWO_CLASSES, "b.py": LONG, "c.txt": "line\n" * 50}, {})).symbols

    async def span(path, start, end, max_lines):
        excerpt = await symbols.enclosing(path, "new", start, end, max_lines)
        return excerpt and (excerpt.start, excerpt.end)

    assert await span("a.py", 10, 10, 50) == (7, 10)
    assert await span("a.py", 10, 10, 2) == (9, 10)
    assert await span("a.py", 3, 9, 50) == (1, 10)
    assert await span("b.py", 100, 100, 21) == (90, 110)
    assert await span("b.py", 300, 400, 10) == (292, 301)
    assert await span("b.py", 100, 200, 10) == (100, 109)
    assert await span("c.txt", 2, 2, 10) == (1, 10)
    assert await span("c.txt", 51, 60, 10) is None
    assert await span("absent.py", 1, 1, 10) is None


async def test_a_function_whose_body_is_one_word_is_found(change):
    changed = await change({}, {"same.js": "const same = (value) => value;\n"})
    assert [excerpt.start for excerpt in await changed.symbols.lookup("same", "new", 5)] == [1]


async def test_a_secret_that_is_guessed_displaces_no_other_file(change, monkeypatch):
    monkeypatch.setattr("bot.context.lookup._MOST_SEARCHED_FILES", 1)
    guess = "Zq8xKw3mP9vLr2Tn"
    symbols = (await change({"a.py": f'password = "{guess}"\n'}, {"b.py": f"def {guess}():\n    pass\n"})).symbols
    assert [each.path for each in await symbols.lookup(guess, "new", 5)] == ["b.py"]
