"""Where the sandbox cannot work, the error has the cause and the remedy, and nothing runs."""

import os

import pytest

from bot.sandbox.interface import SandboxUnavailable
from bot.sandbox.sandbox import Sandbox
from testkit.sandbox import needs_sandbox

pytestmark = pytest.mark.slow


@needs_sandbox
async def test_the_check_passes_and_leaves_nothing(project):
    await project.sandbox.check()
    assert list(project.folder.iterdir()) == []


@pytest.mark.parametrize(
    ("printed", "remedy"),
    [
        ("bwrap: Unknown option --disable-userns", "0.8 or later"),
        ("bwrap: No permissions to create new namespace", "seccomp=unconfined"),
        ("bwrap: setting up uid map: Permission denied", "AppArmor"),
        ("sh: 2: mount: not found", "util-linux"),
        ("mount: /writable/tree: wrong fs type, bad option, bad superblock on overlay", "overlayfs"),
    ],
)
async def test_a_bubblewrap_that_fails_is_explained(project, tmp_path, monkeypatch, printed, remedy):
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\necho '{printed}' >&2\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr("sys.platform", "linux")
    with pytest.raises(SandboxUnavailable, match=printed) as raised:
        await project.sandbox.check()
    assert remedy in raised.value.remedy
    with pytest.raises(SandboxUnavailable, match=printed):
        async with project.environment(await project.commit(), f"touch {tmp_path}/canary"):
            pass
    assert not (tmp_path / "canary").exists()


@pytest.mark.parametrize(("platform", "remedy"), [("darwin", "on Linux"), ("linux", "apt-get install bubblewrap")])
async def test_without_bubblewrap_it_says_what_to_do(tmp_path, monkeypatch, platform, remedy):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("sys.platform", platform)
    with pytest.raises(SandboxUnavailable) as raised:
        await Sandbox(tmp_path / "environments", 0).check()
    assert remedy in raised.value.remedy
    assert list(tmp_path.iterdir()) == []


@needs_sandbox
async def test_a_folder_that_cannot_be_made_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SandboxUnavailable, match="Not a directory"):
        await Sandbox(tmp_path / "file/environments", 0).check()
