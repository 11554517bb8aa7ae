"""Whatever happens to the table or the warehouse, no change is lost and none invented."""

from time import monotonic

import pytest

from tablewatch import wiring
from tablewatch.cli.options import Options
from tablewatch.notify.direct import DirectTopic
from tablewatch.notify.notifier import Notifier
from tablewatch.pipeline.running import Pipeline
from tablewatch.warehouses.duckdb.engine import DuckDB
from tablewatch.warehouses.errors import QueryFailed
from tablewatch.watches import change_list, reading
from tests.support import NOW

MOVE = "UPDATE hr.people SET project = '{1}' WHERE email = '{0}';".format


@pytest.fixture
def meddle(monkeypatch):
    """Rewrites statements on their way to DuckDB, which lets nobody write while it is read."""
    execute = DuckDB._execute

    def install(rewrite):
        monkeypatch.setattr(DuckDB, "_execute", lambda self, sql: execute(self, rewrite(sql)))

    return install


def is_fetch(sql):
    return "to_json([" in sql


@pytest.mark.parametrize(
    ("fault", "repair", "cause"),
    [
        ("RENAME job TO jobs", "people RENAME jobs TO job", "column `job` does not exist"),
        ("RENAME TO staff", "staff RENAME TO people", "`lake.hr.people` does not exist"),
    ],
)
def test_a_missing_column_or_table_is_an_error_that_keeps_the_snapshot(watch, fault, repair, cause):
    ran = watch.start().run(MOVE("ana", "x") + f"ALTER TABLE hr.people {fault}")
    assert (ran.status, ran.kinds, ran.json["changes"]) == (3, ["error"], [])
    assert cause in ran.messages[0]["text"]
    ran = watch.run(f"ALTER TABLE hr.{repair}")
    assert [change["key"] for change in ran.json["changes"]] == [["ana"]]
    assert sorted(ran.kinds) == ["change", "resolved"]


def test_an_error_is_explained_on_every_run(watch):
    watch.start().run("DROP TABLE hr.people")
    again = watch.run()
    assert (again.status, again.messages) == (3, [])
    assert "`lake.hr.people` does not exist" in again.stderr


def test_a_fetch_that_fails_keeps_the_snapshot(watch, meddle):
    def fail(sql):
        if is_fetch(sql):
            raise QueryFailed("the query failed")
        return sql

    watch.start()
    meddle(fail)
    assert watch.run(MOVE("ana", "x")).kinds == ["error"]
    meddle(str)
    assert watch.seen() == ["modified ana"]


@pytest.mark.parametrize("emptied", [lambda sql: True, is_fetch], ids=["at once", "midway"])
def test_a_table_that_is_being_overwritten_is_read_again(watch, meddle, emptied):
    watch.start("CREATE TABLE hr.nobody AS FROM hr.people LIMIT 0")

    def overwriting(sql):
        empty = not watch.waits and (emptied(sql) or "LIMIT 1" in sql)
        return sql.replace('"people"', '"nobody"') if empty else sql

    meddle(overwriting)
    assert watch.set(wait_if_empty="90s").seen(MOVE("ana", "x")) == ["modified ana"]
    assert watch.waits == [90]


def test_a_table_that_stays_empty_loses_everyone_once(watch):
    assert len(watch.start().seen("DELETE FROM hr.people")) == 4
    assert (watch.seen(), len(watch.waits)) == ([], 1)


def test_values_decide_when_the_table_changes_between_the_two_statements(watch, meddle):
    watch.start("CREATE TABLE hr.later AS FROM hr.people")
    watch.sql(MOVE("ana", "x") + MOVE("bo", "x"))
    watch.sql("UPDATE hr.later SET project = 'y' WHERE email = 'bo'")
    meddle(lambda sql: sql.replace('"people"', '"later"') if is_fetch(sql) else sql)
    assert [(c["key"], c["after"]["project"]) for c in watch.changes()] == [(["bo"], "y")]
    meddle(str)
    assert watch.seen() == ["modified ana", "modified bo"]


def test_another_hash_only_causes_more_fetching(watch, meddle):
    watch.start("INSERT INTO hr.people SELECT range, 'p', 'j', 'c' FROM range(60)")
    meddle(lambda sql: sql.replace("hash(", "hash(1, "))
    assert watch.seen(MOVE("ana", "x")) == ["modified ana"]
    assert watch.facts["rows_fetched"] == 64
    assert (watch.seen(), watch.facts["rows_fetched"]) == ([], 0)


def test_past_the_row_limit_it_refuses_without_fetching(watch, meddle, monkeypatch):
    statements = []
    meddle(lambda sql: statements.append(sql) or sql)
    monkeypatch.setattr(reading, "MAX_ROWS", 3)
    ran = watch.run()
    assert ran.status == 3
    assert "selects 4 rows, and the limit is 3" in ran.messages[0]["text"]
    assert not any(map(is_fetch, statements))


def test_a_key_that_tells_no_rows_apart_is_refused(watch):
    ran = watch.run("INSERT INTO hr.people SELECT 'ana', range, 'j', 'c' FROM range(260000)")
    assert "too many rows share one key" in ran.messages[0]["text"]


def test_changes_past_the_limit_of_the_list_are_still_counted(watch, monkeypatch):
    monkeypatch.setattr(change_list, "MAX_LISTED", 3)
    ran = watch.start().run("UPDATE hr.people SET job = 'x'")
    assert len(ran.json["changes"]) == 3
    assert "4 changes" in ran.messages[0]["title"]
    assert "1 change counted but not listed" in ran.stderr


def test_a_run_out_of_time_is_an_error_that_keeps_the_snapshot(watch, meddle):
    watch.start().sql(MOVE("ana", "x"))
    deployment = Options(duckdb=watch.laptop.lake).deployment
    journal, later = deployment.journal, NOW.replace(minute=1, second=30)
    (unit,) = wiring.units(deployment, "watches", [watch.laptop.folder / "watch.json"]).units
    topic = DirectTopic(Notifier(journal, deployment.settings, deployment.secrets, []), later)
    meddle(lambda sql: "SELECT sum(range) FROM range(1e13::BIGINT)" if is_fetch(sql) else sql)
    Pipeline(journal, topic, "dev", deadline=monotonic() + 1).run(unit, later)
    (incident,) = journal.latest(journal.head(unit.id).value).open
    assert "time limit" in incident.finding.summary
    meddle(str)
    assert watch.seen() == ["modified ana"]


def reloading(watch, meddle, sizes):
    """The table holds this many of its rows after each wait."""
    watch.start("INSERT INTO hr.people SELECT range, 'p', 'j', 'c' FROM range(1000)")
    for step, size in enumerate(sizes):
        watch.sql(f"CREATE TABLE hr.step{step} AS FROM hr.people ORDER BY rowid LIMIT {size}")
    meddle(lambda sql: sql.replace('"people"', f'"step{min(len(watch.waits), len(sizes) - 1)}"'))


@pytest.mark.parametrize("sizes", [[0, 500, 1004], [300, 600, 900, 1004], [890, 1004]])
def test_a_table_that_is_partly_reloaded_loses_nobody(watch, meddle, sizes):
    reloading(watch, meddle, sizes)
    assert watch.seen() == []


def test_a_large_loss_is_reported_once_two_reads_agree(watch, meddle):
    reloading(watch, meddle, [300, 500, 500])
    assert (len(watch.seen()), len(watch.waits)) == (504, 2)


def test_a_few_keys_are_not_missed_while_their_table_is_reloaded(watch, meddle):
    watch.set(controls=[{"control_name": "email", "control_values": ["ana", "999"]}])
    reloading(watch, meddle, [500, 700, 1004])
    assert watch.seen() == []


def test_a_reload_that_goes_on_and_on_is_an_error_that_keeps_the_snapshot(watch, meddle):
    reloading(watch, meddle, [*range(100, 800, 100)])
    assert "as during a reload" in watch.run().messages[0]["text"]
    meddle(str)
    assert watch.seen() == []


def test_a_small_loss_is_reported_without_waiting(watch):
    assert watch.start().seen("DELETE FROM hr.people WHERE email = 'bo'") == ["missing bo"]
    assert watch.waits == []
