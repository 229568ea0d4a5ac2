"""Runs the `git` program, with a deadline and in an environment that we choose."""

import asyncio
import os
import re
import shlex
import signal
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from bot.core.errors import SourceError, UsageError

DEADLINE_SECONDS = 300
CHUNK_BYTES = 256 * 1024
_STDERR_TAIL_BYTES = 4096
OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")

# These apply in every repository: git asks nothing, fetches nothing and starts no program of the repository's.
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
    """Git failed. The message has only its last error line; `stderr` is kept for telling causes apart."""

    def __init__(self, command: str, stderr: str) -> None:
        lines = [line for line in stderr.splitlines() if line.startswith(("fatal:", "error:"))] or ["no reason given"]
        super().__init__(f"git {command} failed: {lines[-1][:300]}", "Check the repository with `git fsck`.")
        self.stderr = stderr


class GitTimeout(SourceError):
    """Git passed its deadline, and was stopped."""


@dataclass(frozen=True, slots=True)
class Git:
    """Runs git commands in one folder, with fixed environment variables and settings.

    Settings are passed in the environment, so that none shows in a list of processes.
    """

    folder: Path
    variables: Mapping[str, str] = field(repr=False)
    settings: Mapping[str, str] = field(repr=False)
    # The values of `safe.directory`, which unlike other settings can be given many times.
    safe_directories: Sequence[str] = ()

    @classmethod
    def isolated(cls, git_dir: Path) -> "Git":
        """Returns a `Git` for a bare repository of our own, which ignores the user's and the system's config."""
        folder = git_dir.absolute()
        variables = (
            inherited_variables("PATH", "GIT_EXEC_PATH") | _NO_CONFIG | QUIET_VARIABLES | {"GIT_DIR": str(folder)}
        )
        return cls(folder, variables, QUIET_SETTINGS)

    @classmethod
    def as_user(cls, folder: Path) -> "Git":
        """Returns a `Git` for the user's repository, which reads the user's config.

        Ignore rules, line endings and trust depend on that config.
        """
        variables = inherited_variables(
            "PATH", "GIT_EXEC_PATH", "HOME", "XDG_CONFIG_HOME", "SUDO_UID", *_FINDS_USER_CONFIG
        )
        return cls(folder, variables | QUIET_VARIABLES, QUIET_SETTINGS, _safe_directories(os.environ))

    def with_settings(self, settings: Mapping[str, str] | None = None, **variables: str) -> "Git":
        """Returns a copy with more git settings and environment variables."""
        return replace(self, variables={**self.variables, **variables}, settings={**self.settings, **(settings or {})})

    async def start(self, *args: str, stderr: int = asyncio.subprocess.PIPE) -> asyncio.subprocess.Process:
        """Starts git with pipes. The caller must pass the process to `stop_process`."""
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
        """Runs git, and gives its output in chunks.

        Reading to the end raises GitError unless the exit code is in `ok`. Taking longer than `seconds` raises
        GitTimeout.
        """
        process = await self.start(*args)
        assert process.stdin and process.stdout and process.stderr
        output, stderr_tail = process.stdout, asyncio.create_task(_read_tail(process.stderr))

        async def chunks() -> AsyncIterator[bytes]:
            while chunk := await output.read(CHUNK_BYTES):
                yield chunk
            if await process.wait() not in ok:
                raise GitError(args[0], await stderr_tail)

        try:
            async with asyncio.timeout(seconds):
                process.stdin.write(stdin)
                process.stdin.close()
                yield chunks()
        except TimeoutError:
            raise GitTimeout(f"git {args[0]} did not finish in {seconds:g} seconds.") from None
        finally:
            await stop_process(process)
            stderr_tail.cancel()

    def stream_blob(self, blob: str) -> AbstractAsyncContextManager[AsyncIterator[bytes]]:
        """Streams a blob's content, with git set not to load a large blob into memory."""
        return self.with_settings({"core.bigFileThreshold": "1m"}).stream("cat-file", "blob", blob)

    async def run(
        self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,), seconds: float = DEADLINE_SECONDS
    ) -> bytes:
        """Runs git, and returns its output as bytes."""
        async with self.stream(*args, stdin=stdin, ok=ok, seconds=seconds) as chunks:
            return b"".join([chunk async for chunk in chunks])

    async def output(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> str:
        """Runs git, and returns its output as text, without the final line feed."""
        return os.fsdecode(await self.run(*args, stdin=stdin, ok=ok)).removesuffix("\n")

    async def resolve_commit(self, revision: str) -> str | None:
        """Returns the id of the commit that a revision names, or None if it names none."""
        if revision.startswith("-") or "\0" in revision:
            return None
        found = await self.output("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}", ok=(0, 1, 128))
        return found if OBJECT_ID.fullmatch(found) else None

    async def rev_parse_path(self, *arguments: str) -> Path:
        """Returns the absolute path that `git rev-parse` prints for these arguments."""
        return Path(await self.output("rev-parse", "--path-format=absolute", *arguments))


async def stop_process(process: asyncio.subprocess.Process) -> None:
    """Kills git and its child processes, and closes its pipes."""
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    assert process.stdin and process.stdout
    process.stdin.close()
    await process.stdout.read()
    await process.wait()


async def _read_tail(stream: asyncio.StreamReader) -> str:
    """Reads a stream to its end, and returns the last part as text."""
    kept = b""
    while chunk := await stream.read(CHUNK_BYTES):
        kept = (kept + chunk)[-_STDERR_TAIL_BYTES:]
    return kept.decode(errors="replace")


def inherited_variables(*names: str) -> dict[str, str]:
    """Returns those of these environment variables that are set in our own process."""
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
    folders = []
    for setting in given:
        key, _, value = setting.partition("=")
        if key.lower() == "safe.directory":
            folders.append(value)
    return folders


def split_fields(output: bytes) -> list[bytes]:
    """Splits the output of a command that was run with `-z`, which ends each field with a NUL."""
    return output.split(b"\0")[:-1]


def decode_path(raw: bytes) -> str:
    """Decodes a path from git, writing bytes that are not UTF-8 as escapes."""
    return raw.decode(errors="backslashreplace")


def create_bare(folder: Path, object_format: str = "sha1") -> None:
    """Creates an empty bare repository.

    Unlike with `git init --bare`, the result does not depend on the templates and defaults of the installed git.
    """
    for name in ("objects/pack", "refs"):
        (folder / name).mkdir(parents=True)
    (folder / "HEAD").write_text("ref: refs/heads/unborn\n")
    (folder / "config").write_text(
        f"[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\nobjectformat = {object_format}\n"
    )


def borrow_objects(objects: Path, source: Path) -> None:
    """Lets the object folder `objects` read the objects in `source`, through git's alternates."""
    # Writing every byte as an octal escape makes any path safe for this file.
    quoted = b"".join(b"\\%03o" % byte for byte in os.fsencode(source))
    (objects / "info").mkdir(parents=True, exist_ok=True)
    (objects / "info" / "alternates").write_bytes(b'"' + quoted + b'"\n')
