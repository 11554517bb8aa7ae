"""On a real server, a load never fails or waits for long because tablewatch is reading."""

import json
import os
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from threading import Event
from time import monotonic, sleep

import pytest

from tablewatch.model.errors import TransientError
from tests.engines.site import finished, wait_until, watch_on
from tests.engines.standins.engine import only

pytestmark = only("postgres")

SOAK_SECONDS = float(os.environ.get("TABLEWATCH_SOAK_SECONDS", 15))
SUITE = '{tables: {"shop.*": {time_column: null, checks: [row_count, not_null: id]}}}'


@pytest.fixture
def shop(engine, site):
    for number in range(4):
        engine.create(f"shop.t{number}", {"id": "int"}, [(1,), (2,)])
    site.write("suite.yml", SUITE)


@pytest.fixture
def loader(engine):
    """It fails rather than wait two seconds for a lock."""
    with engine.session() as session:
        session.execute("SET lock_timeout = '2s'")
        yield session


def slow_while_t0_has_two_rows(engine):
    engine.sql(
        "CREATE VIEW shop.slow AS SELECT id FROM shop.t0"
        " WHERE (SELECT pg_sleep(CASE COUNT(*) WHEN 2 THEN 40 ELSE 0 END) FROM shop.t0) IS NOT NULL"
    )


def statuses(ran):
    return {result["status"] for result in ran.results}


@pytest.mark.parametrize(
    ("definition", "selected"),
    [
        ("", "shop.t*"),
        ("CREATE VIEW shop.both AS SELECT id FROM shop.t0 JOIN shop.t1 USING (id)", "shop.both"),
        (
            "CREATE TABLE shop.whole (id bigint) PARTITION BY LIST (id);"
            " DELETE FROM shop.t0 WHERE id = 2; DELETE FROM shop.t1 WHERE id = 1;"
            " ALTER TABLE shop.whole ATTACH PARTITION shop.t0 FOR VALUES IN (1);"
            " ALTER TABLE shop.whole ATTACH PARTITION shop.t1 FOR VALUES IN (2)",
            "shop.whole",
        ),
    ],
    ids=["tables", "view", "partitions"],
)
def test_a_load_that_locks_tables_in_another_order_is_not_deadlocked(
    engine, site, shop, loader, definition, selected
):
    engine.sql(definition)
    site.write("suite.yml", SUITE.replace("shop.*", selected))
    with loader.transaction():
        loader.execute("TRUNCATE shop.t1")
        checking = site.start("check", "suite.yml")
        wait_until(lambda: "COUNT" in engine.log.read_text() or engine.is_running("COUNT"))
        sleep(1.2)  # a reader that waits has now looked for a deadlock, so the load would find it
        loader.execute("TRUNCATE shop.t0")
        loader.execute("INSERT INTO shop.t0 VALUES (1); INSERT INTO shop.t1 VALUES (2)")
        if "both" in selected:
            loader.execute("INSERT INTO shop.t1 VALUES (1)")
    assert statuses(finished(checking)) == {"PASSED"}


@pytest.mark.parametrize("command", ["check", "watch", "suggest", "doctor"])
def test_a_statement_gives_way_to_a_load_and_comes_back_after_it(
    engine, site, shop, loader, command
):
    slow_while_t0_has_two_rows(engine)
    site.write("config/suites/shop.yml", SUITE)
    site.write("config/watches/slow.yml", watch_on("lake.shop.slow"))
    reading = site.start(command)
    wait_until(lambda: engine.is_running('"slow"'))
    with loader.transaction():
        loader.execute("TRUNCATE shop.t0; INSERT INTO shop.t0 VALUES (7)")
    assert finished(reading).status == 0


def test_a_long_result_that_is_read_slowly_holds_no_lock(engine, warehouse, loader):
    engine.create("shop.many", {"n": "int"})
    engine.repeat("shop.many", {"n": "int"}, [1], 300_000)
    rows = warehouse.stream("SELECT n, repeat('x', 50) FROM shop.many")
    next(rows)
    loader.execute("TRUNCATE shop.many")
    assert sum(1 for _ in rows) == 299_999


def test_a_roles_own_isolation_level_does_not_apply(engine, warehouse):
    engine.sql("ALTER ROLE tablewatch SET default_transaction_isolation = 'serializable'")
    assert warehouse.query("SHOW transaction_isolation") == [("read committed",)]


def test_a_lock_that_lasts_costs_only_its_table_and_only_one_timeout(engine, site, shop, loader):
    site.connect(timeout="2s")
    with loader.transaction():
        loader.execute("LOCK shop.t2")
        started = monotonic()
        ran = site.check()
        assert monotonic() - started < 4
        with site.open() as warehouse, pytest.raises(TransientError, match="lock"):
            warehouse.query("SELECT * FROM shop.t2")
    assert {table for (table, _), s in ran.verdicts.items() if s != "PASSED"} == {"shop.t2"}
    assert "lock" in ran.result("row_count", "shop.t2")["details"]["summary"]


def test_a_locked_table_leaves_the_only_connection_to_the_others(engine, site, shop, loader):
    site.connect(parallel=1)
    with loader.transaction():
        loader.execute("LOCK shop.t0")
        checking = site.start("check", "suite.yml")
        wait_until(lambda: any('"t3"' in sql and '"t0"' not in sql for sql in engine.statements), 9)
    assert statuses(finished(checking)) == {"PASSED"}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_process_that_is_ended_leaves_no_statement_running(engine, site, shop, number):
    slow_while_t0_has_two_rows(engine)
    checking = site.start("check", "suite.yml")
    wait_until(lambda: engine.is_running('"slow"'))
    checking.send_signal(number)
    assert finished(checking).status == (-number if number == signal.SIGKILL else 128 + number)
    wait_until(lambda: not engine.is_running('"slow"'), 3)


def test_a_loader_and_back_to_back_runs_do_not_disturb_each_other(engine, site, loader):
    """Set TABLEWATCH_SOAK_SECONDS for a longer run, and pass -s to see the figures."""
    rows, names = 20_000, [f"shop.t{number}" for number in range(20)]
    busy, fill = names[::2], f"SELECT generate_series(1, {rows})"
    for name in names:
        engine.create(name, {"id": "int"})
        engine.sql(f"INSERT INTO {name} {fill}")
    engine.sql(f"""
        CREATE TABLE shop.whole (id bigint) PARTITION BY RANGE (id);
        CREATE TABLE shop.low PARTITION OF shop.whole FOR VALUES FROM (0) TO (10000);
        CREATE TABLE shop.high PARTITION OF shop.whole DEFAULT;
        INSERT INTO shop.whole {fill};
        CREATE VIEW shop.pair AS SELECT id FROM shop.t2 JOIN shop.t0 USING (id);
        CREATE VIEW shop.slow AS SELECT id FROM shop.t0 WHERE (SELECT pg_sleep(0.4)) IS NOT NULL
    """)
    checks = [{"row_count": {"min": rows, "max": rows}}, {"unique": "id"}]
    tables = {"shop.*": {"time_column": None, "checks": checks}}
    tables["shop.t4"] = {"checks": [{"references": {"column": "id", "to": "shop.t6"}}]}
    missing = "SELECT id FROM {table} EXCEPT SELECT id FROM shop.t12"
    tables["shop.t8"] = {"checks": [{"sql": missing}]}
    site.write("suite.yml", json.dumps({"tables": tables}))
    done, chance, waits = Event(), random.Random(1), []

    def step(name):
        """Takes the exclusive lock by itself first, so that the wait for it can be timed."""
        started = monotonic()
        loader.execute(f"LOCK {name}")
        waits.append(monotonic() - started)
        steps = [f"ALTER TABLE {name} ADD extra int; ALTER TABLE {name} DROP extra"]
        if name == "shop.low":
            steps = [f"TRUNCATE {name}; INSERT INTO {name} SELECT generate_series(1, 9999)"]
        else:
            steps += [f"TRUNCATE {name}; INSERT INTO {name} {fill}"]
        if name not in ("shop.t0", "shop.t2", "shop.low"):  # a view or a parent holds on to those
            steps += [
                f"CREATE TABLE shop.next (id bigint); INSERT INTO shop.next {fill};"
                f" DROP TABLE {name}; ALTER TABLE shop.next RENAME TO {name.partition('.')[2]}"
            ]
        loader.execute(chance.choice(steps))

    def load():
        transactions = 0
        while not done.wait(chance.uniform(0, 0.1)):
            with loader.transaction():
                for name in chance.sample([*busy, "shop.low"], 3):
                    step(name)
                    # A reader looks for a deadlock only once, after a second. From then on, it is
                    # the load that would find one, and be killed for it.
                    sleep(1.3 if chance.random() < 0.15 else chance.uniform(0, 0.1))
            transactions += 1
        return transactions

    runs, verdicts, give_up = [], 0, monotonic() + SOAK_SECONDS
    with ThreadPoolExecutor(1) as threads:
        loading = threads.submit(load)
        try:
            while monotonic() < give_up and not loading.done():
                started = monotonic()
                ran = site.check(minutes=len(runs))
                runs.append(monotonic() - started)
                assert [r for r in ran.results if r["status"] != "PASSED"] == []
                assert len(ran.results) == 23 * 2 + 2
                verdicts += len(ran.results)
                engine.log.write_text("")
        finally:
            done.set()
            transactions = loading.result()
    print(
        f"{transactions} load transactions, {len(waits)} locks: longest wait {max(waits):.2f} s,"
        f" median {median(waits):.3f} s. {len(runs)} runs, {verdicts} verdicts:"
        f" longest run {max(runs):.1f} s, median {median(runs):.1f} s"
    )
    assert transactions > SOAK_SECONDS / 5
    assert max(runs) < 30
