"""The rules of docs/context.md."""

import asyncio
import random
import re
from dataclasses import replace

import pytest

from bot.context import Context
from bot.core.diff.blocks import Blocks
from bot.core.diff.paths import is_test
from bot.core.markup import show_by_file, show_scope
from bot.core.value import sent_size
from tests.context.samples import SAMPLES, steps

pytestmark = pytest.mark.slow
every_language = pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)


def files_of(sample):
    return {sample.library: sample.library_text, sample.user: sample.user_text}


def numbers_in(scope_text):
    """The head's line numbers in a scope, in order."""
    return [int(number) for number in re.findall(r"^(\d+) [ +] ", scope_text, re.MULTILINE)]


async def edit(change, path, text, old, new, others=None):
    return await change({path: text, **(others or {})}, {path: text.replace(old, new)})


async def test_a_changed_function_is_shown_whole_with_its_hunks_in_place(change):
    text = f"def other():\n{steps(9, 'other')}\n\n# Runs.\ndef run():\n{steps(60)}\n\ndef last():\n    pass\n"
    changed = await change({"a.py": text}, {"a.py": text.replace("step10(", "stop(").replace("    step40()\n", "")})
    shown = await changed.scope_text()
    assert numbers_in(shown) == list(range(13, 74))
    assert "24       step9()\n25 -     step10()\n25 +     stop()\n" in shown
    assert "54       step39()\n55 -     step40()\n55       step41()" in shown
    assert "..." not in shown


async def test_a_function_that_loses_its_last_line_is_shown_whole(change):
    changed = await edit(change, "a.py", f"def run():\n{steps(20)}\n\nx = 1\n", "    step19()\n", "")
    assert numbers_in(await changed.scope_text()) == list(range(1, 24))


async def test_a_long_function_gives_its_outline(change):
    text = f"def run(job):\n{steps(40, 'early')}    quota = None\n{steps(50)}    if job:\n"
    text += "        inner()\n" * 30 + f"        spend(quota)\n{steps(150, 'late')}"
    shown = await (await edit(change, "a.py", text, "(quota)", "(quota + 1)")).scope_text()
    assert all(line in shown for line in ("def run(job):", "quota = None", "if job:", "late7()"))
    assert not any(line in shown for line in ("early10()", "step20()", "late100()"))


async def test_a_result_relies_on_its_own_function_and_not_on_the_rest_of_the_file(change):
    text = f"def first():\n{steps(20)}\n\ndef second():\n{steps(20, 'other')}"
    context = await (await edit(change, "a.py", text, "step10(", "stop(")).context()
    assert [(excerpt.start, excerpt.end) for excerpt in context.basis["s1"]] == [(1, 21)]


async def test_a_scope_that_wants_no_context_gets_none(change):
    changed = await edit(change, "a.py", f"def run():\n{steps(30)}", "step10(", "stop(")
    assert await changed.symbols.context_for([replace(changed.scopes[0], wants_context=False)], 9000) == Context()


@pytest.mark.parametrize(
    ("path", "opening", "row", "closing"),
    [
        ("a.sql", "CREATE TABLE {} (\n", "c{} int,\n", ");\n"),
        ("a.tf", 'resource "bucket" "{}" {{\n', "  c{} = 1\n", "}\n"),
        ("a.yml", "{}:\n", "  c{}: 1\n", "  end: 1\n"),
        ("b.yml", "{}:\n", "- c{}\n", "- end\n"),
    ],
)
async def test_a_setting_or_a_column_gets_its_block(change, path, opening, row, closing):
    def block(name, first):
        return opening.format(name) + "".join(row.format(first + number) for number in range(20)) + closing

    text = block("before", 100) + block("changed", 200) + block("after", 300)
    assert numbers_in(await (await edit(change, path, text, "c210", "d210")).scope_text()) == list(range(23, 45))


@every_language
async def test_a_changed_call_gets_the_definition(change, sample):
    changed = await change(files_of(sample), {sample.user: sample.user_text.replace("11", "12")})
    assert await changed.whys() == [f"defines {sample.method}"]
    assert "grams + TARE" in await changed.shown()


@every_language
async def test_a_changed_function_gets_its_caller(change, sample):
    changed = await change(files_of(sample), {sample.library: sample.library_text.replace("+ TARE", "- TARE")})
    caller = "Post.ship" if "class" in sample.user_text else "ship"
    assert f"calls {sample.method.rpartition('.')[2]} in {caller}" in await changed.whys()
    assert await changed.symbols.names_in(changed.scopes[0]) == [sample.method]


@pytest.mark.parametrize(
    ("library", "text", "path", "user"),
    [
        ("lib.py", "def config():\n    pass\n", "a.py", "from lib import config\ndef f(config):\n    return config\n"),
        ("lib.py", "class Cache:\n    def entries(self):\n        pass\n", "a.py", "import lib\nrows.entries()\n"),
        ("lib.py", "class Path:\n    pass\n", "a.py", "from pathlib import Path\nPath()\n"),
        ("lib.py", "def refund():\n    pass\n", "a.py", "from lib import refund\nx = 'refund()'  # refund()\n"),
        (
            "src/bag.rs",
            "impl Bag {\n    fn new() {}\n}\n",
            "src/a.rs",
            "use crate::bag::Bag;\nfn f() { Vec::new(); }\n",
        ),
        ("lib/web/utils.js", "export const hasEnv = 1;\n", "lib/a.js", "import utils from './utils';\nutils.hasEnv;\n"),
        ("b.js", "export function force() {}\n", "a.js", "import { force } from './b';\nrun({\n  force: 1,\n});\n"),
        ("p/m.go", "package p\ntype M struct {\n\tStatusCode int\n}\n", "p/a.go", "package p\nvar x = r.StatusCode\n"),
        ("x/List.java", "class List {}\n", "y/A.java", "import java.util.List;\nclass A { List rows; }\n"),
    ],
)
async def test_a_namesake_is_neither_shown_nor_listed(change, library, text, path, user):
    context = await (await change({library: text}, {path: user})).context()
    assert (context.excerpts, context.index) == ([], "")


async def test_the_imported_namesake_is_chosen(change):
    others = {f"far/{name}.py": f"def load(x):\n    return '{name}'\n" for name in ("first", "second", "third")}
    changed = await edit(change, "app.py", "from far.second import load\n\nload(1)\n", "1", "2", others)
    assert await changed.shown() == "def load(x):\n    return 'second'"


async def test_overrides_and_the_overridden_are_shown_and_no_other_method_of_the_name(change):
    def method(heading):
        return f"from store import Store\n\nclass {heading}:\n    def flush(self):\n        return 1\n"

    others = {"disk.py": method("Disk(Store)"), "pipe.py": method("Pipe"), "base.py": method("Base")}
    text = "from base import Base\n\nclass Store(Base):\n    def flush(self):\n        return 1\n"
    changed = await edit(change, "store.py", text, "1", "2", others)
    assert await changed.whys() == ["Base.flush, overridden by Store.flush", "Disk.flush, overrides Store.flush"]


async def test_a_changed_constructor_gets_the_code_that_builds_its_type(change):
    user = "from box import Box\n\ndef hint(box: Box):\n    pass\n\ndef pack():\n    return Box(1)\n"
    text = "class Box:\n    def __init__(self, a):\n        pass\n"
    assert await (await edit(change, "box.py", text, "a)", "a, b)", {"b.py": user})).whys() == ["calls Box in pack"]


async def test_further_callers_and_long_definitions_are_listed(change):
    others = {"b.py": "from a import run\n" + "".join(f"def user{n}():\n    run()\n" for n in range(5))}
    others["long.py"] = f"def grind():\n{steps(80)}"
    changed = await edit(change, "a.py", "from long import grind\n\ndef run():\n    pass\n", "pass", "grind()", others)
    assert await changed.whys() == [f"calls run in user{number}" for number in range(3)]
    assert "\ncalls run: b.py:9, b.py:11\ndefines grind: long.py:1-81\n" in (await changed.context()).index


@pytest.mark.parametrize("folder", ["src/main/com/example", "spec", "bench", "pkg/mock"])
async def test_a_product_in_a_folder_that_sounds_like_tests_gets_its_callers(change, folder):
    user = {f"{folder}/post.go": SAMPLES["go"].user_text}
    changed = await edit(change, f"{folder}/box.go", SAMPLES["go"].library_text, "+ TARE", "- TARE", user)
    assert not is_test(f"{folder}/box.go")
    assert "calls weigh in ship" in await changed.whys()


async def test_a_scope_relies_only_on_the_definitions_that_it_asked_for(change):
    before = {"lib.py": "def first_helper():\n    pass\n\n\ndef second_helper():\n    pass\n"}
    after = {f"{name}.py": f"from lib import {name}_helper\n\n{name}_helper()\n" for name in ("first", "second")}
    basis = (await (await change(before, after)).context()).basis
    assert {item: [each.start for each in excerpts] for item, excerpts in basis.items()} == {"s1": [1], "s2": [5]}


async def test_a_test_gets_definitions_only_when_no_other_code_changed(change):
    before = {"lib.py": "def helper_one(x):\n    return 7\n"}
    changed = await change(before, {"a.py": "x = 1\n", "test_lib.py": "from lib import helper_one\n\nhelper_one(1)\n"})
    assert await changed.whys() == []
    alone = await changed.symbols.context_for(changed.scopes[1:], 5000)
    assert [excerpt.why for excerpt in alone.excerpts] == ["defines helper_one"]


async def test_imports_among_changed_files(change):
    after = {"shop/a.py": "from shop.b import x\nimport c\n", "shop/b.py": "x = 1\n", "far/c.py": "", "d.md": "b\n"}
    imports = await (await change({}, after)).symbols.imports_among(list(after))
    assert imports == {"shop/a.py": ["shop/b.py"], "shop/b.py": [], "far/c.py": []}


async def test_a_removed_function_gets_the_callers_left_behind(change):
    before = {"a.py": "def retire():\n    pass\n", "b.py": "from a import retire\n\ndef late():\n    retire()\n"}
    changed = await change(before, {"a.py": None})
    assert "    retire()" in await changed.shown()
    assert await changed.symbols.names_in(changed.scopes[0]) == ["retire"]


async def test_a_deleted_line_gets_what_it_used(change):
    user = "from guard import check_owner\n\ndef drop(user):\n    check_owner(user)\n    wipe()\n"
    before = {"guard.py": "def check_owner(user):\n    assert user.owns\n", "drop.py": user}
    changed = await change(before, {"drop.py": user.replace("    check_owner(user)\n", "")})
    assert "assert user.owns" in await changed.shown()


async def test_a_long_docstring_gives_way_to_the_body(change):
    manual = "    More words.\n" * 70
    before = {"lib.py": f'def helper_one():\n    """Summary.\n{manual}    """\n    return 7\n'}
    shown = await (await change(before, {"a.py": "from lib import helper_one\n\nhelper_one()\n"})).shown()
    assert shown == 'def helper_one():\n    """Summary.\n    return 7'


async def test_a_file_of_many_uses_does_not_hide_another(change):
    text = "def recompute_totals():\n    return 1\n"
    head = "from sums import recompute_totals\n\ndef {}():\n"
    before = {"sums.py": text, "a.py": head.format("busy") + "    recompute_totals()\n" * 200}
    before["z.py"] = head.format("nightly") + "    recompute_totals()\n" + "# filler\n" * 900
    assert "def nightly" in await (await change(before, {"sums.py": text.replace("1", "2")})).shown()


async def test_skipped_files_are_never_shown(change):
    before = {"vendor/lib.py": "def helper_one():\n    pass\n"}
    after = {"a.py": "from vendor.lib import helper_one\n\nhelper_one()\n"}
    changed = await change(before, after, skip=lambda path: path.startswith("vendor/"))
    assert await changed.whys() == []
    assert {each.path for each in await changed.symbols.lookup("helper_one", "new", 9)} == {"a.py"}
    assert await changed.symbols.enclosing("vendor/lib.py", "new", 1, 1, 9) is None


async def test_secrets_stay_redacted(change):
    body = "".join(random.Random(1).choices("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", k=64))
    marker = "-----{} RSA PRIVATE KEY-----"
    key = "\n".join([marker.format("BEGIN"), *[body] * 8, marker.format("END")])
    before = {"keys.py": f'def signing_key():\n    return """{key}"""\n'}
    shown = await (await change(before, {"a.py": "from keys import signing_key\n\nsigning_key()\n"})).shown()
    assert "def signing_key" in shown
    assert body not in shown


async def test_a_language_without_a_grammar_is_searched(change):
    before = {"lib.lua": "function clamp_speed(v)\n  return math.min(v, 9)\nend\n\nprint('unrelated')\n"}
    shown = await (await change(before, {"car.lua": "speed = clamp_speed(20)\n"})).shown()
    assert shown == "function clamp_speed(v)\n  return math.min(v, 9)\nend"


async def test_a_distant_caller_is_found_among_many_files(change):
    text = "def recompute_totals():\n    return 1\n"
    before = {f"app/filler{number}.py": f"x = {number}\n" for number in range(400)} | {
        "app/sums.py": text,
        "far/away/job.py": "from app.sums import recompute_totals\n\ndef nightly():\n    recompute_totals()\n",
    }
    assert "def nightly" in await (await change(before, {"app/sums.py": text.replace("1", "2")})).shown()


async def test_huge_lines_and_deep_nesting_do_no_harm(change):
    before = {
        "data.js": f"export function bigTable() {{\n  return '{'x ' * 200_000}';\n}}\n",
        "deep.js": "export function deepCall() {\n" + "(() => {\n" * 5000 + "})()\n" * 5000 + "}\n",
    }
    user = "import { bigTable } from './data';\nimport { deepCall } from './deep';\ndeepCall(bigTable());\n"
    shown = "".join(show_by_file((await (await change(before, {"a.js": user})).context()).excerpts))
    assert "function bigTable" in shown
    assert len(shown) < 2000


async def test_a_file_too_tangled_to_parse_is_searched(change):
    before = {"slow.cpp": "struct Tangled {\n  int a;\n};\n" + "a<b<(c{[ */ ::\n" * 50_000}
    (found,) = await (await change(before, {})).symbols.lookup("Tangled", "new", 9)
    assert (found.start, found.end, found.why) == (1, 3, "defines Tangled")


def random_program(rng):
    def statement():
        return rng.choice([f"    x = work_{rng.randrange(24)}('é\"')", f"    x.field_{rng.randrange(6)} = 1", ""])

    files = {}
    for module in range(4):
        lines = [f"from m{other // 6} import work_{other}" for other in range(24) if other // 6 != module]
        for number in range(module * 6, module * 6 + 6):
            lines += [
                f"def work_{number}(x):",
                *(statement() for _ in range(rng.choice([2, 9, 90, 200]))),
                "    return x",
            ]
        files[f"m{module}.py"] = lines
    return files


@pytest.mark.parametrize("seed", range(4))
async def test_context_fits_repeats_nothing_and_is_deterministic(change, seed):
    rng = random.Random(seed)
    old = random_program(rng)
    new = {path: [line for line in lines if rng.random() > 0.02] for path, lines in old.items()}
    changed = await change(*({path: "\n".join(lines) + "\n" for path, lines in side.items()} for side in (old, new)))
    assert (await changed.context()).enclosing
    for max_bytes in (0, 150, 1000, 4000, 23_000):
        context, again = await asyncio.gather(changed.context(max_bytes), changed.context(max_bytes))
        assert context == again
        seen, size = (
            [],
            sum(sent_size(block) + 4 for block in (*show_by_file(context.excerpts), context.index) if block),
        )
        for scope in changed.scopes:
            plain, text = show_scope(scope), show_scope(scope, context.enclosing.get(scope.id, ()))
            size += sent_size(text) - sent_size(plain)
            assert re.findall(r"(?m)^\d+ [+-] .*", text) == re.findall(r"(?m)^\d+ [+-] .*", plain)
            assert numbers_in(text) == sorted(numbers_in(text))
            for number, line in re.findall(r"(?m)^(\d+) [ +] (.*)", text):
                assert new[scope.path][int(number) - 1] == line
                seen.append((scope.path, int(number)))
        relied_on = {(e.path, n) for each in context.basis.values() for e in each for n in range(e.start, e.end + 1)}
        for excerpt in context.excerpts:
            assert list(excerpt.lines) == new[excerpt.path][excerpt.start - 1 : excerpt.end]
            seen += [(excerpt.path, number) for number in range(excerpt.start, excerpt.end + 1)]
        in_hunks = {(scope.path, number) for scope in changed.scopes for number in scope.shown("new")}
        assert set(seen) - in_hunks <= relied_on <= set(seen)
        assert size <= max_bytes
        assert len(seen) == len(set(seen))


@pytest.mark.parametrize("seed", range(20))
def test_blocks_found_on_demand_are_those_that_a_pass_over_the_lines_finds(seed):
    rng = random.Random(seed)
    lines = [" " * rng.choice([0, 0, 1, 2, 4]) + rng.choice([f"a{n}", f"b{n}", f"[c{n}]", "}", ""]) for n in range(60)]
    expected, stack = {}, []
    for number, line in enumerate(lines, 1):
        depth = -1 if line.startswith("[") else len(line) - len(line.lstrip())
        has_word = line.strip() not in ("}", "")
        stack = [each for each in stack if each[0] < depth or not has_word]
        expected[number] = [text for _, text in reversed(stack)]
        stack += [(depth, line.strip())] * has_word
    blocks = Blocks(lines)
    assert {number: blocks.openers_of(number) for number in rng.sample(range(1, 61), 60)} == expected
