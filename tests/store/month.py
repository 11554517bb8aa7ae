"""A month of use that ends with every kind of trouble open, and some messages undelivered.

It uses only what version 0.1.0 had, because that version wrote `formats/1-month.tar.gz`. Run with
that version installed, `python -m tests.store.month` writes the archive if it is missing.
"""

import contextlib
import json
import os
import tarfile
import tempfile
from dataclasses import dataclass
from hashlib import sha1
from pathlib import Path

from tests.dbt.driver import ORDERS, UNIQUE, Dbt, at
from tests.standins.pagerduty import ROUTING_KEY, PagerDuty
from tests.standins.server import Reply, StandIn
from tests.standins.slack import TOKEN, Slack
from tests.support import NOW, Laptop, tablewatch

ARCHIVE = Path(__file__).with_name("formats") / "1-month.tar.gz"
SECRETS = {"CHAT": TOKEN, "PAGER": ROUTING_KEY, "HOOK": "key"}
STEP = 6
"""Hours between runs. All times here are hours after NOW, which is the month's last run."""

LAKE = """
    connection: lake
    team: Platform
    results_table: true
    every: 6h
    thresholds: {window_minutes: 360}
    bronze_tables: ["*"]
    bronze_null_columns: [id]
    tables:
      silver.orders:
        checks:
          - not_null: [customer, email]
          - unique: id
          - accepted_values: {column: status, values: [new, paid]}
          - range: {column: amount, min: 0}
          - range: {column: amount, max: 1000, severity: CRITICAL}
          - range: {column: amount, min: -1000}
          - range: {column: weight, min: 0, by: region, samples: [id]}
          - range: {column: price, min: 0, tolerance: 1%}
          - pattern: {column: email, regex: "@"}
          - expression: amount <> -5
          - expression: amount <> -6
          - expression: {rule: weight >= 0, name: no negative weight}
          - references: {column: customer, to: gold.customers, to_column: id}
          - sql: SELECT id FROM {rows} AS o WHERE amount = -5
          - sql: SELECT id FROM {rows} AS o WHERE amount = -6
          - latency: {from: placed, max_minutes: 30}
          - record_ratio: {to: bronze.events, min: 0.99}
          - reconcile: {to: bronze.events}
          - schema
      silver.clicks:
        checks:
          - anomaly
          - anomaly: {by: region}
          - anomaly: {metric: avg, column: amount}
          - row_count: {by: region}
          - freshness: {max_minutes: 120, by: region}
          - not_null: {column: email, for: 3}
          - not_null: {column: renamed}
          - unique: {column: id, whole_table: true}
      silver.moved:
        checks: [schema, row_count: {by: region}]
      gold.customers:
        time_column: null
        checks: [anomaly, schema, not_null: name]
      gold.gone:
        time_column: null
        checks: [row_count, schema]
"""
DAILY = """
    connection: lake
    team: Finance
    every: 1d
    at: "12:00"
    tables:
      silver.clicks:
        checks: [anomaly, not_null: email, not_null: customer]
"""
SHOP = """
    connection: shop
    every: 6h
    tables: {main.sales: {time_column: null, checks: [row_count]}}
"""
PEOPLE = """
    connection: lake
    monitoring_title: People
    full_table_name: lake.gold.people
    controls_option: keys
    controls: [control_name: id]
    conditions: [job, pay, hired, skills, is_active]
    monitored_changes: [modified_keys, missing_keys, new_keys]
    key_removal_action: remove
"""
PILOTS = """
    connection: lake
    monitoring_title: Pilots
    full_table_name: lake.gold.people
    controls_option: filters
    controls: [{control_name: job, control_link: equals, control_values: [pilot]}]
    conditions: [id]
    monitored_changes: [new_condition, missing_condition]
"""
GONE = json.dumps(
    {
        "monitoring_title": "Versions",
        "full_table_name": "lake.gold.gone",
        "controls_option": "keys",
        "controls": [{"control_name": "id"}],
        "conditions": ["version"],
        "monitored_changes": ["modified_keys"],
    }
)


@dataclass
class Month:
    laptop: Laptop
    slack: Slack
    pager: PagerDuty
    hook: StandIn

    def configure(self):
        settings = {
            "connections": {n: {"type": "duckdb", "path": f"{n}.duckdb"} for n in ("lake", "shop")},
            "destinations": {
                "chat": {"type": "slack", "channel": "#alerts", "url": self.slack.url},
                "pager": {"type": "pagerduty", "url": self.pager.url},
                "hook": {"type": "webhook", "url": self.hook.url, "rows": True},
            },
            "default": ["chat", "pager", "hook"],
            "repeat": "7d",
            "watches": {
                "connection": "lake",
                "settings_table": "lake.gold.settings",
                "allowed_tables": ["lake.gold.*"],
                "allowed_email_domains": ["example.com"],
            },
        }
        self.laptop.write("config/settings.yml", json.dumps(settings))
        for name, text in {"lake": LAKE, "daily": DAILY, "shop": SHOP}.items():
            self.laptop.write(f"config/suites/{name}.yml", text)
        for name, text in {"people": PEOPLE, "pilots": PILOTS}.items():
            self.laptop.write(f"config/watches/{name}.yml", text)

    def load(self, hour, bad_until=0):
        """The lake at that hour. Rows went bad for a while 20 days ago, and again from hour -12."""
        is_broken = -12 < hour <= bad_until
        self.laptop.sql(f"""
            CREATE SCHEMA IF NOT EXISTS gold;
            CREATE TEMP TABLE feed AS
              SELECT range AS n, TIMESTAMP '{NOW:%F %T}' + to_minutes(5 * range) AS time,
                ['EU', 'UK', 'US'][1 + abs(n) % 3] AS region, abs(n) % 6 AS turn,
                (n > -144 AND n <= {bad_until} * 12) OR n BETWEEN -5800 AND -5770 AS bad
              FROM range(-66 * 288, {hour} * 12 + 1);
            CREATE OR REPLACE TABLE silver.orders AS
              SELECT if(bad AND turn = 1, n - 1, n) AS id, region,
                if(bad, [NULL, 999, 1][1 + turn % 3], 1) AS customer,
                if(bad, 'none', 'a@example.com') AS email, if(bad, 'lost', 'paid') AS status,
                if(bad, [-5, 5000][1 + turn % 2], 10) AS amount, if(bad, -1, 1) AS price,
                if(bad AND region <> 'US', -1, 1) AS weight,
                time - to_minutes(if(bad, 90, 5)) AS placed, time AS silver_processed_timestamp
                {", 1 AS added" * is_broken}
              FROM feed WHERE NOT (bad AND turn = 5);
            CREATE OR REPLACE TABLE silver.clicks AS
              SELECT if({is_broken} AND n = -99, -96, n) AS id, region, 1 AS customer,
                if(bad, 900, 10) AS amount, if(bad, NULL, 'a') AS email,
                time AS silver_processed_timestamp {", 1 AS renamed" * (not is_broken)}
              FROM feed WHERE NOT (bad AND region <> 'EU');
            CREATE OR REPLACE TABLE silver.moved AS
              SELECT if(n > -144, 'new', 'old') AS region, time AS silver_processed_timestamp
                {", 1 AS added" * (hour > -12)}
              FROM feed;
            CREATE OR REPLACE TABLE bronze.events AS
              SELECT if(bad, NULL, n) AS id, if(bad, 'x', NULL) AS _corrupt_record,
                time AS bronze_processed_timestamp FROM feed;
            CREATE OR REPLACE TABLE bronze.stalled AS
              SELECT n AS id, time AS bronze_processed_timestamp FROM feed WHERE NOT bad;
            CREATE OR REPLACE TABLE gold.customers AS
              SELECT range AS id, if({is_broken} AND id = 0, NULL, 'a') AS name
              FROM range({100 if is_broken else 500});
            CREATE OR REPLACE TABLE gold.people AS
              SELECT range AS id, if(id = 1 AND {hour} >= 0, 'pilot', 'clerk') AS job,
                1.5::DECIMAL(9, 2) * id AS pay, TIMESTAMPTZ '2020-01-01 10:00:00.5+02' AS hired,
                {{'langs': ['en'], 'level': id / 3}} AS skills, id % 2 = 0 AS is_active
              FROM range(300) WHERE id <> 2 OR {hour} < -24;
            CREATE OR REPLACE TABLE gold.gone AS SELECT 1 AS id, {int(hour > -12)} AS version;
            CREATE OR REPLACE TABLE gold.settings AS
              SELECT 7 AS id, DATE '2026-01-01' AS creation_date, '{GONE}' AS settings;
            CREATE OR REPLACE TABLE bronze.vanished AS FROM bronze.events WHERE id IS NOT NULL;
            {"DROP TABLE gold.gone; DROP TABLE bronze.vanished" * is_broken}
        """)
        shop = self.laptop.folder / "shop.duckdb"
        if is_broken:
            shop.unlink(missing_ok=True)
        elif not shop.exists():
            self.laptop.sql(f"ATTACH '{shop}'; CREATE TABLE shop.main.sales AS SELECT 1 AS id")

    def run(self, hour, *arguments):
        return tablewatch(*arguments, "--now", at(60 * hour).isoformat(), "--json")

    def run_due(self, hour):
        suites = ["lake", "shop", *["daily"] * (hour % 24 == 0)]
        checked = self.run(hour, "check", *(f"config/suites/{s}.yml" for s in suites), "--send")
        if hour % 24 == 0:
            self.run(hour, "watch", "--send")
        return checked

    def live(self):
        for hour in (*range(-30 * 24, -5 * 24, 24), *range(-5 * 24, 1, STEP)):
            self.load(hour)
            if hour == -STEP:
                silence = "--check", "pattern", "--for", "20h", "--reason", "Backfill"
                self.run(hour, "silence", "add", *silence)
                statuses = {ORDERS: "error", UNIQUE: "fail"}
                Dbt(self.laptop).built(60 * hour, statuses, "--send", "--now", at(60 * hour))
            if hour == 0:
                self.slack.down = Reply(503)
            self.run_due(hour)
            if hour == -10 * 24:
                self.run(hour, "report")
        self.run(0, "accept", "config/suites/lake.yml", "--table", "silver.moved")

    def left(self):
        """What the version that lived the month knew at its end, and what others had been told."""
        return {
            "incidents": self.run(0, "status").json["incidents"],
            "results": digest(self.run(0, "history", "--from", "2026-01-01").results),
            "slack": self.slack.messages,
            "pager": self.pager.open,
        }


def digest(results):
    return [len(results), sha1(json.dumps(results, sort_keys=True).encode()).hexdigest()]


@contextlib.contextmanager
def month_on(laptop):
    with Slack() as slack, PagerDuty(calls_a_minute=10**6) as pager, StandIn() as hook:
        (month := Month(laptop, slack, pager, hook)).configure()
        yield month


if __name__ == "__main__":
    os.environ.update({f"TABLEWATCH_SECRET_{name}": value for name, value in SECRETS.items()})
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        (scratch := Laptop(Path(folder))).sql("CREATE SCHEMA bronze; CREATE SCHEMA silver")
        with month_on(scratch) as lived:
            lived.live()
            scratch.write("left.json", json.dumps(lived.left()))
        with tarfile.open(ARCHIVE, "x:gz") as archive:
            archive.add(".tablewatch")
            archive.add("left.json")
