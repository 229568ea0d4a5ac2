"""PostgreSQL as teams run it: behind PgBouncer, under a narrow role, and with its default number of connections."""

import asyncio
import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest
from sqlalchemy import make_url

from testkit.harness import diffproof, free_port, running_world
from testkit.postgres import execute

pytestmark = pytest.mark.slow

MAX_CONNECTIONS = 16


@contextmanager
def pgbouncer(database_url):
    """Yields the database's address behind PgBouncer, which is in session mode with default settings."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        pytest.skip("needs PgBouncer")
    url, port = make_url(database_url), free_port()
    user = "postgres" if os.getuid() == 0 else None  # PgBouncer refuses to run as root.
    with TemporaryDirectory(prefix="diffproof-pgbouncer-") as folder:
        Path(folder, "users").write_text(f'"{url.username}" "{url.password}"\n')
        Path(folder, "ini").write_text(
            f"[databases]\n{url.database} = host={url.host} port={url.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n"
        )
        if user:
            shutil.chown(folder, user)
        with subprocess.Popen([program, "ini"], cwd=folder, user=user, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert any("process up" in line for line in process.stderr)
                yield url.set(port=port).render_as_string(hide_password=False)
            finally:
                process.kill()


@pytest.fixture
def narrow_role(postgres_url):
    """The name and the address of a role that may only connect."""
    name = f"narrow_{secrets.token_hex(6)}"
    execute(postgres_url, f"CREATE ROLE {name} LOGIN PASSWORD 'narrow'; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    yield name, make_url(postgres_url).set(username=name, password="narrow").render_as_string(hide_password=False)
    execute(postgres_url, f"DROP OWNED BY {name} CASCADE; DROP ROLE {name}")


async def review_one(world):
    pull = await world.repo({"a.py": "a = 1\n"}).open_pull({"a.py": "a = 2\n"})
    return (await pull.wait_for_check(timeout=180))["conclusion"]


async def test_a_review_works_through_pgbouncer(postgres_url, tmp_path):
    with pgbouncer(postgres_url) as url:
        async with running_world(tmp_path, database_url=url) as world:
            assert await review_one(world) == "success"


async def test_doctor_follows_a_role_from_no_rights_to_enough(postgres_url, narrow_role, tmp_path):
    name, url = narrow_role
    options = {"data_dir": tmp_path / "doctor", "cwd": tmp_path, "database_url": url}
    assert "Make the role the database's owner" in (await diffproof("doctor", **options)).out
    execute(postgres_url, f"GRANT CREATE ON SCHEMA public TO {name}")
    assert "may not create the schema `dbos`" in (await diffproof("doctor", **options)).out
    refused = await diffproof("serve", "--port", free_port(), **options)
    assert refused.code == 2
    assert "may not create the schema `dbos`" in refused.err
    execute(postgres_url, f"CREATE SCHEMA dbos AUTHORIZATION {name}")
    assert "ok    Database" in (await diffproof("doctor", **options)).out
    async with running_world(tmp_path, database_url=url) as world:
        assert await review_one(world) == "success"


async def test_a_busy_process_keeps_to_its_share_of_connections(postgres_url, tmp_path):
    others = "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()"
    async with (
        running_world(tmp_path, database_url=postgres_url, max_concurrent_runs=16) as world,
        await psycopg.AsyncConnection.connect(postgres_url, autocommit=True) as connection,
    ):
        reviews, counts = asyncio.gather(*(review_one(world) for _ in range(24))), []
        while not (await asyncio.wait([reviews], timeout=0.05))[0]:
            counts += await (await connection.execute(f"{others} AND backend_type = 'client backend'")).fetchone()
        assert set(reviews.result()) == {"success"}
    assert 0 < max(counts) <= MAX_CONNECTIONS
