"""Runs the `git` program, with a deadline and in an environment that we choose."""

import asyncio
import os
import re
import shlex
import signal
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from bot.core.errors import SourceError, UsageError

DEADLINE_SECONDS = 300
CHUNK_BYTES = 256 * 1024
OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")

# These hold in every repository: git asks nothing, fetches nothing and starts no program of the repository's.
QUIET_VARIABLES = {
    "LC_ALL": "C",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",
}
QUIET_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.useReplaceRefs": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
}
_NO_CONFIG = {
    "HOME": os.devnull,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
}
_FINDS_USER_CONFIG = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_CEILING_DIRECTORIES")


class GitError(SourceError):
    """Git failed. `stderr` is for telling causes apart; the message holds only its last line."""

    def __init__(self, command: str, stderr: str) -> None:
        lines = [line for line in stderr.splitlines() if line.startswith(("fatal:", "error:"))] or ["no reason given"]
        super().__init__(f"git {command} failed: {lines[-1][:300]}", "Check the repository with `git fsck`.")
        self.stderr = stderr


class GitTimeout(SourceError):
    """Git passed its deadline, and was stopped."""


@dataclass(frozen=True, slots=True)
class Git:
    """Settings travel in the environment, so that none shows in a list of processes."""

    folder: Path
    variables: Mapping[str, str] = field(repr=False)
    settings: Mapping[str, str] = field(repr=False)
    # The values of `safe.directory`, which unlike other settings can be given many times.
    safe_directories: Sequence[str] = ()

    @classmethod
    def isolated(cls, git_dir: Path) -> "Git":
        """For a bare repository of our own: it sees no config of the user's or the system's."""
        folder = git_dir.absolute()
        variables = inherited("PATH", "GIT_EXEC_PATH") | _NO_CONFIG | QUIET_VARIABLES | {"GIT_DIR": str(folder)}
        return cls(folder, variables, QUIET_SETTINGS)

    @classmethod
    def as_user(cls, folder: Path) -> "Git":
        """For the user's repository, whose ignore rules, line endings and trust depend on the user's config."""
        variables = inherited("PATH", "GIT_EXEC_PATH", "HOME", "XDG_CONFIG_HOME", "SUDO_UID", *_FINDS_USER_CONFIG)
        return cls(folder, variables | QUIET_VARIABLES, QUIET_SETTINGS, _safe_directories(os.environ))

    def using(self, settings: Mapping[str, str] | None = None, **variables: str) -> "Git":
        return replace(self, variables={**self.variables, **variables}, settings={**self.settings, **(settings or {})})

    async def start(self, *args: str, stderr: int = asyncio.subprocess.PIPE) -> asyncio.subprocess.Process:
        """The caller must `stop` it."""
        settings = [*self.settings.items(), *(("safe.directory", folder) for folder in self.safe_directories)]
        environment = {**self.variables, "GIT_CONFIG_COUNT": str(len(settings))}
        for number, (key, value) in enumerate(settings):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        try:
            return await asyncio.create_subprocess_exec(
                "git",
                *args,
                cwd=self.folder,
                env=environment,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=stderr,
                limit=CHUNK_BYTES,
                start_new_session=True,
            )
        except FileNotFoundError as error:
            if error.filename != "git":
                raise
            raise UsageError("The git program was not found.", "Install git 2.39 or later.") from None

    @asynccontextmanager
    async def stream(
        self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,), seconds: float = DEADLINE_SECONDS
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """Git's output in chunks. Read to its end, it raises GitError unless the exit code is `ok`."""
        process = await self.start(*args)
        assert process.stdin and process.stdout and process.stderr
        output, complaints = process.stdout, asyncio.create_task(_tail(process.stderr))

        async def chunks() -> AsyncIterator[bytes]:
            while chunk := await output.read(CHUNK_BYTES):
                yield chunk
            if await process.wait() not in ok:
                raise GitError(args[0], await complaints)

        try:
            async with asyncio.timeout(seconds):
                process.stdin.write(stdin)
                process.stdin.close()
                yield chunks()
        except TimeoutError:
            raise GitTimeout(f"git {args[0]} did not finish in {seconds:g} seconds.") from None
        finally:
            await stop(process)
            complaints.cancel()

    async def run(
        self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,), seconds: float = DEADLINE_SECONDS
    ) -> bytes:
        async with self.stream(*args, stdin=stdin, ok=ok, seconds=seconds) as chunks:
            return b"".join([chunk async for chunk in chunks])

    async def line(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> str:
        return os.fsdecode(await self.run(*args, stdin=stdin, ok=ok)).removesuffix("\n")

    async def commit(self, revision: str) -> str | None:
        """The id of the commit that a revision names."""
        if revision.startswith("-") or "\0" in revision:
            return None
        found = await self.line("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}", ok=(0, 1, 128))
        return found if OBJECT_ID.fullmatch(found) else None

    async def path(self, *question: str) -> Path:
        return Path(await self.line("rev-parse", "--path-format=absolute", *question))


async def stop(process: asyncio.subprocess.Process) -> None:
    """Ends git with its helpers, and closes its pipes."""
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    assert process.stdin and process.stdout
    process.stdin.close()
    await process.stdout.read()
    await process.wait()


async def _tail(stream: asyncio.StreamReader) -> str:
    kept = b""
    while chunk := await stream.read(CHUNK_BYTES):
        kept = (kept + chunk)[-4096:]
    return kept.decode(errors="replace")


def inherited(*names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def _safe_directories(environment: Mapping[str, str]) -> list[str]:
    """Returns the folders that git's variables mark as safe, as a CI job in a container does for its checkout."""
    try:
        given = [
            f"{environment[f'GIT_CONFIG_KEY_{number}']}={environment[f'GIT_CONFIG_VALUE_{number}']}"
            for number in range(int(environment.get("GIT_CONFIG_COUNT") or 0))
        ]
        # This is how `git -c` hands settings to the programs that it starts.
        given += shlex.split(environment.get("GIT_CONFIG_PARAMETERS", ""))
    except (KeyError, ValueError):
        raise UsageError(
            "Git's settings in GIT_CONFIG_COUNT or GIT_CONFIG_PARAMETERS cannot be read.",
            "Give GIT_CONFIG_KEY_n and GIT_CONFIG_VALUE_n for each n from 0 to below GIT_CONFIG_COUNT.",
        ) from None
    return [value for key, _, value in (each.partition("=") for each in given) if key.lower() == "safe.directory"]


def decode_path(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")


def create_bare(folder: Path, object_format: str = "sha1") -> None:
    """What `git init --bare` makes, whatever the templates and defaults of this git."""
    for name in ("objects/pack", "refs"):
        (folder / name).mkdir(parents=True)
    (folder / "HEAD").write_text("ref: refs/heads/unborn\n")
    (folder / "config").write_text(
        f"[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\nobjectformat = {object_format}\n"
    )


def borrow_objects(objects: Path, lender: Path) -> None:
    """Lets one object folder read another."""
    quoted = b"".join(b"\\%03o" % byte for byte in os.fsencode(lender))
    (objects / "info").mkdir(parents=True, exist_ok=True)
    (objects / "info" / "alternates").write_bytes(b'"' + quoted + b'"\n')
