"""Builds the command line that starts a sandbox, and explains why one did not start.

Bubblewrap runs twice. The outer one runs only `_PREPARE`, which mounts what bubblewrap 0.8 cannot: overlays, whose
changes go to one file system of a fixed size. It also moves our folders to where an unprivileged user can reach them.
The inner one is the sandbox.
"""

import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bot.sandbox import host
from bot.sandbox.folders import UNPRIVILEGED_ID, is_root
from bot.sandbox.interface import SandboxUnavailable
from bot.sandbox.limits import Allowance

# The sandbox prints this once it is complete. Anything before it is an error of bubblewrap's or of `mount`'s.
STARTED = b"\0"
# Where the outer bubblewrap has the folders `tree`, `home`, `tmp` and `shm` that the command writes in.
WRITABLE = "writable"
_MAX_FILES = 100_000
# Our pipe is opened to all, or `nobody` could not write to /dev/stderr when we are root.
_PREPARE = """set -e
mount -t proc proc /proc
chmod a+w /proc/self/fd/1
echo 1000 > /proc/self/oom_score_adj
{mounts}
nice -n 10 "$@" || exit
"""
_OVERLAYS = """mount -t tmpfs -o size={size},nr_inodes={files},mode=755 tmpfs /writable
cd /writable
mkdir tree home tmp shm tree.new home.new tree.work home.work
chown {owner}:{owner} tmp shm tree.new home.new
mount -t overlay -o userxattr,lowerdir=/tracked:/kept/tree,upperdir=tree.new,workdir=tree.work overlay tree
mount -t overlay -o userxattr,lowerdir=/kept/home,upperdir=home.new,workdir=home.work overlay home"""
# The script's file is written from inside, so that no link in its path can lead to the host. The command waits for
# the end of standard input, by when it is being watched.
_START = """printf '\\0'
{ mkdir -p -- "$(dirname -- "$1")" && rm -f -- "$1" && cat > "$1" && chmod +x -- "$1"; } || exit 126
PATH=$2
shift 2
exec "$@" < /dev/null
"""
_SEE = "See docs/security.md."
_INSTALL = "Install bubblewrap 0.8 or later, such as with `apt-get install bubblewrap`."


@dataclass(frozen=True, slots=True)
class Job:
    """A command, and the file that is written in the sandbox before it starts."""

    command: Sequence[str]
    path: str
    text: str
    allowance: Allowance
    # An environment's folder, with `tree` and `home`.
    environment: Path
    # The files that are laid over a scratch copy of the environment. None for set-up, which changes the environment
    # itself, and has the network.
    tracked: Path | None


def command_line(job: Job, scratch: Path, private: Sequence[Path], info_descriptor: int) -> list[str]:
    """Returns the command that runs a job. It writes the id of its first process, as JSON, to `info_descriptor`."""
    program = find_program()
    outer = [program, "--die-with-parent", "--unshare-pid", "--as-pid-1", "--info-fd", str(info_descriptor)]
    outer += [] if is_root() else ["--unshare-user", "--uid", "0", "--gid", "0"]
    outer += ["--cap-add", "ALL", *host.system_mounts(), "--dir", "/etc"]
    outer += [*host.etc_mounts(scratch, has_network=job.tracked is None), *host.hiding_mounts(private)]
    outer += ["--bind", "/proc", "/proc", "--dev", "/dev", "--dir", "/tmp", "--ro-bind", program, "/bwrap"]
    if job.tracked:
        outer += ["--ro-bind", str(job.environment), "/kept", "--ro-bind", str(job.tracked), "/tracked"]
        outer += ["--dir", f"/{WRITABLE}"]
        owner = UNPRIVILEGED_ID if is_root() else 0
        mounts = _OVERLAYS.format(size=job.allowance.disk_bytes, files=_MAX_FILES, owner=owner)
    else:
        outer += ["--bind", str(job.environment), f"/{WRITABLE}"]
        mounts = ""
    outer += ["--chdir", "/", "--", "/bin/sh", "-c", _PREPARE.format(mounts=mounts), "sh"]
    if is_root():
        outer += ["setpriv", f"--reuid={UNPRIVILEGED_ID}", f"--regid={UNPRIVILEGED_ID}", "--clear-groups"]
        outer += ["--inh-caps=-all"]
    return [*outer, *_inner(job, host.VARIABLES if job.tracked else host.setup_variables())]


def _inner(job: Job, variables: Mapping[str, str]) -> list[str]:
    inner = ["/bwrap", "--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL", "--new-session"]
    inner += [] if job.tracked else ["--share-net"]
    inner += ["--uid", str(host.USER_ID), "--gid", str(host.USER_ID), "--hostname", "sandbox", "--clearenv"]
    for name, value in {**variables, "PATH": host.SYSTEM_PATH}.items():
        inner += ["--setenv", name, value]
    inner += [*host.system_mounts(), "--ro-bind", "/etc", "/etc", "--proc", "/proc", "--dev", "/dev"]
    for name, place in {"tree": host.TREE, "home": host.HOME, "tmp": "/tmp", "shm": "/dev/shm"}.items():
        inner += ["--bind", f"/{WRITABLE}/{name}", place]
    inner += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", host.TREE, "--"]
    # The kernel's limits hold between two measurements. They are higher, so that we notice ours being passed.
    inner += ["prlimit", f"--nproc={2 * job.allowance.processes}", f"--fsize={2 * job.allowance.disk_bytes}"]
    return [*inner, "--core=0", "--", "/bin/sh", "-c", _START, "sh", job.path, host.PATH, *job.command]


def find_program() -> str:
    """Returns the path of bubblewrap, or raises SandboxUnavailable."""
    if sys.platform != "linux":
        raise SandboxUnavailable(
            "The sandbox needs Linux.", f"Run Diffproof on Linux, such as in a virtual machine or a container. {_SEE}"
        )
    if program := shutil.which("bwrap"):
        return program
    raise SandboxUnavailable("The sandbox needs bubblewrap, and `bwrap` was not found.", _INSTALL)


def why_not_started(output: str) -> SandboxUnavailable:
    """Turns what a sandbox printed in place of starting into an error with a remedy."""
    cause = " ".join(output.split())[:300].rstrip(".") or "it gave no reason"
    if "Unknown option" in cause:
        return SandboxUnavailable(f"This bubblewrap is too old for the sandbox ({cause}).", _INSTALL)
    if "not found" in cause:
        remedy = "Install util-linux and mount, for the programs `setpriv`, `prlimit` and `mount`."
    elif f"/{WRITABLE}/" in cause:
        remedy = "It needs Linux 5.14 or later with overlayfs, and the data folder on a local disk."
    else:
        remedy = (
            "Allow bubblewrap to create user namespaces. In Docker, run as a user other than root, with "
            "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt "
            "systempaths=unconfined`. On Ubuntu 24.04 or later, give bwrap an AppArmor profile, or run "
            "`sysctl kernel.apparmor_restrict_unprivileged_userns=0`."
        )
    return SandboxUnavailable(f"The sandbox cannot start here ({cause}).", f"{remedy} {_SEE}")
