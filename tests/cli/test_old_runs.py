"""What `diffproof runs list` says of the runs that the first release stored."""

import sqlite3
from contextlib import closing

import pytest

from testkit.harness import diffproof
from tests.store.write_schema import SCHEMAS

pytestmark = pytest.mark.slow

CUT_OFF = "506d61d3e8606c35"


@pytest.mark.parametrize("filters", [(), ("--owner", "acme1")])
async def test_a_cost_with_a_reservation_is_an_upper_bound(tmp_path, filters):
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as old:
        never_answered = f"DELETE FROM facts WHERE run = '{CUT_OFF}' AND kind = 'call_settled';"
        old.executescript((SCHEMAS / "0001.sql").read_text() + never_answered)

    rows = (await diffproof("runs", "list", *filters, "--format", "json", data_dir=tmp_path)).json
    assert len(rows) > 1 and [row["id"] for row in rows if row["usd_is_upper_bound"]] == [CUT_OFF]
    lines = (await diffproof("runs", "list", *filters, data_dir=tmp_path)).out.splitlines()
    assert [line.split()[0] for line in lines if "up to 0." in line] == [CUT_OFF]
