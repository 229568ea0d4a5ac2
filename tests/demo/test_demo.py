import asyncio
import json
import sys

import pytest

from demo.recording import RECORDING, recording_of, replay_model
from testkit.browser import CHROMIUM
from testkit.harness import ROOT, CommandResult, diffproof, environment
from testkit.model import PROTOCOLS, FakeModel, call, clean, text
from testkit.repo import GitRepo
from testkit.sandbox import needs_sandbox
from testkit.scripts import finding, record

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]


async def run_demo(tmp_path, *arguments, **settings):
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    command = (sys.executable, "-m", "demo", *map(str, arguments))
    process = await asyncio.create_subprocess_exec(*command, cwd=ROOT, env=environment(tmp_path, settings), **pipes)
    out, err = await process.communicate()
    return CommandResult(process.returncode, out.decode(), err.decode())


def retrieve_then_report(request):
    """Takes two turns to report a line that has nothing wrong with it: only the machinery is under test."""
    if request.stage != "review":
        return clean(request)
    if len(request.turns) == 1:
        return text("Let me look.") + call("retrieve", {"requests": [{"kind": "read", "path": "README.md"}]})
    quote = "from decimal import Decimal"
    placeholder = dict.fromkeys(("title", "trigger", "impact", "fix"), "Scripted words")
    return record(request, [finding("store/refunds.py", 3, quote, **placeholder)])


async def test_a_live_run_is_recorded_and_replays_to_the_same_result(tmp_path):
    file = tmp_path / "recording.json"
    async with FakeModel(script=retrieve_then_report) as model:
        live = await run_demo(tmp_path, "--record", "--recording", file, **model.env())
    assert live.code == 0, live.err
    assert "its calls are real" in live.out
    assert model.key not in file.read_text()

    pictures = ("--pictures", tmp_path / "images") if CHROMIUM else ()
    replayed = await run_demo(tmp_path, "--recording", file, *pictures)
    assert replayed.code == 0, replayed.err
    assert "No model is called" in replayed.out
    for result in (live, replayed):
        assert "Comment on store/refunds.py:3" in result.out
        assert "Check: failure" in result.out
        assert "The run page: http://127.0.0.1:" in result.out
    if CHROMIUM:
        assert {path.name for path in (tmp_path / "images").iterdir()} == {
            "run.png",
            "front.png",
            "comment.png",
            "check.png",
        }


@pytest.mark.parametrize("protocol", sorted(PROTOCOLS.keys() - {"anthropic"}))
async def test_the_other_protocols_are_recorded_alike(tmp_path, protocol):
    repo = GitRepo(tmp_path / "repo")
    repo.commit({"README.md": "A shop.\n"})
    repo.write({"store/refunds.py": '"""Refunds."""\n\nfrom decimal import Decimal\n'})
    run = {"data_dir": tmp_path / "data", "cwd": repo.path}
    async with FakeModel(protocol, script=retrieve_then_report) as model:
        await diffproof("review", **run, **model.env())
    (row,) = (await diffproof("runs", "list", "--format", "json", **run)).json
    recording = recording_of(model.name, (await diffproof("runs", "show", row["id"], "--raw", **run)).json["exchanges"])

    assert [
        (each["stage"], each["turn"], each["items"], each["calls"][0]["name"]) for each in recording["replies"]
    ] == [
        ("review", 0, ["s1"], "retrieve"),
        ("review", 1, ["s1"], "record_review"),
        ("verdicts", 0, ["c1"], "record_verdicts"),
    ]
    assert recording["replies"][0]["text"] == "Let me look."
    assert replay_model(recording).name == model.name


async def test_with_neither_model_nor_recording_it_says_what_to_set(tmp_path):
    result = await run_demo(tmp_path, "--recording", tmp_path / "none.json")
    assert result.code == 2
    assert "Set DIFFPROOF_MODEL" in result.err


@pytest.mark.skipif(not RECORDING.exists(), reason="there is no recording yet: see `make demo ARGS=--record`")
async def test_the_recording_still_replays_to_a_blocked_pull_request(tmp_path):
    result = await run_demo(tmp_path)
    assert result.code == 0, result.out + result.err
    assert json.loads(RECORDING.read_text())["model"] in result.out
    assert "Comment on store/" in result.out
    assert "Check: failure" in result.out


@needs_sandbox
async def test_the_recorded_scripts_really_run_and_reproduce_both_findings(tmp_path):
    result = await run_demo(tmp_path)
    assert result.out.count("Reproduced: A script passes before") == 2, result.out + result.err
    assert "paid back 25 cents instead of 2500" in result.out
