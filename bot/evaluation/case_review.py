"""Reviews one case, or finds that the ledger already holds its result."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from uuid import uuid4

from bot import __version__
from bot.app.engine import DryRun, ReviewTask, run_review
from bot.app.local import review_as
from bot.app.model_pool import ModelPool
from bot.core.config.limits import Limits
from bot.core.config.schema import Config
from bot.core.errors import UsageError
from bot.core.findings.finding import reaches
from bot.core.ledger.state import ReviewState
from bot.core.runs.run import PullRequestKey, Run
from bot.core.value import digest
from bot.core.verdict.build import build_report
from bot.core.verdict.report import CallRecord, Report
from bot.evaluation.cases import Case
from bot.evaluation.evidence import Watched
from bot.review.inputs import Models, ReviewInput
from bot.source.git.local import Local, open_local
from bot.source.git.process import Git
from bot.source.rules import read_config
from bot.store.database import Database
from bot.store.ledger import DryLedger, Facts, RunLedger
from bot.store.runs import Runs
from bot.store.store import Store

# These only decide whether a review finishes, so raising one goes on with the same result.
_BUDGETS = {"max_calls", "max_run_bytes", "max_cost_usd", "max_seconds", "max_call_seconds", "max_concurrent_calls"}
_FIRST_PASS = ("plan", "review", "synthesize")


@dataclass(frozen=True, slots=True)
class Bench:
    """What all cases share. `config` and `effort` replace each repository's own."""

    out: Path
    data_dir: Path
    database: Database
    pool: ModelPool
    limits: Limits
    config: Config | None
    effort: str | None
    dry_run: bool


@dataclass(frozen=True, slots=True)
class Trial:
    """`calls` holds all that the result took, in whichever run. `inline` holds the ids of findings."""

    report: Report
    calls: Sequence[CallRecord]
    openings: Sequence[str]
    inline: Sequence[str]
    effort: str
    folder: Path


async def run_trial(bench: Bench, case: Case, clone: Path) -> Trial:
    async with open_local(
        clone, base=case.base, head=case.head, whole=False, data_dir=bench.data_dir, limits=bench.limits
    ) as local:
        if not local.snapshot.changes:
            raise UsageError("The head changes nothing since its merge base.", "Are `base` and `head` swapped?")
        models = bench.pool.for_change(local.messages)
        assert models
        config = bench.config or await read_config(local.snapshot.rules)
        passes = _Passes(bench, case, local, await _brief(clone, local), config, models)
        effort = bench.effort or config.effort
        report, calls = await (passes.estimate() if bench.dry_run else passes.review(effort))
    inline = [finding.id for finding in report.findings if reaches(finding.severity, config.inline_from)]
    return Trial(report, calls, passes.openings(), inline[: passes.limits.max_inline_comments], effort, passes.folder)


class _Passes:
    """The runs of one case under one setup. They share their results with each other, and with no other."""

    def __init__(
        self, bench: Bench, case: Case, local: Local, brief: ReviewInput, config: Config, models: Models
    ) -> None:
        self._bench, self._case, self._snapshot = bench, case, local.snapshot
        self._brief, self._config, self._models = brief, config, models
        self.limits = bench.limits.lowered_by(config.limits)
        self._key = digest(
            [case.id, local.snapshot.old.commit, local.snapshot.new.commit, local.snapshot.rules.commit],
            [models.reviewer.fingerprint, models.verifier.fingerprint, __version__, _prompts(), bench.dry_run],
            config.model_dump(mode="json", exclude={"effort", "limits"}),
            self.limits.model_dump(exclude=_BUDGETS),
        )[:16]
        self.folder = bench.out / "cases" / f"{case.id}-{self._key}"
        self.folder.mkdir(parents=True, exist_ok=True)

    def openings(self) -> list[str]:
        return [file.read_bytes().decode() for file in self._opening_files()]

    async def estimate(self) -> tuple[Report, list[CallRecord]]:
        for file in self._opening_files():
            file.unlink()
        task = self._task("standard", self._watched(), DryLedger(self._bench.database, self._new_run("standard")))
        return (await run_review(replace(task, mode=DryRun()))).report, []

    async def review(self, effort: str) -> tuple[Report, list[CallRecord]]:
        """The second pass always stands on the first, so that the two compare and its cost includes the first's."""
        report = await self._finish("standard", self._watched())
        if effort == "thorough":
            report = await self._finish(effort, self._models)
        calls = [call for each in await self._reports("standard") for call in each.diagnostics.calls]
        later = [call for each in await self._reports("thorough") for call in each.diagnostics.calls]
        return report, calls + [call for call in later if effort == "thorough" or call.stage in _FIRST_PASS]

    async def _finish(self, effort: str, models: Models) -> Report:
        if kept := next((report for report in await self._reports(effort) if report.complete), None):
            return kept
        database, run = self._bench.database, self._new_run(effort)
        return await review_as(run, Store(database), self._task(effort, models, RunLedger(database, run)))

    async def _reports(self, effort: str) -> list[Report]:
        database = self._bench.database
        facts = [await Facts(database).of_run(run.id) for run in await Runs(database).of(self._place(effort))]
        return [build_report(ReviewState.of(each), ()) for each in facts]

    def _task(self, effort: str, models: Models, ledger: RunLedger) -> ReviewTask:
        config = self._config.model_copy(update={"effort": effort})
        return ReviewTask(nullcontext(self._snapshot), config, self.limits, self._brief, models, ledger)

    def _place(self, effort: str) -> PullRequestKey:
        return PullRequestKey(repository=f"eval {self._key}", pull=f"{self._case.id} {effort}")

    def _new_run(self, effort: str) -> Run:
        place, head = self._place(effort), self._snapshot.new.commit
        return Run(id=uuid4().hex[:16], pull_key=place, repository_name=self._case.repo, head=head, state="running")

    def _watched(self) -> Models:
        known = set(self.openings())

        def keep(text: str) -> None:
            if text not in known:
                known.add(text)
                (self.folder / f"opening-{len(known):04}.txt").write_bytes(text.encode())

        return replace(self._models, reviewer=Watched(self._models.reviewer, keep))

    def _opening_files(self) -> list[Path]:
        return sorted(self.folder.glob("opening-*.txt"))


async def _brief(clone: Path, local: Local) -> ReviewInput:
    options = ("--max-count=1", "--format=%B", "--encoding=UTF-8", "--no-show-signature")
    message = await Git.as_user(clone).run("log", *options, local.snapshot.new.commit, "--")
    title, _, description = message.decode(errors="replace").strip().partition("\n")
    return ReviewInput(title=title.strip(), description=description.strip())


@cache
def _prompts() -> list[str]:
    return sorted(file.read_text(encoding="utf-8") for file in (files("bot.review") / "prompts").iterdir())
