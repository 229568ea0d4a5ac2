"""Reviews a change with the real command, and reads from the ledger what its report leaves out."""

import asyncio
import os
import sys

from benchmarks.reproduction.changes import Change
from benchmarks.reproduction.table import Reviewed
from bot.app.local import local_repository_id
from bot.app.settings import Settings, default_data_dir, read_env_file
from bot.app.storage import open_storage
from bot.core.errors import DiffproofError
from bot.core.ledger.facts import VerdictGiven
from bot.core.ledger.state import ReviewState
from bot.core.runs.run import PullRequestKey
from bot.core.verdict.diagnostics import diagnostics
from bot.core.verdict.report import Report
from bot.store.store import Store

BRANCH = "change"


async def review(change: Change, settings: Settings) -> Report:
    """Runs `diffproof review --reproduce` with the user's settings, but with the data folder of `settings`."""
    in_file = {line.key: line.value for line in read_env_file(default_data_dir() / ".env") if line.key and line.value}
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "bot", "review", "--reproduce", "--format=json"),
        *(f"--repo={change.clone}", f"--base={change.base}", f"--head={change.head}"),
        *(f"--repo-name={change.id}", f"--branch={BRANCH}"),
        *(f"--title={change.title}", f"--description={change.description}"),
        stdout=asyncio.subprocess.PIPE,
        env={**in_file, **os.environ, "DIFFPROOF_DATA_DIR": str(settings.data_dir)},
    )
    output, _ = await process.communicate()
    if not output:
        raise DiffproofError(f"The review exited with {process.returncode}, and printed no report.")
    return Report.model_validate_json(output)


async def with_history(case: str, report: Report, settings: Settings) -> Reviewed:
    """Adds what all of the case's runs spent, interrupted ones too, and which findings were uncertain in any."""
    async with open_storage(settings) as database:
        store = Store(database)
        runs = await store.runs.of_pull(PullRequestKey(repository=local_repository_id(case), pull=BRANCH))
        facts = [await store.facts.of_run(run.id) for run in runs]
    verdicts = [fact for of_run in facts for fact in of_run if isinstance(fact, VerdictGiven)]
    uncertain = {verdict.finding for verdict in verdicts if verdict.verdict == "uncertain"}
    return Reviewed(report.findings, uncertain, [diagnostics(ReviewState.of(of_run)) for of_run in facts])
