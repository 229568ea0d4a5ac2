"""Context that shows who else calls, reads or writes what a change touches."""

import pytest

from tests.context.samples import steps


async def reasons(changed, max_bytes=20_000):
    return [each.excerpt.why for each in await changed.context(max_bytes)]


JAVA = "class Box {\n  Box(int n) {\n    keep(1);\n  }\n}\n"
CONSTRUCTORS = [
    (
        "py",
        "class Box:\n    def __init__(self, n):\n        keep(1)\n",
        "from box import Box\ndef make():\n    Box(n)\n",
    ),
    ("rb", "class Box\n  def initialize(n)\n    keep(1)\n  end\nend\n", "def make\n  Box.new(n)\nend\n"),
    ("java", JAVA, "class A {\n  void make() {\n    new Box<>(n);\n  }\n}\n"),
    ("java", JAVA, "class A {\n  void make() {\n    map(Box::new);\n  }\n}\n"),
    ("cs", JAVA, "class A {\n  void make() {\n    var b = new Box { N = n };\n  }\n}\n"),
    ("cpp", "class Box {\n  int n;\n};\n\nBox::Box(int n) {\n  keep(1);\n}\n", "void make() {\n  put(Box(n));\n}\n"),
]


@pytest.mark.parametrize(("extension", "library", "user"), CONSTRUCTORS)
async def test_a_changed_constructor_gets_the_code_that_builds_its_type(change, extension, library, user):
    path = f"box.{extension}"
    changed = await change({path: library, f"a.{extension}": user}, {path: library.replace("(1)", "(2)")})
    assert any(why.endswith("make") for why in await reasons(changed))


async def test_a_changed_constructor_gets_a_subclass_that_calls_it_and_no_mere_mention(change):
    library = "class Base:\n    def __init__(self, n):\n        self.n = n\n"
    child = f"from lib import Base\n\nclass Child(Base):\n  def __init__(self):\n{steps(70)}    super().__init__(3)\n"
    before = {"lib.py": library, "a.py": child, "b.py": "from lib import Base\n\ndef show(x):\n    return x is Base\n"}
    shown = await (await change(before, {"lib.py": library.replace("n):", "n, m):")})).shown()
    assert "super().__init__(3)" in shown
    assert "x is Base" not in shown


async def test_the_callers_of_a_variant_are_no_context(change):
    user = "from lib import open_file\n\ndef peek():\n    if x:\n        pass\n"
    before = {
        "lib.py": "def open_file():\n    pass\n\n\ndef try_open_file():\n    pass\n",
        "a.py": user,
        "z.py": "from lib import try_open_file\n\ndef unrelated():\n    try_open_file()\n",
    }
    assert "unrelated" not in await (await change(before, {"a.py": user.replace("if x", "if open_file()")})).shown()


@pytest.mark.parametrize(("length", "is_followed"), [(0, True), (200, False)])
async def test_only_a_thin_caller_leads_on_to_its_own_callers(change, length, is_followed):
    library = "def push_frame(x):\n    return x\n"
    before = {
        "lib.py": library,
        "api.py": f"from lib import push_frame\n\ndef open_panel(x):\n{steps(length)}    return push_frame(x)\n",
        "boot.py": "from api import open_panel\n\ndef start_up():\n    open_panel(None)\n",
    }
    changed = await change(before, {"lib.py": library.replace("return x", "return x.top")})
    expected = ["calls push_frame in open_panel"]
    if is_followed:
        expected.append("calls open_panel in start_up")
    assert await reasons(changed) == expected


async def test_a_field_that_everyone_reads_gets_its_one_writer_and_when_that_runs(change):
    readers = "".join(f"    def read{number}(self):\n        return self.options\n\n" for number in range(100))
    text = (
        "class State:\n    def __init__(self):\n        self.options = None\n\n"
        f"    def report(self):\n        return 1\n\n{readers}"
        "    def apply_inline(self):\n        self.options = 'inline'\n\n"
        "    def parse(self):\n        self.apply_inline()\n"
    )
    changed = await change({"a.py": text}, {"a.py": text.replace("return 1", "return self.options")})
    shown = await reasons(changed, 600)
    assert {"sets options in State.apply_inline", "calls apply_inline in State.parse"} <= set(shown)


async def test_a_field_gets_the_literal_that_sets_it_before_a_namesake_key(change):
    user = "package web\n\ntype Context struct {\n\tengine *Engine\n}\n\nfunc (c *Context) Trust() {\n\tpause()\n}\n"
    before = {
        "context.go": user,
        "pool.go": "package web\n\nfunc allocate(e *Engine) *Context {\n\treturn &Context{engine: e}\n}\n",
        "car.go": "package web\n\nfunc a() *Context {\n\tuse(Car{engine: m})\n}\n",
    }
    changed = await change(before, {"context.go": user.replace("pause()", "c.engine.trusted = nil")})
    assert [why for why in await reasons(changed, 330) if why.startswith("sets")] == ["sets engine in allocate"]


async def test_a_written_field_with_a_plain_name_gets_its_readers_in_other_files(change):
    setter = '#include "conf.h"\n\nvoid set_option(struct Conf *conf, int n) {\n  conf->maxhops = n;\n}\n'
    before = {
        "conf.h": "struct Conf {\n  long maxhops;\n};\n",
        "set.c": setter,
        "a.c": "int maxhops;\n",
        "follow.c": '#include "conf.h"\n\nint follow(struct Conf *conf) {\n  return conf->maxhops != -1;\n}\n',
    }
    changed = await change(before, {"set.c": setter.replace("= n", "= n < 0 ? 0 : n")})
    assert await reasons(changed, 230) == ["uses maxhops in follow"]


async def test_calls_that_are_close_together_are_all_shown(change):
    library = "def include_symbol(x):\n    return x\n"
    calls = f"    include_symbol(1)\n{steps(7, 'mid')}    include_symbol(\n{steps(3, 'part')}        'second',\n    )\n"
    user = f"from lib import include_symbol\n\ndef link():\n{steps(32)}{calls}{steps(40)}"
    changed = await change({"lib.py": library, "a.py": user}, {"lib.py": library.replace("return x", "return -x")})
    (context,) = await changed.context(620)
    assert {"    include_symbol(1)", "        'second',"} <= set(context.excerpt.lines)


async def test_a_caller_that_imports_through_a_package_outranks_one_in_the_same_file(change):
    library = "def include_symbol(x):\n    return x\n" + "\n" * 6 + "def inner():\n    include_symbol(1)\n"
    before = {
        "link/shaking.py": library,
        "a.py": "from link import include_symbol\n\ndef outer():\n    include_symbol(1)\n",
    }
    changed = await change(before, {"link/shaking.py": library.replace("return x", "return -x")})
    assert await reasons(changed, 230) == ["calls include_symbol in outer"]


async def test_a_caller_in_a_very_large_file_is_found(change):
    library = "def has_custom_eq(x):\n    return x\n"
    filler = f"# {'word ' * 40}\n" * 4000
    before = {
        "lib.py": library,
        "big.py": f"from lib import has_custom_eq\n{filler}\ndef narrow():\n    has_custom_eq(1)\n",
    }
    changed = await change(before, {"lib.py": library.replace("return x", "return -x")})
    assert await reasons(changed, 15_000) == ["calls has_custom_eq in narrow"]


async def test_an_override_of_a_method_with_a_common_name_is_found(change):
    base = "class Writer:\n    def value(self, x):\n        return x\n"
    before = {f"app/other{number}.py": "def value(x):\n    pass\n" for number in range(80)} | {
        "app/writer.py": base,
        "far/tree.py": "from app import Writer\nclass Tree(Writer):\n    def value(self, x):\n        return 'node'\n",
    }
    assert "return 'node'" in await (await change(before, {"app/writer.py": base.replace("return x", "pass")})).shown()


@pytest.mark.parametrize("mutated", ["first", "other"])
async def test_with_a_small_budget_the_origin_of_what_is_written_into_comes_first(change, mutated):
    text = f"def run(job):\n{steps(20)}    first = job.a\n{steps(20)}    other = job.b\n{steps(80)}    pass\n"
    changed = await change({"a.py": text}, {"a.py": text.replace("pass", f"{mutated}[0] = len(first + other)")})
    assert [why for why in await reasons(changed, 320) if why.startswith("sets")] == [f"sets {mutated}"]
