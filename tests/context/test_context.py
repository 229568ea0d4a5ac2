import asyncio
import random

import pytest
from bot.context.focus import uses_on
from bot.context.resolving import Resolver

from bot.core.markup import show_by_file
from bot.core.value import sent_size
from tests.context.samples import SAMPLES, steps

every_language = pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)


def files_of(sample):
    return {sample.library: sample.library_text, sample.user: sample.user_text}


@every_language
async def test_a_changed_call_gets_the_definition_and_what_that_uses(change, sample):
    changed = await change(files_of(sample), {sample.user: sample.user_text.replace("11", "12")})
    shown = await changed.shown()
    assert "grams + TARE" in shown
    assert any("TARE" in line and "7" in line for line in shown.splitlines())


@every_language
async def test_a_changed_function_gets_its_caller(change, sample):
    changed = await change(files_of(sample), {sample.library: sample.library_text.replace("+ TARE", "- TARE")})
    callers = [each.excerpt for each in await changed.context() if each.excerpt.path == sample.user]
    caller = "Post.ship" if "class" in sample.user_text else "ship"
    assert [excerpt.why for excerpt in callers] == [f"calls weigh in {caller}"]
    assert await changed.symbols.names_in(changed.scopes[0]) == [sample.method]


async def test_a_removed_function_gets_the_callers_left_behind(change):
    before = {"a.py": "def retire():\n    pass\n", "b.py": "from a import retire\n\ndef late():\n    retire()\n"}
    changed = await change(before, {"a.py": None})
    assert "    retire()" in await changed.shown()
    assert await changed.symbols.names_in(changed.scopes[0]) == ["retire"]


async def test_a_call_through_its_type_is_sure_to_mean_a_removed_method_of_that_type(change):
    library = "class Vault:\n    def get(self):\n        return 1\n\n    def keep(self):\n        return 2\n"
    before = {"a/vault.py": library, "b/user.py": "def peek():\n    return Vault.get()\n"}
    changed = await change(before, {"a/vault.py": library.replace("def get(self):\n        return 1", "pass")})
    index = changed.symbols._index
    old, user = await index.file("a/vault.py", "old"), await index.file("b/user.py", "new")
    (call,) = (use for use in uses_on(user, 2) if use.mention.name == "get")
    assert Resolver([old, user], (), {}, lambda name: 0).fit(call, old, old.outline.named["get"][0]) == 1


async def test_a_deleted_line_gets_what_it_used(change):
    user = "from guard import check_owner\n\ndef drop(user):\n    check_owner(user)\n    wipe()\n"
    before = {"guard.py": "def check_owner(user):\n    assert user.owns\n", "drop.py": user}
    changed = await change(before, {"drop.py": user.replace("    check_owner(user)\n", "")})
    assert "assert user.owns" in await changed.shown()


async def test_a_definition_that_is_gone_comes_from_the_old_side(change):
    user = "from guard import check_owner\n\ndef drop(user):\n    check_owner(user)\n    wipe()\n"
    before = {"guard.py": "def check_owner(user):\n    assert user.owns\n", "drop.py": user}
    changed = await change(before, {"drop.py": "def drop(user):\n    wipe()\n", "guard.py": None})
    context = await changed.symbols.context_for([scope for scope in changed.scopes if scope.path == "drop.py"], 5000)
    assert [(each.excerpt.path, each.excerpt.side) for each in context] == [("guard.py", "old")]


async def test_a_call_gets_the_signature_of_a_variant_that_may_have_been_meant(change):
    library = "def open_vault():\n    return 1\n\n\n# For readers.\ndef open_vault_shared():\n    return 2\n"
    user = "from vault import open_vault\n\ndef peek():\n    return None\n"
    before = {"vault.py": f"{library}\n\ndef shut_vault():\n    return 3\n", "peek.py": user}
    shown = await (await change(before, {"peek.py": user.replace("None", "open_vault()")})).shown()
    assert "# For readers.\ndef open_vault_shared():" in shown
    assert "return 2" not in shown
    assert "shut_vault" not in shown


async def test_what_a_type_hands_out_is_taken_for_that_type(change):
    def defining(owner, answer):
        return f"impl {owner} {{\n    pub fn quiet(&self) -> bool {{\n        {answer}\n    }}\n}}\n"

    user = "fn speak() -> bool {\n    true\n}\n"
    before = {"a/site_rules.rs": defining("SiteRules", "self.night"), "b/dog.rs": defining("Dog", "self.asleep")}
    after = {"b/main.rs": user.replace("true", "SiteRules::get().quiet()")}
    changed = await change(before | {"b/main.rs": user}, after)
    definitions = [each.excerpt.why for each in await changed.context()]
    assert definitions == ["defines SiteRules.quiet"]


async def test_overrides_and_other_writers_of_a_field(change):
    base = "class Store:\n    def flush(self):\n        return self.dirty_pages\n"
    before = {
        "store.py": base,
        "disk.py": "from store import Store\n\nclass Disk(Store):\n    def flush(self):\n        return 'synced'\n",
        "reset.py": "def reset(store):\n    store.dirty_pages = None\n",
    }
    shown = await (await change(before, {"store.py": base.replace("pages", "pages[0]")})).shown()
    assert "return 'synced'" in shown
    assert "store.dirty_pages = None" in shown


async def test_a_long_function_gives_its_signature_a_window_and_earlier_assignments(change):
    text = f"def run(job):\n{steps(40, 'early')}    quota = None\n{steps(150)}    spend(quota)\n{steps(150, 'late')}"
    shown = await (await change({"a.py": text}, {"a.py": text.replace("(quota)", "(quota + 1)")})).shown()
    assert all(line in shown for line in ("def run(job):", "quota = None", "step140()", "late8()"))
    assert not any(line in shown for line in ("early10()", "step50()", "late100()"))


async def test_the_imported_namesake_is_chosen(change):
    user = "from far.second import load\n\ndef main():\n    load(1)\n"
    before = {f"far/{name}.py": f"def load(x):\n    return '{name}'\n" for name in ("first", "second", "third")}
    changed = await change(before | {"app.py": user}, {"app.py": user.replace("1", "2")})
    assert [each.excerpt.path for each in await changed.context()] == ["far/second.py"]


async def test_comments_prose_and_local_variables_ask_for_nothing(change):
    before = {"lib.py": "class Cart:\n    def total(self):\n        pass\n\ndef refund():\n    pass\n", "a.py": ""}
    after = {"a.py": "def f():\n    total = 'call refund() now'  # refund()\n    return total\n", "a.md": "refund()\n"}
    assert await (await change(before, after)).context() == []


async def test_an_excerpt_names_only_the_scopes_that_asked(change):
    before = {"lib.py": "def first_helper():\n    pass\n\n\ndef second_helper():\n    pass\n"}
    after = {f"{name}.py": f"from lib import {name}_helper\n\n{name}_helper()\n" for name in ("first", "second")}
    served = {each.excerpt.why: each.scopes for each in await (await change(before, after)).context()}
    assert served == {"defines first_helper": {"s1"}, "defines second_helper": {"s2"}}


async def test_with_a_small_budget_a_function_that_decides_beats_one_that_does_not(change):
    flat = "def flat_helper(x):\n" + steps(8)
    branching = "def other_helper(x):\n" + "    if x:\n        step()\n" * 4
    user = "from lib import flat_helper, other_helper\n\nflat_helper(other_helper(1))\n"
    changed = await change({"lib.py": f"{flat}\n\n{branching}"}, {"a.py": user})
    assert [each.excerpt.why for each in await changed.context(300)] == ["defines other_helper"]


async def test_with_a_small_budget_a_hunk_that_decides_is_served_first(change):
    library = f"def first_helper(x):\n{steps(8)}\n\ndef later_helper(x):\n{steps(8)}"
    after = {
        "a.py": "from lib import first_helper\n\nfirst_helper(1)\n",
        "b.py": "from lib import later_helper\n\nif later_helper(1):\n    pass\n",
    }
    context = await (await change({"lib.py": library}, after)).context(300)
    assert [each.excerpt.why for each in context] == ["defines later_helper"]


async def test_with_a_small_budget_a_function_that_takes_other_paths_is_served_before_a_new_one(change):
    library = f"def first_helper(x):\n{steps(8)}\n\ndef later_helper(x):\n{steps(8)}"
    user = "from lib import {0}_helper\n\ndef run():\n    if {0}_helper(1):\n        pass\n"
    before = {"lib.py": library, "b.py": "from lib import later_helper\n\ndef run():\n    pass\n"}
    context = await (await change(before, {"a.py": user.format("first"), "b.py": user.format("later")})).context(300)
    assert [each.excerpt.why for each in context] == ["defines later_helper"]


async def test_a_function_that_does_not_fit_gives_its_guards(change):
    before = {"lib.py": f"def list_all(x):\n    if x.offline:\n        return None\n{steps(50)}"}
    (found,) = await (await change(before, {"a.py": "from lib import list_all\n\nlist_all(1)\n"})).context(400)
    assert (found.excerpt.start, found.excerpt.end) == (1, 11)


async def test_a_thin_wrapper_leads_to_what_does_the_work(change):
    worker = "def do_send(x):\n" + "    if x:\n        step()\n" * 25 + "    return 'sent'\n"
    before = {"net.py": f"def send_json(x):\n    return do_send(x)\n\n\n{worker}"}
    changed = await change(before, {"a.py": "from net import send_json\n\nsend_json(1)\n"})
    assert "return 'sent'" in await changed.shown()


async def test_a_long_docstring_gives_way_to_the_body(change):
    manual = "    More words.\n" * 70
    before = {"lib.py": f'def helper_one():\n    """Summary.\n{manual}    """\n    return 7\n'}
    shown = await (await change(before, {"a.py": "from lib import helper_one\n\nhelper_one()\n"})).shown()
    assert shown == 'def helper_one():\n    """Summary.\n    return 7'


async def test_a_default_export_is_known_by_its_file_and_a_bundle_is_no_context(change):
    before = {"lib/tools.js": "export default {\n  trim: 1,\n};\n", "dist/all.js": "var tools = {\n  trim: 1,\n};\n"}
    changed = await change(before, {"lib/a.js": "import tools from './tools.js';\n\nrun(tools.pad);\n"})
    assert [(each.excerpt.path, each.excerpt.why) for each in await changed.context()] == [
        ("lib/tools.js", "defines tools")
    ]


async def test_a_test_gets_definitions_only_when_no_other_code_changed(change):
    before = {"lib.py": "def helper_one(x):\n    if x:\n        return 7\n"}
    after = {"a.py": "x = 1\n", "test_lib.py": "from lib import helper_one\n\nassert helper_one(1)\n"}
    changed = await change(before, after)
    assert await changed.context() == []
    alone = await changed.symbols.context_for([scope for scope in changed.scopes if scope.path != "a.py"], 5000)
    assert [each.excerpt.why for each in alone] == ["defines helper_one"]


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
    assert await changed.context() == []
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


async def test_a_setting_gets_the_lines_round_it(change):
    text = "".join(f"key{number}: 1\n" for number in range(60))
    context = await (await change({"ci.yml": text}, {"ci.yml": text.replace("key29: 1", "key29: 2")})).context()
    assert [(each.excerpt.start, each.excerpt.end) for each in context] == [(22, 26), (34, 38)]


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
    shown = await (await change(before, {"a.js": user})).shown()
    assert "function bigTable" in shown
    assert "function deepCall" in shown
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
            lines += [f"def work_{number}(x):", *(statement() for _ in range(rng.choice([2, 9, 90]))), "    return x"]
        files[f"m{module}.py"] = lines
    return files


@pytest.mark.parametrize("seed", range(4))
async def test_context_fits_repeats_nothing_and_is_deterministic(change, seed):
    rng = random.Random(seed)
    old = random_program(rng)
    new = {path: [line for line in lines if rng.random() > 0.02] for path, lines in old.items()}
    changed = await change(*({path: "\n".join(lines) + "\n" for path, lines in side.items()} for side in (old, new)))
    assert await changed.context()
    for max_bytes in (0, 150, 1000, 4000, 23_000):
        context, again = await asyncio.gather(changed.context(max_bytes), changed.context(max_bytes))
        assert context == again
        seen = [(s.path, side, line) for s in changed.scopes for side in ("old", "new") for line in s.shown(side)]
        for each in context:
            excerpt = each.excerpt
            source = (new if excerpt.side == "new" else old)[excerpt.path]
            assert list(excerpt.lines) == source[excerpt.start - 1 : excerpt.end]
            assert each.scopes
            seen += [(excerpt.path, excerpt.side, line) for line in range(excerpt.start, excerpt.end + 1)]
        assert sum(sent_size(block) + 4 for block in show_by_file(each.excerpt for each in context)) <= max_bytes
        assert len(seen) == len(set(seen))
