import json

import pytest

from tablewatch import wiring
from tablewatch.cli.options import Options
from tablewatch.warehouses.duckdb.engine import DuckDB

SETTINGS = """
    watches:
      settings_table: lake.ops.settings
      monitors_table: lake.ops.monitors
      team: Analytics
      allowed_tables: ["lake.hr.*"]
      allowed_email_domains: [example.com]
"""
CHANGE = "UPDATE hr.people SET job = job || '+' WHERE email = 'ana';"


class Analysts:
    def __init__(self, watch):
        self.watch = watch
        self.minutes = 0

    def insert(self, row_id, text=None, **settings):
        text = (text or json.dumps(self.watch.settings | settings)).replace("'", "''")
        self.watch.sql(f"INSERT INTO ops.settings VALUES ({row_id}, now(), '{text}')")

    def run(self, sql="SELECT 1"):
        self.watch.sql(sql)
        self.minutes += 1
        return self.watch.laptop.run("watch", minutes=self.minutes)

    def changed(self, sql=CHANGE):
        return [change["watch"] for change in self.run(sql).json["changes"]]

    def units(self):
        deployment = Options(duckdb=self.watch.laptop.lake).deployment
        return {unit.id.name: unit for unit in wiring.units(deployment, "watches").units}


@pytest.fixture
def analysts(watch):
    watch.laptop.write("config/settings.yml", SETTINGS)
    watch.sql(
        "CREATE SCHEMA ops; CREATE TABLE ops.monitors (monitoring_id INT, monitor TEXT);"
        "CREATE TABLE ops.settings (id INT, creation_date TIMESTAMP, settings TEXT)"
    )
    analysts = Analysts(watch)
    analysts.insert(1)
    return analysts


@pytest.mark.parametrize("kind", ["TEXT", "JSON"])
def test_an_inserted_watch_runs_at_once(analysts, kind):
    ran = analysts.run(f"ALTER TABLE ops.settings ALTER settings TYPE {kind}")
    assert (ran.status, [watch["name"] for watch in ran.json["watches"]]) == (0, ["table-1"])
    assert analysts.changed() == ["table-1"]


def test_listing_the_watches_does_not_touch_the_warehouse(analysts, monkeypatch):
    analysts.run()
    monkeypatch.setattr(DuckDB, "_execute", lambda *_: pytest.fail("it was queried"))
    assert analysts.units()["table-1"].owner.team == "Analytics"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"text": '{"monitoring_title": “x"}'}, "a curly quote"),
        ({"text": "[]"}, "must be a mapping"),
        ({"full_table_name": "lake.payroll.salaries"}, "not in `allowed_tables`"),
        ({"full_table_name": "lake.hr.x.salaries"}, "not in `allowed_tables`"),
        ({"full_table_name": "hr.people"}, "not in `allowed_tables`"),
        ({"monitors": ["me@notexample.com"]}, "not in `allowed_email_domains`"),
        ({"monitors": ["me@example.com.example.org"]}, "not in `allowed_email_domains`"),
        ({"monitors": ["me@example.org,me@example.com"]}, "not one email address"),
        ({"connection": "payroll"}, "`connection` cannot be set"),
        ({"where": "job IN (SELECT job FROM payroll.salaries)"}, "not SQL"),
        ({"team": "Finance"}, "`team` cannot be set"),
        ({"name": "table-1"}, "`name` cannot be set"),
        ({"row_id": "NULL"}, "it has no id"),
        ({"row_id": 1, "conditions": ["city"]}, "an older row has the same id"),
    ],
)
def test_a_bad_row_is_reported_and_stops_no_other(analysts, row, cause):
    analysts.insert(**{"row_id": 2} | row)
    ran = analysts.run()
    assert (ran.status, ran.kinds) == (3, ["error"])
    assert cause in ran.messages[0]["text"]
    assert analysts.changed() == ["table-1"]


def test_a_row_that_is_broken_for_a_while_keeps_its_snapshot(analysts):
    analysts.run()
    assert analysts.changed(CHANGE + "UPDATE ops.settings SET settings = settings || '!'") == []
    assert analysts.changed("UPDATE ops.settings SET settings = rtrim(settings, '!')") == [
        "table-1"
    ]


def test_an_unreadable_table_retires_nothing(analysts):
    analysts.run()
    ran = analysts.run(CHANGE + "DROP TABLE ops.settings")
    assert (ran.status, ran.kinds) == (3, ["error", "change"])


def test_a_table_that_is_empty_once_retires_nothing(analysts):
    analysts.run()
    analysts.run(CHANGE + "DELETE FROM ops.settings")
    analysts.insert(1)
    assert analysts.changed("SELECT 1") == ["table-1"]


def test_a_deleted_row_is_retired(analysts):
    analysts.insert(2)
    analysts.run()
    assert analysts.changed(CHANGE + "DELETE FROM ops.settings WHERE id = 2") == ["table-1"]
    assert "table-2" not in analysts.watch.laptop.run("status").stdout


def test_narrowing_the_allowed_tables_takes_effect_before_the_next_read(analysts):
    analysts.run()
    analysts.watch.laptop.write("config/settings.yml", SETTINGS.replace("hr.*", "sales.*"))
    assert not hasattr(analysts.units()["table-1"], "recipients")


def test_the_monitors_table_overrides_the_list_within_the_allowed_domains(analysts):
    analysts.insert(2)
    analysts.run("INSERT INTO ops.monitors VALUES (1, 'b@example.com'), (1, 'a@example.com')")
    assert analysts.units()["table-1"].recipients() == ["a@example.com", "b@example.com"]
    assert analysts.units()["table-2"].recipients() == ["lead@example.com"]
    ran = analysts.run("INSERT INTO ops.monitors VALUES (1, 'me@example.org')")
    assert "not in `allowed_email_domains`" in ran.messages[0]["text"]


@pytest.mark.parametrize("guard", ["allowed_tables", "allowed_email_domains"])
def test_both_guards_are_required(analysts, guard):
    analysts.watch.laptop.write("config/settings.yml", SETTINGS.replace(guard, f"# {guard}"))
    ran = analysts.run()
    assert ran.status == 2
    assert f"needs `{guard}`" in ran.stderr
