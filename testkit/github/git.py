"""The bare repository behind a fake repository. Every method blocks, so request handlers call them in a thread."""

import itertools
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .diff import parse_diff

ENVIRONMENT = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}


@dataclass(frozen=True)
class Executable:
    content: str | bytes


@dataclass(frozen=True)
class Symlink:
    target: str


@dataclass(frozen=True)
class Submodule:
    sha: str


def _data(content):
    raw = content.encode() if isinstance(content, str) else content
    return b"data %d\n%s\n" % (len(raw), raw)


def _file_command(path, content):
    quoted = b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
    match content:
        case None:
            return b"D %s\n" % quoted
        case Submodule(sha):
            return b"M 160000 %s %s\n" % (sha.encode(), quoted)
        case Symlink(target):
            return b"M 120000 inline %s\n%s" % (quoted, _data(target))
        case Executable(script):
            return b"M 100755 inline %s\n%s" % (quoted, _data(script))
    return b"M 100644 inline %s\n%s" % (quoted, _data(content))


class Git:
    def __init__(self, path):
        self.path = path
        self.gone = set()
        self._clock = itertools.count(1_700_000_000)  # the same steps give the same commit ids
        self._answers = {}
        self._diffs = {}
        path.mkdir(parents=True)
        self.run("init", "--quiet", "--bare", "--template=", "--initial-branch=main")

    def run(self, *arguments, stdin=b"", env=None, allow=(0,)):
        done = subprocess.run(
            ["git", f"--git-dir={self.path}", *arguments],
            input=stdin,
            capture_output=True,
            env=ENVIRONMENT | (env or {}),
            check=False,
        )
        if done.returncode not in allow:
            raise RuntimeError(f"git {' '.join(arguments)}: {(done.stderr or done.stdout).decode(errors='replace')}")
        return done.stdout

    def text(self, *arguments, **options):
        return self.run(*arguments, **options).decode(errors="replace").strip()

    def _cached_text(self, *arguments, **options):
        if arguments not in self._answers:
            self._answers[arguments] = self.text(*arguments, **options)
        return self._answers[arguments]

    def borrow(self, clone):
        """Makes a clone's objects available here, without copying them."""
        source = Path(clone).resolve()
        if (source / ".git").is_dir():
            source /= ".git"
        (self.path / "objects/info/alternates").write_text(f"{source / 'objects'}\n")
        if (source / "shallow").exists():
            shutil.copyfile(source / "shallow", self.path / "shallow")

    def commit(self, parent, files, message):
        time = next(self._clock)
        ref = b"refs/scratch/%d" % time
        stream = [
            b"commit %s\nmark :1\ncommitter Developer <dev@example.com> %d +0000\n" % (ref, time),
            _data(message),
            b"from %s\n" % parent.encode() if parent else b"",
            *(_file_command(path, content) for path, content in files.items()),
            b"\nget-mark :1\nreset %s\nfrom %s\n\n" % (ref, b"0" * 40),
        ]
        return self.text("fast-import", "--quiet", stdin=b"".join(stream))

    def combine(self, ours, theirs, parents, message):
        """Commits the merged trees of two commits."""
        tree = self.text("merge-tree", "--write-tree", ours, theirs)
        identity = {"NAME": "Developer", "EMAIL": "dev@example.com", "DATE": f"{next(self._clock)} +0000"}
        env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in identity.items()}
        return self.text("commit-tree", tree, *(f"-p{parent}" for parent in parents), stdin=message.encode(), env=env)

    def rebase(self, head, onto):
        tip = onto
        for commit in self.log(onto, head):
            tip = self.combine(onto, commit["sha"], [tip], commit["commit"]["message"])
        return tip

    def set_ref(self, ref, sha):
        self.run("update-ref", ref, sha)

    def resolve(self, name):
        """Returns the commit that a name or id stands for, or None."""
        sha = self.text("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}", allow=(0, 1, 128))
        return sha if sha and sha not in self.gone else None

    def merge_base(self, one, other):
        return self._cached_text("merge-base", one, other, allow=(0, 1)) or None

    def log(self, base, head):
        """Returns the commits that only `head` has, oldest first, in GitHub's shape."""
        return self._commits("--reverse", f"{base}..{head}")

    def show(self, sha):
        return self._commits("-1", sha)[0]

    def _commits(self, *selection):
        records = self._cached_text("log", "-z", "--format=%H%n%T%n%P%n%an%n%ae%n%aI%n%B", *selection).split("\0")
        commits = []
        for record in filter(None, records):
            sha, tree, parents, name, email, date, message = record.split("\n", 6)
            person = {"name": name, "email": email, "date": date}
            details = {"message": message.strip(), "tree": {"sha": tree}, "author": person, "committer": person}
            links = [{"sha": parent} for parent in parents.split()]
            commits.append({"sha": sha, "commit": details, "parents": links, "author": None, "committer": None})
        return commits

    def diff(self, old, new, context=3):
        """Returns each changed file by its new path. GitHub joins hunks that git leaves one line apart."""
        key = (old, new, context)
        if key not in self._diffs:
            names = self.run("diff", "-M", "--raw", "-z", "--no-abbrev", old, new)
            patch = self.run("diff", "-M", f"-U{context}", f"--inter-hunk-context={min(context, 1)}", old, new)
            self._diffs[key] = {file.path: file for file in parse_diff(names, patch)}
        return self._diffs[key]

    def change(self, base, head):
        """Returns the diff that a pull request shows, which is empty when the two share no history."""
        merge_base = self.merge_base(base, head)
        return self.diff(merge_base, head) if merge_base else {}
