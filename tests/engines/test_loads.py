"""`auto` and `drift` give the same verdicts on every engine."""

import json
from datetime import timedelta

from tests.support import NOW

COLUMNS = {"amount": "decimal", "weight": "float", "country": "text", "paid": "bool"}
SUITE = {"catalog": "lake", "every": "1d", "auto": "silver.*"}
SUITE["tables"] = {"silver.*": {"checks": ["drift"]}}


def load(engine, columns, days_ago, copies=1, scale=1, country="FR"):
    """Forty rows at 03:00, of which half are from that country."""
    at = NOW - timedelta(days=days_ago, hours=9)
    for row in [(5 * scale, 0.0, "DE", True), (7 * scale, 2.5, country, False)]:
        engine.repeat("silver.sales", columns, (*row, at)[: len(columns)], 20 * copies)


def summaries(ran):
    failed = (result for result in ran.results if result["status"] in ("FAILED", "ERROR"))
    return {result["check_type"]: json.loads(result["details"])["summary"] for result in failed}


def test_a_tables_own_past_shows_late_odd_and_drifting_loads(site, engine):
    columns = COLUMNS | {"loaded_at": "timestamptz"}
    days = (NOW - timedelta(days=days_ago, hours=9) for days_ago in range(1, 16))
    rows = [(*row, at) for at in days for row in [(5, 0.0, "DE", True), (7, 2.5, "FR", False)]]
    engine.create("silver.sales", columns, rows * 20)
    load(engine, columns, 0)
    assert set(site.check(json.dumps(SUITE)).verdicts.values()) == {"PASSED"}
    load(engine, columns, -1, copies=3, scale=100, country="fr")
    ran = site.check(minutes=1440)
    found = summaries(ran)
    assert found["volume"].startswith("120 rows; Wednesdays bring about 40")
    assert "is about 100 times its usual size" in found["drift"]
    assert "has a new value in 50%" in found["drift"]
    assert summaries(site.check(minutes=2 * 1440))["cadence"].startswith("due by 04:")
    for message in ran.messages:
        assert engine.sql(next(n for n in message["text"].split("\n") if "SELECT" in n).strip())


def test_a_load_that_was_written_twice_is_named(site, engine):
    columns = {"amount": "decimal", "country": "text", "loaded_at": "timestamptz"}
    days = [(day, NOW - timedelta(days=day, hours=9)) for day in [*range(16), 0]]
    rows = [(100 * day + n, "DE", at) for day, at in days for n in range(20)]
    engine.create("silver.sales", columns, rows)
    found = summaries(site.check(json.dumps(SUITE | {"tables": {}})))
    assert found["volume"].endswith("written twice, as 20 rows repeat another")


def test_a_table_without_a_time_column_is_followed_by_its_totals(site, engine):
    engine.create("silver.sales", COLUMNS)
    load(engine, COLUMNS, 0, copies=3)
    due = {"silver.*": {"checks": ["drift", {"cadence": {"due": "06:00"}}]}}
    assert site.check(json.dumps(SUITE | {"tables": due})).status == 0
    load(engine, COLUMNS, 0)
    assert site.check(minutes=1440).status == 0
    engine.create("silver.sales", COLUMNS)
    assert summaries(site.check(minutes=2 * 1440)) == {
        "volume": "the table has 0 rows; it usually has about 160"
    }
