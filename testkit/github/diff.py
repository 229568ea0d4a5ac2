"""A file's diff as GitHub shows it, and which of its lines take a comment."""

import re
from dataclasses import dataclass
from functools import cached_property

HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
STATUSES = {"A": "added", "D": "removed", "M": "modified", "R": "renamed", "T": "changed"}
MAX_PATCH_LINES = 20_000
MAX_PATCH_BYTES = 500_000


@dataclass(frozen=True)
class Row:
    hunk: int
    position: int


@dataclass
class FileDiff:
    path: str
    old_path: str
    status: str
    blob: str
    patch: str

    @cached_property
    def too_large(self):
        return self.patch.count("\n") > MAX_PATCH_LINES or len(self.patch.encode()) > MAX_PATCH_BYTES

    @cached_property
    def additions(self):
        return self.patch.count("\n+")

    @cached_property
    def deletions(self):
        return self.patch.count("\n-")

    @cached_property
    def rows(self):
        """Where each (side, line) of the patch is."""
        rows, hunk, numbers = {}, 0, {}
        for position, text in enumerate(self.patch.split("\n")):
            if header := HUNK.match(text):
                hunk += 1
                numbers = {"LEFT": int(header[1]), "RIGHT": int(header[3])}
            for side in {"-": ["LEFT"], "+": ["RIGHT"], " ": ["LEFT", "RIGHT"]}.get(text[:1], []):
                rows[side, numbers[side]] = Row(hunk, position)
                numbers[side] += 1
        return rows

    def hunk_up_to(self, position):
        lines = self.patch.split("\n")[: position + 1]
        start = max(index for index, text in enumerate(lines) if text.startswith("@@"))
        return "\n".join(lines[start:])

    def follow(self, line):
        """Returns the new number of an old line, or None if it changed. Needs a diff without context."""
        shift = 0
        for start, removed, _, added in HUNK.findall(self.patch):
            start, removed, added = int(start), int(removed or 1), int(added or 1)
            if start <= line < start + removed:
                return None
            if start < line:
                shift += added - removed
        return line + shift

    def json(self):
        counts = {"additions": self.additions, "deletions": self.deletions, "changes": self.additions + self.deletions}
        shape = {"sha": self.blob, "filename": self.path, "status": self.status, **counts}
        if self.status == "renamed":
            shape["previous_filename"] = self.old_path
        if self.patch and not self.too_large:
            shape["patch"] = self.patch
        return shape


def parse_diff(names, patch):
    """Pairs the entries of `git diff --raw -z` with the sections of the patch."""
    fields = iter(names.decode(errors="replace").split("\0")[:-1])
    sections = iter(("\n" + patch.decode(errors="replace").removesuffix("\n")).split("\ndiff --git ")[1:])
    for entry in fields:
        *_, blob, status = entry.split()
        old_path = next(fields)
        path = next(fields) if status[0] == "R" else old_path
        # git shows a change of type as a deletion and an addition.
        parts = [next(sections) for _ in range(2 if status == "T" else 1)]
        hunks = "\n".join(part[first.start() :] for part in parts if (first := HUNK.search(part)))
        yield FileDiff(path, old_path, STATUSES[status[0]], blob, hunks)
