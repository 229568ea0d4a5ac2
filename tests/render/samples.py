"""Reports as a real run would give them."""

from typing import get_args

from bot.core.findings.finding import Span
from bot.core.findings.reproduction import Execution, Reproduction, Script
from bot.core.findings.tracker import FindingStatus
from bot.core.verdict.report import (
    CallRecord,
    Decision,
    Diagnostics,
    Estimate,
    FileCoverage,
    Problem,
    Report,
    ReportedFinding,
    ReportedRequirement,
    ReportedRisk,
    ScopeCoverage,
    SegmentEstimate,
    Spend,
)
from bot.render.links import Links

BASE = "3f9c2d71" * 5
HEAD = "b84e10ac" * 5
EARLIER = "71d0c5e2" * 5
REPOSITORY = "https://github.example/acme/shop"
RUN_URL = "https://diffproof.example/runs/r1"
LINKS = Links(REPOSITORY, 482, RUN_URL)
NOON = 1_790_000_000


def finding(**changes):
    values = {
        "id": "k7f2",
        "path": "shop/refunds.py",
        "start": 41,
        "end": 43,
        "quote": "    if amount > order.total:\n        raise RefundTooLarge(order.id)\n"
        "    gateway.refund(order.charge_id, amount)",
        "severity": "high",
        "title": "Partial refunds can add up to more than the order's total",
        "trigger": "Two partial refunds of 60 on an order of 100. Each is compared with `order.total` alone.",
        "impact": "The customer gets 120 back, and `order.refundable` goes negative.",
        "fix": "Compare with `order.refundable`, which takes off earlier refunds.",
        "evidence": (
            Span(
                path="shop/models.py",
                start=88,
                end=90,
                quote="    @property\n    def refundable(self) -> Decimal:\n"
                "        return self.total - sum(r.amount for r in self.refunds)",
            ),
        ),
        "status": "open",
        "serious": True,
        "reason": "The only caller, `RefundView.post`, passes the amount on unchecked.",
    }
    return ReportedFinding(**values | changes)


SCRIPT = Script(
    path="repro_refunds.py",
    text="""from decimal import Decimal

from shop.refunds import RefundTooLarge, refund
from tests.builders import paid_order

order = paid_order(total=Decimal(100))
refund(order, Decimal(60))
try:
    refund(order, Decimal(60))
except RefundTooLarge:
    print("the second refund is refused")
assert order.refundable >= 0, f"refunded more than the total: {order.refundable}"
""",
    command=(".venv/bin/python", "repro_refunds.py"),
    expected="refunded more than the total",
)
PASSED = Execution(commit=BASE, result="passed", exit_code=0, output="the second refund is refused\n")
FAILED = Execution(
    commit=HEAD,
    result="failed_as_predicted",
    exit_code=1,
    output='Traceback (most recent call last):\n  File "/work/repro_refunds.py", line 12, in <module>\n'
    "AssertionError: refunded more than the total: -20\n",
)


def reproduction(status="reproduced", **changes):
    return Reproduction(**{"status": status, "attempts": 1, "script": SCRIPT, "base": PASSED, "head": FAILED} | changes)


def file(path, lines=10, state="reviewed", **changes):
    scopes = (
        () if state == "excluded" else (ScopeCoverage(id="s1", start=1, end=lines, changed_lines=lines, state=state),)
    )
    values = {"old_path": path, "status": "modified", "changed_lines": lines, state: lines, "scopes": scopes}
    return FileCoverage(path=path, state=state, **values | changes)


def report(**changes):
    values = {
        "verdict": "pass",
        "complete": True,
        "base": BASE,
        "head": HEAD,
        "files": (file("shop/refunds.py", 1204),),
        "diagnostics": Diagnostics(version="0.1.0"),
    }
    return Report(**values | changes)


def call(stage, started, seconds, purpose="first", outcome="tool_call"):
    return CallRecord(
        stage=stage,
        purpose=purpose,
        cause="",
        model="anthropic:large",
        outcome=outcome,
        started=started,
        seconds=seconds,
        request_bytes=48_200,
        input_tokens=12_400,
        output_tokens=900,
        cached_tokens=None,
        cost_usd=0.06,
    )


def dry_run_report():
    segment = SegmentEstimate(paths=("shop/refunds.py",), scopes=3, request_bytes=48_200)
    return report(
        verdict="incomplete",
        complete=False,
        files=(file("shop/refunds.py", 120, "unreviewed"), file("a.bin", 0, "unreviewed", reason="binary")),
        estimate=Estimate(segments=(segment,), request_bytes=48_200, least_cost_usd=0.04),
    )


def busy_report():
    """Returns a later round of a pull request, with something in every section."""
    test = Span(path="tests/test_refunds.py", start=12, end=13, quote="def test_partial(order):\n    refund(order, 40)")
    windows = (
        ScopeCoverage(id="s7", start=1, end=210, changed_lines=210, state="reviewed"),
        ScopeCoverage(id="s8", start=211, end=330, changed_lines=120, state="reused"),
        ScopeCoverage(id="s9", start=331, end=410, changed_lines=80, state="unreviewed", reason="the reply was cut"),
    )
    spend = {"input_tokens": 12_400, "output_tokens": 900}
    return report(
        verdict="blocked",
        complete=False,
        files=(
            file("shop/refunds.py", 164),
            file("shop/api/views.py", 88, "reused"),
            file("shop/webhooks.py", 57, old_path="shop/hooks.py", status="renamed"),
            file(
                "shop/ledger/export.py",
                410,
                "unreviewed",
                reviewed=210,
                reused=120,
                unreviewed=80,
                scopes=windows,
                reason="the reply was cut",
            ),
            file("tests/test_refunds.py", 231, redacted=1, elided=2),
            file("web/src/RefundForm.tsx", 142),
            file("uv.lock", 300, "excluded", reason="lock file"),
        ),
        findings=(
            finding(
                replacement="    if amount > order.refundable:\n        raise RefundTooLarge(order.id)\n"
                "    gateway.refund(order.charge_id, amount)"
            ),
            finding(
                id="m3q9",
                path="shop/webhooks.py",
                side="old",
                start=27,
                end=28,
                severity="medium",
                serious=False,
                earlier=True,
                quote="    if Event.objects.filter(id=event.id).exists():\n        return",
                title="A redelivered webhook is recorded twice",
                trigger="The gateway retries after a timeout.",
                impact="The refund appears twice in the export.",
                fix="Keep the check on `event.id`.",
                evidence=(),
                reason="No unique index replaces the deleted check.",
            ),
        ),
        other_findings=(
            finding(
                id="p1x4",
                status="fixed",
                fixed_in=HEAD,
                title="The currency is dropped from the refund",
                reason="The currency is passed on now.",
            ),
            finding(
                id="d5r8",
                status="dismissed",
                dismissed_by="maintainer",
                reason="Staff only, by design.",
                title="Refunds have no rate limit",
            ),
            finding(
                id="u2w6",
                status="uncertain",
                serious=False,
                severity="medium",
                title="Rounding may differ from the gateway's",
                reason="The gateway's rounding is not in the repository.",
            ),
            finding(
                id="r9z1", status="refuted", title="The order may be None", reason="`get_object_or_404` raises first."
            ),
        ),
        problems=(
            Problem(
                text="80 lines of `shop/ledger/export.py` were not reviewed: the reply was cut.",
                remedy="Raise `DIFFPROOF_MAX_OUTPUT_TOKENS`.",
            ),
        ),
        warnings=(Problem(text="82% of today's budget is spent."),),
        requirements=(
            ReportedRequirement(
                id="q1",
                type="behaviour",
                text="An order can be refunded in parts",
                quote="Allow partial refunds",
                source="description",
                status="met",
                code=(finding(),),
                tests=(test,),
            ),
            ReportedRequirement(
                id="q2",
                type="constraint",
                text="Each refund is in the audit log",
                quote="must be audited",
                source="issue 470",
                status="unmet",
                note="Nothing calls `audit.record`.",
            ),
        ),
        risks=(
            ReportedRisk(
                id="k1",
                question="Can two refunds of one order run at once?",
                paths=("shop/refunds.py",),
                scopes=("s1",),
                answers=("No. The order's row is locked with `select_for_update`.",),
            ),
        ),
        limitations=("The gateway's client is not in the repository.",),
        inputs=("REVIEW.md", "the description", "CI results of this head"),
        decisions=(
            Decision(action="dismiss", by="maintainer", at=NOON, reason="Staff only, by design.", subject="d5r8"),
        ),
        diagnostics=Diagnostics(
            version="0.1.0",
            model="anthropic:large",
            verifier="openai:large",
            independent_verification=True,
            model_calls=7,
            request_bytes=337_400,
            cost_usd=0.42,
            seconds=96,
            input_tokens=86_800,
            output_tokens=6_300,
            stages={
                "plan": Spend(model_calls=1, request_bytes=48_200, cost_usd=0.06, seconds=9, **spend),
                "review": Spend(model_calls=4, request_bytes=192_800, cost_usd=0.24, seconds=58, **spend),
                "verify": Spend(model_calls=2, request_bytes=96_400, cost_usd=0.12, seconds=27, **spend),
            },
            purposes={"first": 5, "retrieval": 2},
            replies={"tool_call": 6, "cut": 1},
            scopes=9,
            scopes_reused=2,
            retrieval_rounds=2,
            retrieval_requests=5,
            retrieval_bytes=18_000,
            calls=(
                call("plan", 1, 9),
                call("review", 10, 24),
                call("review", 10, 58, outcome="cut"),
                call("review", 10, 17),
                call("review", 34, 19, "retrieval"),
                call("verify", 69, 12),
                call("verify", 81, 15, "retrieval"),
            ),
        ),
    )


def report_filled_with(text, rng, *, files=4, findings=8):
    """Returns a report with `text()` wherever untrusted text can be."""

    def span():
        return Span(path=text(), side=rng.choice(["new", "old"]), start=3, end=4, quote=text())

    def tried():
        script = Script(path=text(), text=text(), command=(text(), text()), expected=text())
        base, head, latest = (each.model_copy(update={"output": text()}) for each in (PASSED, FAILED, PASSED))
        status = rng.choice(("reproduced", "reproduced", "not_reproduced", "unavailable"))
        return reproduction(status, reason=text(), script=script, base=base, head=head, latest=latest)

    def claim(number, status):
        words = ("path", "quote", "title", "trigger", "impact", "fix", "reason", "replacement", "dismissed_by")
        texts = {name: text() for name in words} | {"reproduction": rng.choice((None, tried()))}
        return finding(id=f"f{number}", status=status, earlier=number % 2, evidence=(span(),), proof=(span(),), **texts)

    others = [status for status in get_args(FindingStatus) if status != "open"]
    states = ("reviewed", "reused", "excluded", "unreviewed")
    problem = Problem(text=text(), remedy=text(), output=text())
    return report(
        verdict="blocked",
        complete=False,
        files=tuple(
            file(text(), 10, rng.choice(states), reason=text(), old_path=text(), status="renamed") for _ in range(files)
        ),
        findings=tuple(claim(number, "open") for number in range(findings)),
        other_findings=tuple(claim(findings + number, others[number % len(others)]) for number in range(findings)),
        problems=(problem,),
        warnings=(problem,),
        requirements=(
            ReportedRequirement(
                id="q1",
                type="behaviour",
                text=text(),
                quote=text(),
                source=text(),
                status="met",
                note=text(),
                code=(span(),),
            ),
        ),
        risks=(ReportedRisk(id="k1", question=text(), paths=(text(),), scopes=(), answers=(text(),)),),
        limitations=(text(),),
        inputs=(text(), text()),
        decisions=(Decision(action="dismiss", by=text(), at=NOON, reason=text(), subject=text()),),
        diagnostics=Diagnostics(version="0.1.0", model=text(), limits_hit=(text(),), fallbacks=(text(),)),
    )
