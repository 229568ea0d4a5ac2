"""Which lines count as uses of a path that is gone."""

import re

import pytest

from bot.core.diff.references import OldPaths

OLD = ["shop/tax.py", "web/util.ts", "pkg/store/db.go", "run.sh", "src/net/dial.rs"]
PRESENT = ["money/tax.py", "shop/cart.py", "lib/util.ts", "web/app.ts", "pkg/data/db.go", "bin/run.sh", "src/dial.rs"]


@pytest.mark.parametrize(
    ("path", "line", "old_path"),
    [
        ("main.py", "from shop.tax import rate", "shop/tax.py"),
        ("shop/cart.py", "from .tax import rate", "shop/tax.py"),
        ("shop/cart.py", "from . import tax", "shop/tax.py"),
        ("README.md", "See shop/tax.py.", "shop/tax.py"),
        ("web/app.ts", "import { a } from './util'", "web/util.ts"),
        ("web/deep/a.ts", "const a = require('../util')", "web/util.ts"),
        ("main.go", '\t"example.com/m/pkg/store"', "pkg/store/db.go"),
        ("ci/job.yml", "run: ./run.sh", "run.sh"),
        ("src/main.rs", "use crate::net::dial;", "src/net/dial.rs"),
        ("README.md", "from the store, use net.", None),
        ("README.md", "https://store.example.com/ or ~/.cache/net", None),
        ("main.py", "from money.tax import rate", None),
        ("shop/cart.py", "tax = store + 1", None),
        ("lib/a.ts", "import { a } from './util'", None),
        ("ci/job.yml", "run: bin/run.sh", None),
        ("main.py", "from workshop.tax import rate", None),
    ],
)
def test_a_line_refers_to_an_old_path_and_the_search_would_open_its_file(path, line, old_path):
    names = OldPaths(OLD, PRESENT)
    assert [each.old_path for each in names.references_in(path, [line])] == ([old_path] if old_path else [])
    words, folders = names.relative_needles()
    needles = names.needles() + (words if path.startswith(folders) else [])
    assert not old_path or any(re.search(rf"(?<!\w){re.escape(needle)}(?!\w)", line) for needle in needles)


def test_a_path_that_another_file_has_taken_is_not_gone():
    assert OldPaths(["a/b.py"], ["a/b.py", "c/b.py"]).references_in("x.py", ["import a.b", "a/b.py"]) == []
