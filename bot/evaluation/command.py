"""Runs the cases, several at a time, and prints the figures."""

import asyncio
import sys
import traceback
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from bot.app.engine import NO_MODEL
from bot.app.model_pool import ModelPool, dry_run_pool
from bot.app.settings import Settings
from bot.core.config.limits import Limits
from bot.core.config.reader import parse_config
from bot.core.config.schema import Config, ConfigError
from bot.core.errors import DiffproofError, UsageError
from bot.core.model import Model
from bot.core.verdict.build import EXIT_CODES
from bot.evaluation.case_review import CaseReview, EvaluationContext, review_case
from bot.evaluation.cases import Case, read_cases
from bot.evaluation.clones import Clones
from bot.evaluation.judge import judge_findings
from bot.evaluation.printing import case_page, evaluation_text
from bot.evaluation.scoring import CaseResult, Evaluation, compute_figures, failed_result, score_case
from bot.render.sanitize import escape_to_one_line
from bot.source.redaction import redact
from bot.store.database import database_url, open_database

# No pull request is waiting, and a slow model should be measured, not cut off.
_DEFAULT_TIME_LIMITS = {"max_seconds": 86_400, "max_call_seconds": 3600}


@dataclass(frozen=True, slots=True)
class Options:
    """The arguments of `diffproof eval`. `only` has the ids given with `--case`."""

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
    """Evaluates the cases, prints the result, and returns the exit code."""
    evaluation = await _evaluate(settings, options)
    print(evaluation.model_dump_json(indent=2) if format == "json" else evaluation_text(evaluation))
    is_complete = all(case.state == "complete" for case in evaluation.cases)
    return 0 if is_complete else EXIT_CODES["incomplete"]


async def _evaluate(settings: Settings, options: Options) -> Evaluation:
    cases = read_cases(options.cases, options.only)
    clones = Clones(settings, options.clones)
    config = _read_config(options.config) if options.config else None
    if not settings.model and not options.dry_run:
        raise UsageError("No model is set, and only `--dry-run` needs none.", NO_MODEL.remedy)
    out = _create_folder((options.out or settings.data_dir / "evaluations").absolute())
    async with AsyncExitStack() as stack:
        pool = dry_run_pool(settings) if options.dry_run else ModelPool(settings)
        stack.push_async_callback(pool.aclose)
        judge = _connect_judge(settings, options.judge, stack) if options.judge and not options.dry_run else None
        database = await stack.enter_async_context(open_database(database_url(None, out)))
        context = EvaluationContext(
            out=out,
            data_dir=settings.data_dir,
            database=database,
            pool=pool,
            limits=_evaluation_limits(settings),
            config=config,
            effort=options.effort,
            dry_run=options.dry_run,
        )
        slots = asyncio.Semaphore(options.jobs)
        results: dict[str, CaseResult] = {}

        async def evaluate_one(case: Case) -> None:
            async with slots:
                result = await _evaluate_case(context, clones, judge, case)
            results[case.id] = result
            print(escape_to_one_line(f"[{len(results)}/{len(cases)}] {case.id}: {result.state}"), file=sys.stderr)

        async with asyncio.TaskGroup() as group:
            for case in cases:
                group.create_task(evaluate_one(case))
    in_order = tuple(results[case.id] for case in cases)
    return Evaluation(
        dry_run=options.dry_run,
        model=settings.model or None,
        judge=judge.name if judge else None,
        folder=str(out / "cases"),
        figures=compute_figures(in_order, dry_run=options.dry_run, judged=judge is not None),
        cases=in_order,
    )


def _connect_judge(settings: Settings, name: str, stack: AsyncExitStack) -> Model:
    """Returns the judge's model.

    It gets its address and key as a verifier would. It has a pool of its own, so that it is never chosen to verify.
    """
    pool = ModelPool(settings.model_copy(update={"verifier_model": name, "other_models": ""}))
    stack.push_async_callback(pool.aclose)
    return pool.clients[-1]


async def _evaluate_case(context: EvaluationContext, clones: Clones, judge: Model | None, case: Case) -> CaseResult:
    """Reviews, judges and scores one case. Any error fails this case alone."""
    try:
        review = await review_case(context, case, await clones.folder_for(case))
        result = await _judge_and_score(context, judge, case, review)
        return _write_page(result, review, judged=judge is not None)
    except DiffproofError as error:
        return failed_result(case, f"{error.message} {error.remedy}".strip())
    except Exception as error:  # noqa: BLE001
        traceback.print_exc()
        return failed_result(
            case, f"An unexpected {type(error).__name__} ended it; the traceback is on standard error."
        )


async def _judge_and_score(
    context: EvaluationContext, judge: Model | None, case: Case, review: CaseReview
) -> CaseResult:
    try:
        matches = await judge_findings(context, judge, case, review) if judge else {}
    except DiffproofError as error:
        return score_case(case, review, {}, f"The judge failed: {error.message}. {error.remedy}".strip())
    return score_case(case, review, matches)


def _write_page(result: CaseResult, review: CaseReview, judged: bool) -> CaseResult:
    """Writes a case's page and its report in JSON. Returns the result with the page's path."""
    page = review.folder / ("dry-run.md" if review.report.estimate else f"{review.effort}.md")
    page.with_suffix(".json").write_text(review.report.model_dump_json(indent=2), encoding="utf-8")
    page.write_text(case_page(result, review.report, judged), encoding="utf-8")
    return result.model_copy(update={"page": str(page)})


def _evaluation_limits(settings: Settings) -> Limits:
    """Returns the operator's limits, with long time limits where none are set."""
    unset = {name: seconds for name, seconds in _DEFAULT_TIME_LIMITS.items() if name not in settings.model_fields_set}
    return settings.limits.model_copy(update=unset)


def _read_config(file: Path) -> Config:
    try:
        return parse_config(file.read_bytes())
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}.") from None
    except ConfigError as error:
        location = f"{file}, line {error.line}" if error.line else file
        raise UsageError(f"{location}: {redact(error.problem)}.", redact(error.remedy)) from None


def _create_folder(folder: Path) -> Path:
    try:
        # Private, since it will contain source code.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"{folder} cannot be made a folder: {error.strerror}.", "Name another with `--out`.") from None
    return folder
