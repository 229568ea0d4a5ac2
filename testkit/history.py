"""Fills a database with the outcomes of many invented pull requests, for measuring pages and for the demo.

    await fill_outcomes(database, {"1": "acme/shop", "2": "acme/api"}, runs=400, days=42)

It writes only the rows that outlive pruning, so the runs are listed and have no page.
"""

import random
import time
from collections import defaultdict
from dataclasses import asdict

from bot.core.outcomes.rows import AcceptanceRow, FindingRow, RunOutcome
from bot.store import tables

DAY = 86_400
AUTHORS = ("amara", "bruno", "chen", "dalia", "emil", "farah", "goran", "hana")
_VERBS = ("Add", "Fix", "Speed up", "Simplify", "Retry", "Validate", "Cache", "Log")
_THINGS = ("refunds", "the order search", "invoice totals", "`parse_price`", "stock updates", "gift cards", "sign-in")
_REASONS = ("The caller checks this", "Only used in tests", "Intended: prices are in cents", "Goes with the old API")
_ACCEPTANCES = ("Only the logo changed", "Generated file, checked by hand", "Urgent fix while the provider is down")
_LESSONS = ("Amounts are whole cents, so rounding is no fault.", "Every new endpoint needs a permission check.")
_STILL_OPEN = {"open": "open", "merged": "open_at_merge", "closed": "closed_unmerged"}


def many_repositories(count, owners=5):
    """Returns names by id, with ids from 1."""
    return {str(number): f"team{number % owners}/service-{number}" for number in range(1, count + 1)}


async def fill_outcomes(database, repositories, *, runs, days=90, seed=0, installation=1, first_number=1, now=None):
    """Adds this many reviews, over the last `days`, to the repositories, whose names are given by id."""
    chance, now = random.Random(seed), now or time.time()
    rows, numbers = defaultdict(list), dict.fromkeys(repositories, first_number)
    sizes = []
    while runs:
        sizes.append(min(runs, chance.choice((1, 1, 2, 3, 4, 7))))
        runs -= sizes[-1]
    opened = sorted(now - 4 * 3600 - chance.random() * (days * DAY - 4 * 3600) for _ in sizes)
    homes = chance.choices(list(repositories), [1 / (rank + 3) for rank in range(len(repositories))], k=len(sizes))
    for reviews, start, repository in zip(sizes, opened, homes, strict=True):
        for table, row in _pull_rows(chance, reviews, start, is_recent=start > now - 2 * DAY):
            rows[table].append({"repository": repository, "pull": numbers[repository], **row})
        numbers[repository] += 1
    _add_lessons(chance, rows)

    async with database.write() as connection:
        for repository, name in repositories.items():
            values = {"name": name, "installation": installation}
            insert = database.insert(tables.repositories).values(id=repository, **values)
            await connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_=values))
        for table, new in rows.items():
            await connection.execute(database.insert(table).on_conflict_do_nothing(), new)


def _pull_rows(chance, reviews, start, is_recent):
    """Yields each row of one pull request, with its table."""
    author, lines = chance.choice(AUTHORS), int(chance.lognormvariate(5, 0.9)) + 5
    state = "open" if is_recent else chance.choices(("merged", "closed", "open"), (90, 7, 3))[0]
    findings = [_finding(chance, number, start, state, reviews) for number in range(chance.choice((0, 0, 1, 1, 2, 3)))]
    is_accepted = chance.random() < 0.03
    for number in range(reviews):
        is_last = number == reviews - 1
        if any(each.was_block and (not is_last or each.outcome == _STILL_OPEN[state]) for each in findings):
            verdict = "blocked"
        elif is_last:
            verdict = "accepted" if is_accepted else "passed"
        else:
            verdict = chance.choices(("passed", "superseded", "incomplete"), (85, 12, 3))[0]
        run = _run(chance, start + number * 1800, author, verdict, lines, is_first=number == 0)
        yield tables.run_outcomes, asdict(run)
    yield from ((tables.finding_outcomes, asdict(each)) for each in findings)
    if verdict == "accepted":
        accepted = AcceptanceRow(run.id, run.started + 600, chance.choice(AUTHORS), chance.choice(_ACCEPTANCES))
        yield tables.acceptances, asdict(accepted)
    pull = {"title": f"{chance.choice(_VERBS)} {chance.choice(_THINGS)}", "author": author, "state": state}
    ended = None if state == "open" else run.started + 1800
    yield tables.pull_outcomes, pull | {"ended": ended, "run": run.id, "started": run.started, "verdict": verdict}


def _run(chance, started, author, verdict, lines, is_first):
    reviewed = lines if is_first else int(lines * chance.uniform(0.05, 0.4))
    is_stopped = verdict == "superseded"
    return RunOutcome(
        id=f"{chance.getrandbits(64):016x}",
        kind="review",
        started=started,
        head=f"{chance.getrandbits(160):040x}",
        author=author,
        asked_by=None,
        verdict=verdict,
        seconds_to_verdict=None if is_stopped else round(chance.lognormvariate(4, 0.6), 1),
        spend_usd=0.01 + reviewed * chance.uniform(0.0004, 0.0009),
        reserved_usd=0.25 if is_stopped and chance.random() < 0.1 else 0,
        calls=2 + reviewed // 150,
        reviewed_lines=reviewed,
        reused_lines=lines - reviewed,
    )


def _finding(chance, number, found, state, reviews):
    severity = chance.choices(("critical", "high", "medium", "low"), (4, 30, 42, 24))[0]
    is_serious = severity in ("critical", "high")
    weights = (70 if reviews > 1 else 0, 7, 3, 2, 1 if is_serious and state == "merged" else 10)
    outcome = chance.choices(("fixed", "dismissed", "waived", "withdrawn", _STILL_OPEN[state]), weights)[0]
    reason = chance.choices(_REASONS, (5, 3, 2, 1))[0] if outcome == "dismissed" else ""
    is_reproduced = None if severity == "low" else chance.choices((True, False, None), (8, 1, 3))[0]
    return FindingRow(f"f{number}", found, severity, outcome, is_serious and outcome != "waived", reason, is_reproduced)


def _add_lessons(chance, rows):
    """Teaches two lessons in each repository that has a waived finding. The first is the one that waives."""
    taught = set()
    for finding in rows.get(tables.finding_outcomes, ()):
        place = {"repository": finding["repository"], "pull": str(finding["pull"]), "at": finding["found"]}
        is_waived = finding["outcome"] == "waived"
        if is_waived and place["repository"] not in taught:
            taught.add(place["repository"])
            for number, text in enumerate(_LESSONS, 1):
                lesson = {"number": number, "text": text, "paths": "[]", "author": chance.choice(AUTHORS), "origin": ""}
                rows[tables.lessons].append(place | lesson)
        if is_waived or (place["repository"] in taught and chance.random() < 0.03):
            use = {"lesson": "L1" if is_waived else "L2", "finding": finding["id"], "waived": is_waived}
            rows[tables.lesson_uses].append(place | use)
