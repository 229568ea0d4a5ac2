"""`needs_sandbox` marks a test that is skipped where bubblewrap is missing or blocked."""

import shutil
import subprocess

import pytest


def _bubblewrap_works():
    """Tries bubblewrap itself, so that a fault in our own sandbox fails the tests and does not skip them."""
    trial = ["bwrap", "--unshare-all", "--unshare-user", "--disable-userns", "--ro-bind", "/", "/", "--proc", "/proc"]
    return bool(shutil.which("bwrap")) and subprocess.run([*trial, "true"], capture_output=True).returncode == 0


needs_sandbox = pytest.mark.skipif(not _bubblewrap_works(), reason="there is no working bubblewrap 0.8 or later")
