"""The steps of a finding's reproduction. Each function returns the fact that records one.

    start ─► write ── the model declines ─────────────────────────────► not_reproduced
              │ ▲
              ▼ │ it proves nothing, and attempts are left
              run ── it proves nothing, for the third time ───────────► not_reproduced
              │
              ▼
           confirm ─┬─ the verifier does not accept the script ───────► not_reproduced
                    └─ it does ───────────────────────────────────────► reproduced ── a push ─► run on that head

Every step is stored, so whatever stops a run, the next one goes on from there.
"""

from bot.core.config.policy import Policy
from bot.core.findings.finding import Finding, reaches
from bot.core.findings.reproduction import MAX_ATTEMPTS, Execution, Reproduction, Script
from bot.core.findings.script_results import why_not_proved
from bot.core.findings.tracker import FindingTracker, TrackedFinding
from bot.core.ledger.facts import ReproductionStep, ReproductionTried

_UNFINISHED = "The review ended before the reproduction did."


def findings_to_reproduce(tracker: FindingTracker, policy: Policy) -> list[TrackedFinding]:
    """Returns the model's confirmed findings of medium or more, and its uncertain ones that would block."""
    # A fault whose first place is fixed is reported at its next one.
    shown = [
        tracker.further_places(each.finding.id)[0] if each.own_status == "fixed" else each
        for each in tracker.with_status("open")
    ]
    confirmed = [each for each in shown if reaches(each.severity, "medium")]
    uncertain = [each for each in tracker.with_status("uncertain") if policy.blocks(each.judged)]
    return [each for each in (*confirmed, *uncertain) if each.finding.is_from_model]


def start(finding: Finding, earlier: ReproductionTried | None, head: str, try_again: bool) -> ReproductionTried:
    """Brings an earlier run's reproduction into this run, or begins a new one."""
    gave_up = earlier is not None and earlier.next_step is None and earlier.reproduction.status != "reproduced"
    if earlier is None or (gave_up and try_again):
        reproduction = Reproduction(status="unavailable", reason=_UNFINISHED)
        return ReproductionTried(
            key=finding.claim_hash, finding=finding.id, reproduction=reproduction, next_step="write"
        )
    # The verifier must see what the script does on the head that it is shown.
    is_outdated = earlier.next_step == "confirm" and earlier.reproduction.execution_at(head) is None
    return earlier.model_copy(update={"reused": True, "next_step": "run" if is_outdated else earlier.next_step})


def borrow(tried: ReproductionTried) -> ReproductionTried:
    """Takes over another pull request's reproduction. An accepted script must still prove the fault in this one."""
    proof = tried.reproduction
    if proof.status != "reproduced" or proof.script is None:
        return tried
    reproduction = Reproduction(status="unavailable", reason=_UNFINISHED, attempts=1, script=proof.script)
    return _next(tried, reproduction, "run").model_copy(update={"acceptance": proof.reason})


def record_script(tried: ReproductionTried, script: Script) -> ReproductionTried:
    attempts = tried.reproduction.attempts + 1
    return _next(tried, Reproduction(status="unavailable", reason=_UNFINISHED, attempts=attempts, script=script), "run")


def decline(tried: ReproductionTried, reason: str) -> ReproductionTried:
    return _update(tried, None, status="not_reproduced", reason=reason)


def record_executions(
    tried: ReproductionTried, base: Execution | None, head: Execution, code_is_new: bool
) -> ReproductionTried:
    assert tried.reproduction.script is not None
    results = {"base": base, "head": head, "code_is_new": code_is_new}
    if reason := why_not_proved(tried.reproduction.script, base, head, code_is_new):
        has_attempts_left = tried.reproduction.attempts < MAX_ATTEMPTS
        return _update(tried, "write" if has_attempts_left else None, status="not_reproduced", reason=reason, **results)
    if tried.acceptance is not None:
        return _update(tried, None, status="reproduced", reason=tried.acceptance, **results)
    return _update(tried, "confirm", status="unavailable", reason=_UNFINISHED, **results)


def record_judgement(tried: ReproductionTried, is_accepted: bool, reason: str) -> ReproductionTried:
    if is_accepted:
        return _update(tried, None, status="reproduced", reason=reason)
    return _update(tried, None, status="not_reproduced", reason=f"The verifier did not accept the script. {reason}")


def record_rerun(tried: ReproductionTried, execution: Execution) -> ReproductionTried:
    return _update(tried, None, latest=execution)


def interrupt(tried: ReproductionTried, cause: str) -> ReproductionTried:
    """Says why the next step cannot be taken now. One that has a result so far keeps it."""
    if tried.reproduction.status != "unavailable":
        return tried
    return _update(tried, tried.next_step, reason=cause).model_copy(update={"acceptance": tried.acceptance})


def _update(tried: ReproductionTried, step: ReproductionStep | None, **changes: object) -> ReproductionTried:
    return _next(tried, tried.reproduction.model_copy(update=changes), step)


def _next(tried: ReproductionTried, reproduction: Reproduction, step: ReproductionStep | None) -> ReproductionTried:
    return ReproductionTried(key=tried.key, finding=tried.finding, reproduction=reproduction, next_step=step)
