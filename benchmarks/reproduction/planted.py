"""Puts a false finding before the `reproduce` stage, as if it had been found and confirmed."""

import re
import tomllib
from contextlib import aclosing, nullcontext
from dataclasses import dataclass
from pathlib import Path

from benchmarks.reproduction.changes import Change
from bot.app.engine import ReviewTask, run_review
from bot.app.local import EmptyLedger
from bot.app.model_pool import ModelPool
from bot.app.settings import Settings
from bot.core.model import Call, Json, Model, Reply, Request, Usage
from bot.core.verdict.report import Report
from bot.review.inputs import Models, Reproducing, ReviewInput
from bot.review.prompting import prompt
from bot.source.config_file import read_local_config

PLANTED = tomllib.loads(Path(__file__).with_name("planted.toml").read_text(encoding="utf-8"))


async def review_with_planted(finding: Json, change: Change, settings: Settings) -> Report:
    """Returns the report of a review whose only finding is this one. It neither reads nor writes the ledger."""
    async with aclosing(ModelPool(settings)) as pool, change.open(settings) as local:
        real = pool.choose_models(local.messages)
        assert real
        task = ReviewTask(
            source=nullcontext(local.snapshot),
            config=await read_local_config(local.snapshot.rules, change.clone),
            limits=settings.limits,
            input=ReviewInput(
                title=change.title,
                description=change.description,
                commit_messages=local.messages,
                reproducing=Reproducing(change.environments(settings)),
            ),
            models=Models(_Planting(real.reviewer, finding), _Planting(real.verifier, finding), real.independent),
            ledger=EmptyLedger("planted"),
        )
        return (await run_review(task)).report


@dataclass(frozen=True)
class _Planting:
    """A model that reports and supports one finding. Only requests about a script reach the real one."""

    real: Model
    finding: Json

    @property
    def name(self) -> str:
        return self.real.name

    @property
    def fingerprint(self) -> str:
        return self.real.fingerprint

    def size(self, request: Request) -> int:
        return self.real.size(request)

    def cost(self, request_bytes: int, output_tokens: int) -> float | None:
        return self.real.cost(request_bytes, output_tokens)

    async def send(self, request: Request, *, max_bytes: int, timeout: float) -> Reply:
        tool = next(tool.name for tool in request.tools if tool.name.startswith("record_"))
        if tool == "record_reproduction" or prompt("judge_script") in request.system:
            return await self.real.send(request, max_bytes=max_bytes, timeout=timeout)
        call = Call(tool, self._arguments(tool, request.turns[0].text), id="planted")
        return Reply((call,), "", "whole", Usage(), 0)

    def _arguments(self, tool: str, opening: str) -> Json:
        paths = dict(re.findall(r'<(?:scope|candidate) id="([^"]*)"(?: path="([^"]*)")?', opening))
        if tool == "record_review":
            findings = [{**self.finding, "severity": "high"}] if self.finding["path"] in paths.values() else []
            return {"findings": findings, "completed": list(paths)}
        if tool == "record_verdicts":
            # A reason without content would tell the script's writer that this finding is not like the real ones.
            verdict = {"verdict": "supported", "reason": self.finding["impact"]}
            return {"verdicts": [{"id": candidate, **verdict} for candidate in paths]}
        return {}
