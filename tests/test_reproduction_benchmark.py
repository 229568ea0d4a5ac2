from benchmarks.reproduction.table import Reviewed, count, real_tables
from bot.core.findings.reproduction import Execution, Reproduction
from bot.core.verdict.report import CallRecord, Diagnostics, ReportedFinding


def finding(name, status=None, attempts=1, severity="high", seconds=1):
    head = Execution(commit="head", result="other", exit_code=1, seconds=seconds)
    tried = Reproduction(status=status, attempts=attempts, head=head) if status else None
    return ReportedFinding.model_construct(id=name, origin="model", severity=severity, reproduction=tried)


def run(*calls):
    records = [
        CallRecord.model_construct(stage=stage, started=at, seconds=10, request_bytes=size) for stage, at, size in calls
    ]
    return Diagnostics.model_construct(calls=records)


def test_the_table_counts_outcomes_and_what_the_stage_adds():
    findings = [
        finding("at once", "reproduced"),
        finding("later", "reproduced", attempts=3, severity="medium", seconds=2),
        finding("missed", "not_reproduced", attempts=3, seconds=9),
        finding("never tried"),
        finding("slight", severity="low"),
        finding("doubted", "reproduced", seconds=4),
    ]
    interrupted = run(("review", 1, 1000))
    resumed = run(("verify", 2, 200), ("reproduce", 20, 30), ("verify", 40, 4))
    reviewed = Reviewed(findings, {"doubted"}, [interrupted, resumed])

    assert count(reviewed) == {
        "eligible": 4,
        "reproduced": 2,
        "first attempt": 1,
        "not reproduced": 1,
        "unavailable": 1,
        "uncertain confirmed": 1,
        "calls without": 2,
        "calls with": 4,
        "bytes without": 1200,
        "bytes with": 1234,
        "seconds without": 23,
        "seconds with": 61,
    }
    text = " ".join(real_tables({"a": reviewed, "b": reviewed}, {"a": {"cold": 30, "cached": 0.5}}).split())
    assert "| all | 8 | 4 | 2 | 2 | 2 | 2 |" in text
    assert "| all | 4 | 8 | 2,400 | 2,468 | 46 | 122 |" in text
    assert "on one commit | 3.0 | 9.0 |" in text
    assert "4 of 8 (50%)" in text
