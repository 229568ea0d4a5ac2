"""The changes to review: four ranges of pallets/click, or seeded ones of the same sizes."""

import random
import re
from dataclasses import dataclass, replace
from pathlib import Path

from testkit.github.git import Git

NOUNS = "order price token entry batch limit route frame state value index query cache group label width".split()  # noqa: SIM905
VERBS = "read parse merge check build split apply format resolve collect".split()  # noqa: SIM905
BODY_LINES = 12


@dataclass(frozen=True)
class Size:
    name: str
    files: int
    changed_lines: int
    repository_files: int = 200


SIZES = (Size("small", 2, 28), Size("medium", 4, 489), Size("large", 62, 5156), Size("huge", 170, 29_000))
CLICK = {
    "small": ("fe3ad76e5807e7a401ed7520f051071c6ae1fa6e", "16fc00e2f4a2717a521084f193709a6058afc693"),
    "medium": ("ba745ac64037b7d4cdd0abce10446c0a2861935f", "d959898db264aaf07e70ad4eafa254286f9a5185"),
    "large": ("b2e30a175449cfda909ee4fbf4a29a6a071cad53", "8b19813f2bfca99f1018a587a8cf54fc959f2e5d"),
    "huge": ("913ddf258dc973b79450f32169678f78770e1114", "00fadb8904387158ce6e9aa1573be770446895c1"),
}


@dataclass(frozen=True)
class Change:
    name: str
    clone: Path
    base: str
    head: str


def click_change(name: str, clone: Path) -> Change:
    return Change(name, clone, *CLICK[name])


def scale(size: Size, factor: int) -> Size:
    counts = {name: getattr(size, name) * factor for name in ("files", "changed_lines", "repository_files")}
    return replace(size, name=f"{size.name} x{factor}", **counts)


def seeded_change(size: Size, folder: Path) -> Change:
    """Returns a change to Python modules that call each other, with exactly the size's files and changed lines."""
    rng, git = random.Random(size.name), Git(folder / f"{size.name}.git")
    before, after = {}, {}
    for number in range(size.files):
        quota, remainder = divmod(size.changed_lines, size.files)
        if number < remainder:
            quota += 1
        before[_path(number)], after[_path(number)] = _module_versions(rng, number, quota, size.repository_files)
    for number in range(size.files, size.repository_files):
        before[_path(number)], _ = _module_versions(rng, number, 0, size.repository_files)
    base = git.commit(None, before, "Start")
    return Change(size.name, git.path, base, git.commit(base, after, "Rework the modules"))


def _path(number: int) -> str:
    return f"shop/part_{number // 20}/module_{number}.py"


def _module_versions(rng: random.Random, number: int, quota: int, modules: int) -> tuple[str, str]:
    """Returns a module before and after. Every other function has lines replaced, until the quota is spent."""
    callees = rng.sample(range(modules), 3)
    imports = [f"from {_path(each)[:-3].replace('/', '.')} import handle_{each}" for each in callees]
    old, new = list(imports), list(imports)

    def statements(count: int) -> list[str]:
        return [
            f"    {rng.choice(NOUNS)} = handle_{rng.choice(callees)}({rng.choice(NOUNS)}, {rng.getrandbits(24)})"
            for _ in range(count)
        ]

    functions = 0
    while quota or functions < 2:
        name = f"{rng.choice(VERBS)}_{rng.choice(NOUNS)}_{number}_{functions}" if functions else f"handle_{number}"
        head, body = ["", "", f"def {name}(order, limit):"], statements(BODY_LINES)
        changed = 0 if functions % 2 else min(quota, rng.randint(10, 30))
        old += [*head, *body, "    return order"]
        new += [*head, body[0], *statements(changed - changed // 3), *body[1 + changed // 3 :], "    return order"]
        quota, functions = quota - changed, functions + 1
    return "\n".join(old) + "\n", "\n".join(new) + "\n"


def added_lines(git: Git, base: str, head: str) -> set[tuple[str, int]]:
    """Returns the added lines by git's own diff, so that the count does not depend on the product's."""
    patch = git.run("-c", "core.quotePath=false", "diff", "-M", "-U0", f"{base}...{head}").decode(errors="replace")
    added: set[tuple[str, int]] = set()
    for section in re.split(r"^diff --git ", patch, flags=re.MULTILINE):
        if path := re.search(r"^\+\+\+ b/(.*?)\t?$", section, re.MULTILINE):
            for start, count in re.findall(r"^@@ \S+ \+(\d+)(?:,(\d+))? @@", section, re.MULTILINE):
                added |= {(path[1], line) for line in range(int(start), int(start) + int(count or 1))}
    return added
