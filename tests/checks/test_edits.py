"""No sequence of edits to a suite causes an error, or opens or closes an incident falsely."""

import json
from random import Random

import pytest

from tests.checks.test_anomaly import feed

# Each check, and whether the data fails it. The same few rows are bad for every rule that fails.
CHECKS = [
    ({"range": {"column": "amount", "min": 0}}, True),
    ({"range": {"column": "amount", "min": 1, "max": 1000}}, True),
    ({"range": {"column": "amount", "max": 1000}}, False),
    ({"not_null": {"column": "amount"}}, False),
    ({"not_null": {"column": "code"}}, True),
    ({"unique": {"columns": ["ts", "n"]}}, False),
    ({"expression": {"rule": "amount > 0"}}, True),
    ({"row_count": {"min": 1}}, False),
    ({"row_count": {"max": 1}}, True),
    ({"freshness": {"max_minutes": 300}}, False),
    ({"anomaly": {"metric": "distinct_count", "column": "region"}}, False),
    ({"sql": {"query": "SELECT * FROM {rows} AS r WHERE amount < 0"}}, True),
    ({"schema": {}}, False),
]
RULES = ("range", "not_null", "unique", "expression", "sql")
TABLE_SETTINGS = {
    "where": [None, "n < 1000", "n >= 0"],
    "time_column": ["ts", "ts_text", "ts_seconds"],
    "timezone": ["UTC", "Etc/UTC"],
    "thresholds": [None, {"window_minutes": 120}],
}


class Editor:
    def __init__(self, rng):
        self.rng, self.checks, self.table = rng, {}, {"time_column": "ts"}
        for _ in range(5):
            self.add()

    def add(self):
        place = self.rng.randrange(len(CHECKS))
        self.checks.setdefault(place, {"name": f"check {place}"} if self.rng.random() < 0.4 else {})

    def edit(self):
        """Returns the checks whose incidents it may close as removed, or open again."""
        rng = self.rng
        place = rng.choice(list(self.checks))
        options, kind = self.checks[place], next(iter(CHECKS[place][0]))
        match rng.choice(["add", "remove", "reorder", "table", "option", "option", "by", "name"]):
            case "add":
                before = set(self.checks)
                self.add()
                return self.checks.keys() - before
            case "remove" if len(self.checks) > 1:
                del self.checks[place]
                return {place}
            case "reorder":
                self.checks = dict(rng.sample(list(self.checks.items()), len(self.checks)))
            case "table":
                setting = rng.choice(list(TABLE_SETTINGS))
                self.table[setting] = rng.choice(TABLE_SETTINGS[setting])
            case "option":
                choices = {"severity": "WARNING", "max_segments": 9}
                if kind in RULES:
                    choices |= {"samples": "n", "tolerance": 1, "window_only": True}
                    choices |= {"whole_table": True}
                self._toggle(options, *rng.choice(list(choices.items())))
            case "by" if kind not in ("sql", "schema"):
                self._toggle(options, "by", "region")
                return {place}
            case "name":
                self._toggle(options, "name", f"check {place}")
                return {place}
        return set()

    def suite(self):
        checks = [CHECKS[place][0] | options for place, options in self.checks.items()]
        table = {key: value for key, value in self.table.items() if value}
        return json.dumps({"every": "1h", "tables": {"silver.events": table | {"checks": checks}}})

    def _toggle(self, options, name, value):
        if options.pop(name, None) is None:
            options[name] = value


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_any_edits(laptop, seed):
    feed(laptop, "silver.feed", since="2026-03-04")
    laptop.sql("""
        CREATE TABLE silver.events AS
        SELECT * REPLACE (CASE WHEN n < 4 THEN -1 ELSE amount END AS amount),
            CASE WHEN n >= 4 THEN 1 END AS code, ts::TEXT AS ts_text, epoch(ts) AS ts_seconds
        FROM silver.feed
    """)
    editor = Editor(Random(seed))
    laptop.check(editor.suite())
    for hour in range(1, 20):
        had = set(editor.checks)
        touched = editor.edit()
        ran = laptop.check(editor.suite(), minutes=60 * hour)
        assert ran.status in (0, 1), ran.stdout + ran.stderr
        results = iter(ran.results)
        for place, options in editor.checks.items():
            for result in [next(results) for _ in range(2 if "by" in options else 1)]:
                is_failing = CHECKS[place][1]
                assert (result["status"] == "FAILED") == is_failing, result
                if place not in touched:
                    assert result["state_change"] == ("STILL_FAILING" if is_failing else "STILL_OK")
        endings = [message["title"] for message in ran.messages if message["kind"] == "resolved"]
        assert all("no longer monitored" in title or "closed for" in title for title in endings)
        assert not endings or any(CHECKS[place][1] for place in touched & had)
