"""What a script and a set-up command can see and reach, tried with a canary file and a server of the test's own."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from bot.sandbox import host
from bot.sandbox.sandbox import Sandbox
from testkit.harness import ROOT
from testkit.sandbox import needs_sandbox
from tests.sandbox.helpers import python, shell

pytestmark = [pytest.mark.slow, needs_sandbox]
CANARY = "the canary's text"
CERTIFICATE = "-----BEGIN CERTIFICATE-----\nQ29tcGFueQ==\n-----END CERTIFICATE-----\n"


def connect_to(port):
    return f"python3 -c \"import socket; socket.create_connection(('127.0.0.1', {port}), 5); print('reached')\""


async def seen_by_both(project, command):
    """Returns what a command prints during set-up and as a script."""
    result = await project.run(shell(f"cat seen; {command}"), setup=f"({command}) > seen 2>&1 || true")
    return result.output


async def test_a_canary_in_the_data_folder_the_home_or_the_clone_is_out_of_sight(project, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    canaries = [project.data / "canary", tmp_path / "canary", project.repo.path / ".git/canary"]
    for canary in canaries:
        canary.write_text(CANARY)
    output = await seen_by_both(project, f"cat {' '.join(map(str, canaries))} ~/canary")
    assert CANARY not in output
    assert output.count("No such file") == 8


async def test_private_files_are_hidden_even_among_the_systems_programs(project, monkeypatch):
    with TemporaryDirectory(dir="/var/tmp") as name:
        system = Path(name)
        system.chmod(0o755)
        monkeypatch.setattr(host, "_SYSTEM_FOLDERS", (*host._SYSTEM_FOLDERS, name))
        mounts = ["--dir", "/var/tmp", *host.system_mounts()]
        monkeypatch.setattr(host, "system_mounts", lambda: mounts)
        for path in ("data/canary", "home/canary", "home/app/.env", "app/.env", "app.pem", "google.json"):
            (system / path).parent.mkdir(exist_ok=True)
            (system / path).write_text(CANARY)
        (system / "public").write_text("a program\n")
        monkeypatch.setenv("HOME", str(system / "home"))
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(system / "google.json"))
        monkeypatch.chdir(system / "app")
        project.sandbox = Sandbox(system / "data/environments", 10**9, system / "app.pem")
        output = await seen_by_both(project, f"grep -rh . {system}; touch {system}/data/new")
    assert CANARY not in output
    assert output.count("a program") == output.count("Read-only") == 2


async def test_none_of_our_variables_is_in_any_process(project, monkeypatch):
    monkeypatch.setenv("DIFFPROOF_MODEL_KEY", CANARY)
    output = await seen_by_both(project, "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline")
    assert output.count("HOME=/home/sandbox") >= 2
    assert CANARY not in output
    assert "DIFFPROOF_" not in output


async def test_only_set_up_has_the_network(project, port):
    result = await project.run(shell(f"cat seen; {connect_to(port)}"), setup=f"{connect_to(port)} > seen")
    assert result.output.startswith("reached\nTraceback")
    assert "ConnectionRefusedError" in result.output


async def test_a_script_has_a_loopback_of_its_own(project, port):
    text = f"""import socket
server = socket.create_server(("localhost", {port}))
socket.create_connection(("localhost", {port})).send(b"hello")
print(server.accept()[0].recv(5).decode(), [name for _, name in socket.if_nameindex()][0])"""
    assert (await project.run(python(text))).output == "hello lo\n"


async def test_a_script_has_no_privileges_and_writes_nowhere_else(project):
    text = """id -un; nice; grep -E 'CapEff|NoNewPrivs' /proc/self/status
for folder in / /usr /etc /dev /home /work ~ /tmp /dev/shm; do test -w $folder && echo $folder; done"""
    user, priority, *rest = (await project.run(shell(text))).output.split()
    assert (user, int(priority)) == ("sandbox", min(os.nice(0) + 10, 19))
    assert rest == ["CapEff:", "0" * 16, "NoNewPrivs:", "1", "/work", "/home/sandbox", "/tmp", "/dev/shm"]


async def test_no_user_namespace_can_be_created(project):
    assert (await seen_by_both(project, "unshare --user true")).count("unshare failed") == 2


async def test_set_up_is_never_root_on_the_host(project):
    async with project.environment(await project.commit(), "touch made") as environment:
        assert (environment.installed / "made").stat().st_uid == (os.geteuid() or 65534)


async def test_a_script_changes_neither_the_environment_nor_the_next_scripts_files(project):
    tree = await project.commit({"a.txt": "tracked\n", "b.txt": "tracked\n"})
    show = shell("cat a.txt b.txt deps/lib deps/other ~/tool; ls -A . /tmp deps")
    change = "echo x | tee a.txt deps/lib deps/new ~/tool /tmp/new new && rm b.txt deps/other && chmod 0 deps"
    async with project.environment(tree, "mkdir deps; echo kept | tee deps/lib deps/other ~/tool") as environment:
        before = await environment.run(show, tree, 30)
        assert (await environment.run(shell(change), tree, 30)).exit_code == 0
        after = await environment.run(show, tree, 30)
        assert (environment.installed / "deps/lib").read_text() == "kept\n"
    assert before.output.startswith("tracked\ntracked\nkept\nkept\nkept\n")
    assert after.output == before.output


@pytest.mark.parametrize(("proxy", "shown"), [("proxy.example:3128", True), ("me:pass@proxy.example:3128", False)])
async def test_set_up_gets_the_proxy_only_if_that_has_no_credentials(project, monkeypatch, proxy, shown):
    for name in ("https_proxy", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTPS_PROXY", proxy)
    output = await seen_by_both(project, "printenv HTTPS_PROXY https_proxy")
    assert output == ("http://proxy.example:3128\n" * 2 if shown else "")


async def test_set_up_trusts_the_operators_authority_but_does_not_get_its_key(project, tmp_path, monkeypatch):
    (tmp_path / "company.pem").write_text(f"{CERTIFICATE}{CANARY}\n")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "company.pem"))
    files = "$SSL_CERT_FILE $PIP_CERT $REQUESTS_CA_BUNDLE $NODE_EXTRA_CA_CERTS"
    result = await project.run(shell("cat seen"), setup=f"grep -h -e Q29tcGFueQ== -e canary {files} > seen")
    assert result.output == "Q29tcGFueQ==\n" * 4


# The interpreter may lie where another user cannot read it, so a first pass as root loads every module.
AS_ANOTHER_USER = """
import asyncio, os, sys
from pathlib import Path
from bot.sandbox.sandbox import Sandbox
from tests.sandbox.helpers import Project, python, shell

async def main(folder):
    async with Project.open(folder) as project:
        await project.sandbox.check()
        setup = "mkdir -p deps/locked; echo kept > deps/locked/lib; chmod 0 deps/locked"
        result = await project.run(shell("echo new >> a.txt; cat a.txt deps/locked/lib"), setup)
        await project.sandbox.remove("acme/shop")
        # Root has used the user's data folder, as under `sudo`.
        project.sandbox = Sandbox(folder.parent / "shared", 10**9)
        shared = await project.run(shell("cat made"), "echo shared > made")
        if os.geteuid():
            await project.sandbox.prune(0)
            await project.sandbox.remove("acme/shop")
        return (result.output + shared.output).split(), project.kept()

folder = Path(sys.argv[1])
asyncio.run(main(folder / "root"))
os.chdir(folder)
os.setgroups([])
os.setgid(54321)
os.setuid(54321)
print(*asyncio.run(main(folder / "user")))
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
@pytest.mark.parametrize("umask", [0o022, 0o077])
def test_it_works_for_an_ordinary_user_too(umask):
    with TemporaryDirectory() as name:
        Path(name, "shared").mkdir()
        for folder in (name, f"{name}/shared"):
            os.chown(folder, 54321, 54321)
        command = [sys.executable, "-c", AS_ANOTHER_USER, name]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, umask=umask)
    assert done.stdout == "['a', 'new', 'kept', 'shared'] []\n", done.stderr
