"""Runs the cases, several at a time, and reports."""

import asyncio
import sys
import traceback
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from bot.app.engine import NO_MODEL
from bot.app.local import dry_pool
from bot.app.model_pool import ModelPool
from bot.app.settings import Settings
from bot.cli.running import UNFINISHED
from bot.core.config.limits import Limits
from bot.core.config.schema import Config, ConfigError, parse_config
from bot.core.errors import DiffproofError, UsageError
from bot.core.model import Model
from bot.evaluation.cases import Case, read_cases
from bot.evaluation.clones import Clones
from bot.evaluation.judge import judge_trial
from bot.evaluation.printing import case_page, evaluation_text
from bot.evaluation.scoring import Evaluation, Result, failed, figures_of, scored
from bot.evaluation.trial import Bench, Trial, run_trial
from bot.render.sanitize import visible_line
from bot.source.redaction import redact
from bot.store.database import database_url, open_database

# No pull request is waiting, and a slow model should be measured, not cut off.
_PATIENT = {"max_seconds": 86_400, "max_call_seconds": 3600}


@dataclass(frozen=True, slots=True)
class Options:
    cases: Path
    only: tuple[str, ...]
    clones: Path | None
    out: Path | None
    judge: str | None
    config: Path | None
    effort: str | None
    jobs: int
    dry_run: bool


async def evaluate_and_print(settings: Settings, options: Options, format: str) -> int:
    evaluation = await _evaluate(settings, options)
    print(evaluation.model_dump_json(indent=2) if format == "json" else evaluation_text(evaluation))
    return 0 if all(case.state == "complete" for case in evaluation.cases) else UNFINISHED


async def _evaluate(settings: Settings, options: Options) -> Evaluation:
    cases, clones = read_cases(options.cases, options.only), Clones(settings, options.clones)
    config = _read_config(options.config) if options.config else None
    if not settings.model and not options.dry_run:
        raise UsageError("No model is set, and only `--dry-run` needs none.", NO_MODEL.remedy)
    out = _made((options.out or settings.data_dir / "evaluations").absolute())
    async with AsyncExitStack() as stack:
        pool = dry_pool(settings) if options.dry_run else ModelPool(settings)
        stack.push_async_callback(pool.aclose)
        judge = _judge(settings, options.judge, stack) if options.judge and not options.dry_run else None
        database = await stack.enter_async_context(open_database(database_url(None, out)))
        bench = Bench(
            out, settings.data_dir, database, pool, _limits(settings), config, options.effort, options.dry_run
        )
        turns, results = asyncio.Semaphore(options.jobs), {}

        async def attend(case: Case) -> None:
            async with turns:
                result = results[case.id] = await _result_of(bench, clones, judge, case)
            print(visible_line(f"[{len(results)}/{len(cases)}] {case.id}: {result.state}"), file=sys.stderr)

        async with asyncio.TaskGroup() as group:
            for case in cases:
                group.create_task(attend(case))
    in_order = tuple(results[case.id] for case in cases)
    return Evaluation(
        dry_run=options.dry_run,
        model=settings.model or None,
        judge=judge.name if judge else None,
        folder=str(out / "cases"),
        figures=figures_of(in_order, dry_run=options.dry_run, judged=judge is not None),
        cases=in_order,
    )


def _judge(settings: Settings, name: str, stack: AsyncExitStack) -> Model:
    """It gets its address and key as a verifier would, but in a pool of its own, so that it never becomes one."""
    pool = ModelPool(settings.model_copy(update={"verifier_model": name, "other_models": ""}))
    stack.push_async_callback(pool.aclose)
    return pool.clients[-1]


async def _result_of(bench: Bench, clones: Clones, judge: Model | None, case: Case) -> Result:
    try:
        trial = await run_trial(bench, case, await clones.of(case))
        return _with_page(await _judged(bench, judge, case, trial), trial, judged=judge is not None)
    except DiffproofError as error:
        return failed(case, f"{error.message} {error.remedy}".strip())
    except Exception as error:  # noqa: BLE001
        traceback.print_exc()
        return failed(case, f"An unexpected {type(error).__name__} ended it; the traceback is on standard error.")


async def _judged(bench: Bench, judge: Model | None, case: Case, trial: Trial) -> Result:
    try:
        return scored(case, trial, await judge_trial(bench, judge, case, trial) if judge else {})
    except DiffproofError as error:
        return scored(case, trial, {}, f"The judge failed: {error.message}. {error.remedy}".strip())


def _with_page(result: Result, trial: Trial, judged: bool) -> Result:
    page = trial.folder / ("dry-run.md" if trial.report.estimate else f"{trial.effort}.md")
    page.with_suffix(".json").write_text(trial.report.model_dump_json(indent=2), encoding="utf-8")
    page.write_text(case_page(result, trial.report, judged), encoding="utf-8")
    return result.model_copy(update={"page": str(page)})


def _limits(settings: Settings) -> Limits:
    unset = {name: seconds for name, seconds in _PATIENT.items() if name not in settings.model_fields_set}
    return settings.limits.model_copy(update=unset)


def _read_config(file: Path) -> Config:
    try:
        return parse_config(file.read_bytes())
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}.") from None
    except ConfigError as error:
        place = f"{file}, line {error.line}" if error.line else file
        raise UsageError(f"{place}: {redact(error.problem)}.", redact(error.remedy)) from None


def _made(folder: Path) -> Path:
    try:
        # It will hold source.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"{folder} cannot be made a folder: {error.strerror}.", "Name another with `--out`.") from None
    return folder
