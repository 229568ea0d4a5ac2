"""Builds git repositories for tests."""

import os
import subprocess
from pathlib import Path

_ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Test",
    "GIT_AUTHOR_EMAIL": "test@example.com",
    "GIT_COMMITTER_NAME": "Test",
    "GIT_COMMITTER_EMAIL": "test@example.com",
}


class GitRepo:
    """A repository with a work tree, on branch main. One that is at `path` already is kept."""

    def __init__(self, path):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        if not (self.path / ".git").exists():
            self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *args, input=None):
        """Runs git, and returns its output, stripped. A failure raises."""
        command = ["git", "-c", "gc.auto=0", "-c", "maintenance.auto=false", *map(str, args)]
        done = subprocess.run(command, cwd=self.path, env=_ENVIRONMENT, input=input, capture_output=True)
        if done.returncode:
            raise RuntimeError(f"git {args} failed: {(done.stderr or done.stdout).decode(errors='replace')}")
        return done.stdout.decode(errors="backslashreplace").strip()

    def write(self, files):
        """Writes text or bytes to each path exactly as given; None deletes it."""
        for name, content in files.items():
            target = self.path / name
            if content is None or target.is_symlink():
                target.unlink()
            if content is not None:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files=None, message="Change"):
        """Writes the files, commits all of the work tree, and returns the commit's id."""
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")
