"""`python -m tests.store.write_schema` saves what a real server stores, as the fixture of the newest schema."""

import asyncio
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.store.schema import REVISIONS
from testkit.harness import running_world, until
from testkit.model import call, error
from testkit.scripts import marked_findings, record, reviewer
from tests.durability.helpers import SMALL_REQUESTS, THREE_FILES, all_done, title

SCHEMAS = Path(__file__).parent / "schemas"
_REQUIREMENT = "Rates must never be negative."


def _script(seen):
    def ids(tag):
        return re.findall(rf'<{tag} id="([^"]+)"', seen.opening)

    judged = [
        {"id": name, "status": "not_checkable", "note": "Rates come from elsewhere."} for name in ids("requirement")
    ]
    if seen.stage == "plan":
        wanted = {"type": "constraint", "text": _REQUIREMENT, "quote": _REQUIREMENT, "paths": ["north/code.py"]}
        risk = {"paths": ["north/code.py"], "question": "Can the rate be negative?"}
        return call("record_plan", {"risks": [risk], "new_requirements": [wanted]})
    if seen.stage == "review" and marked_findings(seen):
        if len(seen.turns) == 1:
            return call("retrieve", {"requests": [{"kind": "search", "query": "rate"}]})
        risks = [{"id": name, "answer": "It can."} for name in ids("risk")]
        return record(
            seen, marked_findings(seen), risks=risks, requirements=judged, limitations=["`step` is not here."]
        )
    if seen.stage == "requirements":
        return call("record_requirements", {"requirements": judged})
    return call("record_reply", {"answer": "The rate is -1."}) if seen.stage == "reply" else reviewer(seen)


async def _fill_database(world):
    """Makes the server store many kinds of fact, and stops it with a parked run and a waiting event."""
    world.model.script = _script
    repo = world.repo({".github/diffproof.yml": "limits:\n  max_calls: 20\n"})
    pull = await repo.open_pull(THREE_FILES, body=_REQUIREMENT)
    await pull.wait_for_check()
    await pull.reply(pull.review_comments[0], "Why?")
    await until(lambda: len(pull.review_comments) == 3)
    await all_done(world.server)
    repo.commit("main", {".github/diffproof.yml": "no_such_key: 1\n"})
    await pull.push({"east.py": "x = 1\n"}, deliver=False)
    await pull.comment("/review only north")
    await pull.wait_for_check()
    world.model.script = lambda seen: error(429, retry_after=600)
    parked = await repo.open_pull({"shop.py": "x = 1\n"})
    await until(lambda: title(parked).startswith("Waiting"))
    world.github.secondary_rate_limit(retry_after=600)
    await pull.comment("/review full")
    await until(lambda: "has to wait" in world.server.log)
    await world.server.stop()


def _dump(data_dir):
    with closing(sqlite3.connect(data_dir / "ledger.sqlite")) as ledger:
        ledger.execute("ATTACH ? AS jobs", [str(data_dir / "jobs.sqlite")])
        ledger.executescript("""
            DELETE FROM exchanges WHERE seq > 1;
            DELETE FROM bodies WHERE digest NOT IN (SELECT request FROM exchanges UNION SELECT response FROM exchanges);
            CREATE TABLE waiting_jobs AS SELECT i.inputs FROM jobs.workflow_status JOIN jobs.workflow_input AS i
                USING (workflow_uuid) WHERE status IN ('ENQUEUED', 'DELAYED');
        """)
        return "\n".join(ledger.iterdump()) + "\n"


async def main():
    with TemporaryDirectory() as folder:
        async with running_world(folder, max_request_bytes=SMALL_REQUESTS) as world:
            await _fill_database(world)
        note = "-- Written by tests/store/write_schema.py. `waiting_jobs` contains what the job queue had stored.\n"
        (SCHEMAS / f"{REVISIONS[-1]}.sql").write_text(note + _dump(world.server.data_dir))


if __name__ == "__main__":
    asyncio.run(main())
