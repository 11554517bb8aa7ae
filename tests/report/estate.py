"""Weeks in the life of several teams' tables, committed through the real pipeline.

To look at its report: `python -m tests.report.estate report.html`. At the end of the story:

- `bronze.orders` has stalled, and tables of three teams downstream fail because of it;
- the suite `marketing` cannot reach its warehouse, `archive` has not run for two days, and
  `events` is waiting on its budget;
- a nightly load of `finance.ledger` is missing, and seven segments of `finance.rates` fail;
- `silver.customers` has old duplicates that linger, and `bronze.clicks` is silenced.
"""

import random
import sys
from datetime import UTC, datetime, time, timedelta
from math import cos, pi
from pathlib import Path

from tablewatch.config.matching import Match
from tablewatch.dbt.summary import RunSummary
from tablewatch.model.changes import ChangeSet
from tablewatch.model.errors import TransientError
from tablewatch.model.findings import Finding, Key, Owner, Severity, Status, recovery
from tablewatch.model.lineage import Lineage
from tablewatch.model.log import UnitId, Usage
from tablewatch.model.schedule import Schedule
from tablewatch.model.units import Observation, Unit
from tablewatch.model.words import duration
from tablewatch.oncall.acknowledgements import Acknowledgement, acknowledge
from tablewatch.oncall.silences import add_silence
from tablewatch.pipeline.running import Pipeline
from tablewatch.report import build
from tablewatch.store.journal import Journal
from tablewatch.store.memory import MemoryStore
from tests.notify.world import NoTopic
from tests.support import NOW

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
FEEDS = ("orders", "orders_archive", "payments", "customers", "clicks", "shipments", "refunds")
MARTS = {
    "gold.revenue": ("Finance", ["silver.orders", "silver.payments"]),
    "gold.margins": ("Finance", ["gold.revenue", "silver.shipments"]),
    "gold.cohorts": ("Growth", ["silver.orders", "silver.customers"]),
    "gold.funnel": ("Growth", ["silver.orders", "silver.clicks"]),
}
PARENTS = {f"silver.{feed}": [f"bronze.{feed}"] for feed in FEEDS}
PARENTS |= {name: parents for name, (_, parents) in MARTS.items()}
STALE_FOR = {"bronze.orders": 5, "silver.orders": 4, "gold.revenue": 3, "gold.cohorts": 3}
STALE_FOR |= {"gold.funnel": 2, "gold.margins": 1, "bronze.clicks": 1}
"""In hours, at the end."""


class Scripted(Unit):
    def __init__(self, monitor, name, every, team, observe, relation=None):
        self.id, self.schedule, self._observe = UnitId(monitor, name), Schedule(every), observe
        self.owner, self.catalog, self.relation = owner(team), "shop", relation
        self.bundle, self.scheduled = name if monitor == "checks" else None, monitor != "dbt"
        self.uses = "ads" if name.startswith("marketing") else None

    def observe(self, run):
        yield self._observe(run)


def owner(team):
    return Owner(team, f"https://example.com/runbooks/{team.lower()}-and-growth")


def verdict(table, check, team, fails, summary, metric=None, value=None, limit=None, **more):
    key = Key(table, check, more.pop("name", ""), more.pop("segment", None))
    fields = {"status": Status.FAILED if fails else Status.PASSED, "severity": Severity.CRITICAL}
    return Finding(
        key=key,
        summary=summary,
        owner=owner(team),
        relation=f"shop.{table}",
        metric_name=metric,
        metric_value=value,
        threshold_value=limit,
        **fields | more,
    )


def observed(findings, **more):
    teams = {finding.relation: finding.owner.team for finding in findings}
    parents = {f"shop.{n}": [f"shop.{p}" for p in ps] for n, ps in PARENTS.items()}
    lineage = Lineage(parents={n: ps for n, ps in parents.items() if n in teams}, teams=teams)
    usage = Usage(
        statements=3, seconds=0.2 * len(teams), bytes_scanned=9**8, tables_read=len(teams)
    )
    return Observation(findings, lineage=lineage, usage=usage, **more)


class Estate:
    def __init__(self, end=NOW, days=23, step=HOUR):
        self.end, self.chance = end, random.Random(4)
        self.journal = Journal(store := MemoryStore())
        store.clock = end.timestamp
        self.pipeline = Pipeline(self.journal, NoTopic(), "prod")
        self.units = [
            Scripted("checks", "lake", step, "Platform", self.lake),
            Scripted("checks", "marts", step, "Finance", self.marts),
            Scripted("checks", "finance", step, "Finance", self.finance),
            Scripted("checks", "marketing", 6 * HOUR, "Growth", self.marketing),
            Scripted("checks", "events", 6 * HOUR, "Growth", self.events),
            Scripted("checks", "archive", DAY, "Platform", self.archive),
            Scripted("watches", "prices", DAY, "Finance", self.prices, "shop.finance.prices"),
            Scripted("watches", "access", DAY, "Security", self.quiet, "shop.admin.grants"),
            Scripted("dbt", "shop", DAY / 2, "Finance", self.dbt),
        ]
        for unit in self.units:
            last = end - 3 * DAY if unit.id.name == "archive" else end
            every = unit.schedule.every
            for back in range(days * DAY // every, -1, -1):
                report = self.pipeline.run(unit, unit.schedule.slot(last - back * every))
                assert (report.commits, report.troubles) == (1, [])
        self.acknowledge("lake", "bronze.orders", "oncall", "The loader's token expired")
        match, ends = Match(table="bronze.clicks"), end + 3 * HOUR
        add_silence(store, match, "Moving the topic", end - 2 * HOUR, ends, end, by="platform")

    def page(self):
        return build(self.journal, "prod", self.end).html

    def acknowledge(self, suite, table, by, reason):
        entry = self.journal.latest(self.journal.head(UnitId("checks", suite)).value)
        chosen = {i.id: i.finding.status for i in entry.open if i.finding.key.table == table}
        at = self.end - 4 * HOUR
        new = Acknowledgement(by=by, at=at, reason=reason, incidents=chosen, number=entry.number)
        acknowledge(self.journal.store, entry.unit, new, entry.open)

    def hours_left(self, run):
        return (self.end - run.time) / HOUR

    def feed(self, run, table, team):
        """Its freshness and row count. `silver.payments` has had short stalls."""
        left = self.hours_left(run)
        stalled = STALE_FOR.get(table, -1) - left + 1
        for start, hours in ((30, 2), (240, 3), (246, 0.5), (400, 9)) * (
            table == "silver.payments"
        ):
            stalled = start - left + 1 if start - hours < left <= start else stalled
        age = 60 * stalled + 7 if stalled >= 1 else self.chance.uniform(2, 12)
        words = f"the newest row is {duration(timedelta(minutes=round(age)))} old (limit 30m)"
        yield verdict(table, "freshness", team, age > 30, words, "age_minutes", age, 30)
        usual = 4000 - 1500 * cos(run.time.hour * pi / 12)
        rows = round(usual * self.chance.uniform(0.9, 1.1))
        bounds = {"expected_min": 2000, "expected_max": 7000}
        words, nearer = f"{rows:,} rows (expected 2,000 to 7,000)", 2000 if rows < 4500 else 7000
        yield verdict(
            table, "row_count", team, False, words, "row_count", rows, nearer, details=bounds
        )

    def lake(self, run):
        findings, left = [], self.hours_left(run)
        for table in (f"{layer}.{feed}" for layer in ("bronze", "silver") for feed in FEEDS):
            findings += self.feed(run, table, "Platform")
            findings.append(verdict(table, "schema", "Platform", False, "12 columns, unchanged"))
        repeats = 41 if left <= 120 else 0
        findings.append(
            verdict(
                *("silver.customers", "unique", "Platform", repeats),
                *(f"{repeats} rows repeat a key", "duplicate_rows", repeats, 0),
                name="id",
                severity=Severity.WARNING,
                lingering=left <= 100,
                notes=(
                    "SELECT id, count(*) FROM silver.customers GROUP BY id HAVING count(*) > 1",
                ),
            )
        )
        return observed(findings)

    def marts(self, run):
        return observed(
            [f for name, (team, _) in MARTS.items() for f in self.feed(run, name, team)]
        )

    def finance(self, run):
        findings = [*self.nightly(run)]
        for number in range(9):
            bad = 3 + number if number < 7 and self.hours_left(run) <= 8 else 0
            words = f"in one `currency`, {bad} rows are outside 0 to 100"
            findings.append(
                verdict(
                    *("finance.rates", "range", "Finance", bad, words, "bad_rows", bad, 0),
                    name="rate",
                    segment=f"secret-{number}",
                    severity=Severity.WARNING,
                    private=("secret-row",),
                )
            )
        learning = {"status": Status.SKIPPED, "details": {"learning": True}}
        findings.append(verdict("finance.budgets", "volume", "Finance", 0, "learning", **learning))
        return observed(findings)

    def nightly(self, run):
        """One load came late, one was small, and the last has not come."""

        def load(day):
            minutes = random.Random(day.toordinal()).randrange(100, 160)
            late = (self.end.date() - day).days == 9
            return datetime.combine(day, time(), UTC) + timedelta(minutes=minutes + 240 * late)

        loads = (load(run.time.date() - back * DAY) for back in range(3))
        last = next(each for each in loads if each <= run.time and each.date() < self.end.date())
        due = datetime.combine(last.date() + DAY, time(3), UTC)
        details = {"habit": "nightly, by 03:00", "last_load": last, "due": due}
        age, table = run.time - last, "finance.ledger"
        words = f"the last load was {duration(age)} ago"
        figures = "age_minutes", age.total_seconds() / 60
        yield verdict(table, "cadence", "Finance", run.time > due, words, *figures, details=details)
        is_small = (self.end - last).days == 4
        rows = 9000 if is_small else random.Random(last.toordinal()).randrange(48_000, 54_000)
        details = {"load": last, "expected": 51_000, "expected_min": 44_000, "expected_max": 58_000}
        words = f"the last load has {rows:,} rows (expected 44,000 to 58,000)"
        yield verdict(table, "volume", "Finance", is_small, words, "rows", rows, details=details)

    def marketing(self, run):
        if self.hours_left(run) <= 6 or 290 < self.hours_left(run) < 310:
            failure = TransientError("the warehouse cannot be reached", "secret-host")
            failure.connection = "ads"
            raise failure
        tables = ("ads.campaigns", "ads.spend")
        return observed([f for table in tables for f in self.feed(run, table, "Growth")])

    def events(self, run):
        findings = list(self.feed(run, "app.events", "Growth"))
        if self.hours_left(run):
            return observed(findings)
        why = "connection `app` has used its daily budget"
        waiting = {"status": Status.SKIPPED, "details": {"waiting": True}}
        checks = [finding.key[:2] for finding in findings]
        waits = [verdict(*key, "Growth", 0, f"waiting: {why}", **waiting) for key in checks]
        return observed(waits, waiting=why)

    def archive(self, run):
        return observed(list(self.feed(run, "archive.invoices", "Platform")))

    def prices(self, run):
        if run.time.day % 4:
            return Observation()
        about = {"title": "Price changes", "table": "shop.finance.prices", "key_columns": ["sku"]}
        counts = {"modified_keys": run.time.day, "new_keys": 2}
        return Observation(
            changes=ChangeSet(**about, columns=[], counts=counts, blob=run.write("rows", b""))
        )

    def quiet(self, run):
        return Observation()

    def dbt(self, run):
        fails, id = self.hours_left(run) in (0, 96), f"{run.time:%m%d%H}"
        summary = RunSummary(
            id=id,
            project="shop",
            environment="prod",
            job="Twice daily",
            team="Finance",
            status="error" if fails else "success",
            link=f"https://example.com/runs/{id}",
            seconds=131,
            counts={"success": 40, "error": 1, "skipped": 2} if fails else {"success": 43},
            failed=[("forecast", "error")] * fails,
            slowest=[("revenue", 63.5), ("cohorts", 41.2), ("funnel", 12.4)],
        )
        words = "model ended in an error; 2 nodes skipped because of it; cause: missing column"
        finding = verdict("forecast", "model", "Finance", True, words, details={"run_id": id})
        finding.relation, finding.headline = "shop.ml.forecast", "dbt shop, prod"
        lineage = Lineage(
            parents={"shop.ml.forecast": ["shop.finance.ledger", "shop.finance.prices"]},
            exposures={"Board pack": ["shop.ml.forecast", "shop.gold.margins"]},
            teams={"shop.ml.forecast": "Finance"},
        )
        finding = finding if fails else recovery(finding.key, f"passed in run {id}")
        return Observation([finding], lineage=lineage, facts=summary.facts())


if __name__ == "__main__":
    now = Schedule(HOUR).slot(datetime.now(UTC))
    Path(sys.argv[1]).write_text(Estate(now, days=45).page(), encoding="utf-8")
