"""A real PostgreSQL on loopback, in a temporary folder. `python -m testkit.postgres COMMAND` runs one beside it."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
from sqlalchemy import make_url

from testkit.harness import free_port

VARIABLE = "DIFFPROOF_TEST_DATABASE_URL"


def _program(name):
    """Finds one of the server's programs, which Debian keeps off the PATH."""
    found = shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)
    if found is None:
        raise SystemExit(f"PostgreSQL's {name} was not found. Install the server, or set {VARIABLE}.")
    return found


@contextmanager
def running_postgres():
    """Starts a server, and yields its address. PostgreSQL refuses to run as root, so root runs it as `postgres`."""
    user, password, port = "postgres" if os.getuid() == 0 else None, secrets.token_hex(12), free_port()
    with TemporaryDirectory(prefix="diffproof-postgres-") as folder:

        def run(name, *arguments):
            command = [_program(name), "--pgdata=data", *arguments]
            subprocess.run(command, cwd=folder, user=user, stdout=subprocess.DEVNULL, check=True)

        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(password)
        run("initdb", "--username=diffproof", "--pwfile=password", "--auth=scram-sha-256", "--locale=C", "-EUTF8", "-N")
        options = f"-h 127.0.0.1 -p {port} -k '' -c max_connections=300 -c fsync=off"
        run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")
        try:
            yield f"postgresql://diffproof:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


def execute(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statement)


@contextmanager
def fresh_database(server_url):
    """Yields the address of an empty database, and drops it afterwards."""
    name = f"diffproof_test_{secrets.token_hex(6)}"
    execute(server_url, f"CREATE DATABASE {name}")
    try:
        yield make_url(server_url).set(database=name).render_as_string(hide_password=False)
    finally:
        execute(server_url, f"DROP DATABASE {name} WITH (FORCE)")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with running_postgres() as address:
        sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, VARIABLE: address}))
