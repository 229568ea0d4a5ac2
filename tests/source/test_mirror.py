import asyncio
import base64
import gzip
import os
import random
import sys

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from bot.core.config.limits import Limits
from bot.core.errors import SourceError, Unavailable
from bot.source.git import clones, remote
from bot.source.git.clones import MIRROR_LOCK, folder_size, prune_mirrors, remove_mirror
from bot.source.git.mirror import Mirror
from tests.source.helpers import by_path, random_text

pytestmark = pytest.mark.slow

TOKEN = random_text(40)
CREDENTIALS = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()


class Origin:
    """Serves one repository over git's HTTP protocol. `error_statuses` answer the next requests."""

    def __init__(self, repo, folder):
        self.repo = repo
        self.folder = folder
        self.error_statuses = []
        self.requested_paths = []
        self.bytes_sent = 0
        self.tokens_issued = 0
        # With `stall`, a fetch sets `stalled` and then hangs until `closing` is set.
        self.stall = False
        self.stalled = asyncio.Event()
        self.closing = asyncio.Event()
        self.base = repo.commit({"a": "1\n", "bulk": random.Random(0).randbytes(300_000)})
        self.head = repo.commit({"a": "2\n"})

    async def handle(self, request):
        self.requested_paths.append(request.path)
        if self.error_statuses:
            return web.Response(
                status=self.error_statuses.pop(0), headers={"Location": "/elsewhere/info/refs"}, text=TOKEN
            )
        if request.headers.get("Authorization") != f"Basic {CREDENTIALS}":
            return web.Response(status=401)
        body, is_listing = await request.read(), request.method == "GET"
        body = gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body
        if self.stall and b"want" in body:
            self.stalled.set()
            await self.closing.wait()
            return web.Response(status=503)
        options = ["--stateless-rpc", "--advertise-refs"] if is_listing else ["--stateless-rpc"]
        process = await asyncio.create_subprocess_exec(
            *("git", "upload-pack", *options, self.repo.path),
            env={"PATH": os.environ["PATH"], "GIT_PROTOCOL": request.headers["Git-Protocol"]},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
        )
        output, _ = await process.communicate(body)
        self.bytes_sent += len(output)
        kind = "advertisement" if is_listing else "result"
        return web.Response(body=output, content_type=f"application/x-git-upload-pack-{kind}")

    async def token(self):
        self.tokens_issued += 1
        return TOKEN

    def mirror(self, folder=None, max_fetch_bytes=10**8):
        return Mirror(folder or self.folder, self.url, self.token, max_fetch_bytes=max_fetch_bytes)

    def snapshot(self, head=None, **options):
        return self.mirror(**options).snapshot(base=self.base, head=head or self.head, rules=self.base, limits=Limits())

    async def read(self, head=None, **options):
        async with self.snapshot(head, **options) as snapshot:
            assert list(by_path(snapshot)) == ["a"]
            return await snapshot.new.data("a")


@pytest.fixture
async def origin(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "REFUSAL_WAITS", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    origin, app = Origin(repo, tmp_path / "mirrors/1/2"), web.Application()
    app.router.add_route("*", "/{path:.*}", origin.handle)
    async with TestServer(app) as server:
        origin.url = str(server.make_url("/owner/name.git"))
        yield origin
        origin.closing.set()


async def test_only_what_is_missing_is_fetched_and_no_token_is_stored(origin):
    assert await origin.read() == b"2\n"
    origin.bytes_sent = 0
    assert await origin.read() == b"2\n"
    assert (origin.bytes_sent, origin.tokens_issued) == (0, 1)
    assert await origin.read(origin.repo.commit({"a": "3\n"})) == b"3\n"
    assert 0 < origin.bytes_sent < 5000
    assert origin.tokens_issued == 2
    stored = b"".join(path.read_bytes() for path in origin.folder.rglob("*") if path.is_file())
    assert TOKEN.encode() not in stored and CREDENTIALS.encode() not in stored


async def test_history_is_not_fetched(origin):
    async with origin.mirror().tree(origin.repo.commit({"bulk": None}), Limits()) as tree:
        assert list(tree.entries) == ["a"]
    assert origin.bytes_sent < 5000


async def test_tips_are_exact(origin):
    origin.repo.git("branch", "x/refs/heads/absent", origin.base)
    origin.repo.git("branch", "é/1", origin.base)
    assert await origin.mirror().tips(["main", "absent", "é/1"]) == {"main": origin.head, "é/1": origin.base}


async def test_concurrent_tasks_share_one_fetch(origin):
    assert await asyncio.gather(*(origin.read() for _ in range(5))) == [b"2\n"] * 5
    assert origin.tokens_issued == 1


async def test_refs_and_packs_stay_bounded_while_a_reader_goes_on(origin, monkeypatch):
    monkeypatch.setattr(clones, "MAX_REFS", 3)
    monkeypatch.setattr(clones, "MAX_PACKS", 4)
    async with origin.snapshot() as first:
        for number in range(6):
            await origin.read(origin.repo.commit({"a": f"v{number}"}))
        assert len(await first.new.data("bulk")) == 300_000
    await origin.read()
    assert len(list(origin.folder.glob("*.git"))) == 1
    assert len(list(origin.folder.glob("*.git/refs/heads/*"))) <= 3


@pytest.mark.parametrize("status", [401, 403, 404])
async def test_a_fresh_token_is_tried_again_and_a_refused_one_is_not_shown(origin, status):
    origin.error_statuses = [status] * 2
    assert await origin.read() == b"2\n"
    origin.error_statuses = [status] * 9
    with pytest.raises(Unavailable, match="refused the token"):
        await origin.mirror().tips(["main"])


@pytest.mark.parametrize("status", [301, 429, 500, 503])
async def test_an_outage_or_redirect_is_unavailable_and_keeps_the_cache(origin, status):
    await origin.read()
    head, origin.error_statuses, origin.bytes_sent = origin.repo.commit({"a": "3\n"}), [status], 0
    with pytest.raises(Unavailable) as caught:
        await origin.read(head)
    assert TOKEN not in caught.value.message
    assert not any("elsewhere" in path for path in origin.requested_paths)
    assert await origin.read(head) == b"3\n"
    assert origin.bytes_sent < 5000


async def test_a_missing_commit_or_an_invalid_id_is_refused(origin):
    with pytest.raises(SourceError, match="no longer"):
        await origin.read("1" * 40)
    with pytest.raises(SourceError, match="full id"):
        await origin.read("--upload-pack=x")
    assert await origin.read() == b"2\n"


async def test_an_oversized_fetch_is_refused_each_time(origin):
    for _ in range(2):
        with pytest.raises(SourceError, match="more than 200,000 bytes"):
            await origin.read(max_fetch_bytes=200_000)


@pytest.mark.parametrize("then_fetch", [False, True])
@pytest.mark.parametrize(
    "pattern", ["objects/pack/*.pack", "objects/pack/*.idx", "HEAD", "config", "shallow", "refs/*/*"]
)
async def test_a_corrupt_mirror_is_rebuilt(origin, pattern, then_fetch):
    await origin.read()
    for path in origin.folder.glob(f"*.git/{pattern}"):
        path.unlink()
        path.write_bytes(b"[garbage")
    assert await origin.read(origin.repo.commit({"a": "2\n"}) if then_fetch else None) == b"2\n"


async def test_damage_found_during_a_review_is_repaired_for_the_next(origin):
    await origin.read()
    (pack,) = origin.folder.glob("*.git/objects/pack/*.pack")
    data = pack.read_bytes()
    pack.unlink()
    pack.write_bytes(data[:100_000] + bytes(100) + data[100_100:])
    with pytest.raises(Unavailable):
        async with origin.snapshot() as snapshot:
            await snapshot.new.data("bulk")
    async with origin.snapshot() as snapshot:
        assert len(await snapshot.new.data("bulk")) == 300_000


async def test_a_stale_git_lock_does_not_stop_a_fetch(origin):
    await origin.read()
    (next(origin.folder.glob("*.git")) / "shallow.lock").touch()
    assert await origin.read(origin.repo.commit({"a": "3\n"})) == b"3\n"


async def test_a_cancelled_fetch_leaves_a_working_mirror(origin):
    origin.stall = True
    reading = asyncio.create_task(origin.read())
    await origin.stalled.wait()
    reading.cancel()
    await asyncio.gather(reading, return_exceptions=True)
    origin.stall = False
    assert await origin.read() == b"2\n"


WORKER = """
import asyncio, pathlib, sys
from bot.core.config.limits import Limits
from bot.source.git.mirror import Mirror
async def main(folder, url, token, commit):
    mirror = Mirror(pathlib.Path(folder), url, lambda: asyncio.sleep(0, token), max_fetch_bytes=10**8)
    async with mirror.tree(commit, Limits()):
        pass
asyncio.run(main(*sys.argv[1:]))
"""


async def test_a_process_killed_in_mid_fetch_is_taken_over(origin, pytestconfig):
    origin.stall = True
    arguments = (origin.folder, origin.url, TOKEN, origin.head)
    worker = await asyncio.create_subprocess_exec(sys.executable, "-c", WORKER, *arguments, cwd=pytestconfig.rootpath)
    await origin.stalled.wait()
    origin.stall = False
    reading = asyncio.create_task(origin.read())
    await asyncio.sleep(0.2)
    assert not reading.done() and not remove_mirror(origin.folder)
    worker.kill()
    await worker.wait()
    assert await reading == b"2\n"


async def test_pruning_goes_by_age_then_size_and_spares_a_mirror_in_use(origin, tmp_path):
    root = tmp_path / "mirrors"
    idle, older, newer = (root / "1" / name for name in ("idle", "older", "newer"))
    for folder in (idle, older, newer):
        await origin.read(folder=folder)
    os.utime(idle / MIRROR_LOCK, (0, 0))
    assert prune_mirrors(root, max_idle_days=30, max_bytes=10**9) == [idle]
    assert prune_mirrors(root, max_idle_days=30, max_bytes=folder_size(newer)) == [older]
    async with origin.snapshot(folder=newer) as snapshot:
        assert prune_mirrors(root, max_idle_days=0, max_bytes=0) == []
        assert not remove_mirror(newer) and not remove_mirror(root / "1")
        assert await snapshot.new.data("a") == b"2\n"
    assert remove_mirror(root / "1") and remove_mirror(newer)
    assert not newer.exists()
