"""A slow or broken table, or a shortage of connections, costs no other table its verdict."""

import signal
import socket
from time import monotonic, sleep

import pytest

from tablewatch.warehouses import retries
from tests.engines.site import finished, wait_until, watch_on
from tests.engines.standins.engine import CLOUDS, only
from tests.engines.standins.process import free_port

SUITE = """
    catalog: lake
    tables: {"shop.*": {time_column: null, checks: [row_count, not_null: id, unique: id]}}
"""


@pytest.fixture
def shop(engine):
    for name in ("a", "z"):
        engine.create(f"shop.{name}", {"id": "int"}, [(1,)])


def slow_view(engine, name, seconds=60):
    engine.sql(f"CREATE VIEW shop.{name} AS SELECT id FROM shop.a, pg_sleep({seconds})")


def slow_table(engine):
    if engine.name == "postgres":
        slow_view(engine, "slow")
    else:
        engine.create("shop.slow", {"id": "int"}, [(1,)])
        engine.service.hang_on = engine.path("shop.slow").rpartition(".")[2]


def foreign_table(engine, port):
    engine.sql(f"""
        CREATE EXTENSION postgres_fdw SCHEMA shop;
        CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw
          OPTIONS (host '127.0.0.1', port '{port}');
        CREATE USER MAPPING FOR PUBLIC SERVER far OPTIONS (password 'none');
        CREATE FOREIGN TABLE shop.far (id bigint) SERVER far;
        CREATE VIEW shop.over_far AS SELECT * FROM shop.far
    """)


def not_passing(ran):
    return {table.lower() for (table, _), status in ran.verdicts.items() if status != "PASSED"}


@only("postgres", *CLOUDS)
def test_a_slow_table_is_given_one_full_timeout(engine, site, shop):
    slow_table(engine)
    site.connect(timeout="5s")
    started = monotonic()
    ran = site.check(SUITE)
    assert monotonic() - started < 3 * 5
    assert not_passing(ran) == {"shop.slow"}
    assert len(ran.results) == 9
    assert all("`timeout` of 5s" in r["details"] for r in ran.results if r["status"] == "ERROR")


@only("postgres")
def test_many_slow_views_take_about_one_timeout_and_hold_up_no_table(engine, site, shop):
    for number in range(3):
        slow_view(engine, f"slow{number}")
    site.connect(timeout="3s")
    started = monotonic()
    ran = site.check(SUITE)
    assert monotonic() - started < 6
    assert not_passing(ran) == {"shop.slow0", "shop.slow1", "shop.slow2"}


@only("postgres")
def test_a_table_that_needs_most_of_its_timeout_gets_it(engine, site, shop):
    slow_view(engine, "slow", 1.5)
    site.connect(timeout="3s", parallel=1)
    assert site.check(SUITE).status == 0


@only("postgres")
def test_a_slow_check_leaves_the_others_on_its_table_their_verdicts(engine, site, shop):
    engine.sql("CREATE FUNCTION shop.slow() RETURNS int STABLE RETURN length(pg_sleep(60)::text)")
    engine.sql("CREATE VIEW shop.b AS SELECT id, shop.slow() AS costly FROM shop.a")
    site.connect(timeout="2s")
    ran = site.check(
        "tables: {shop.b: {time_column: null, checks: [unique: id, not_null: costly]}}"
    )
    assert [result["status"] for result in ran.results] == ["PASSED", "ERROR"]


@only("postgres")
def test_a_foreign_server_that_is_down_is_an_error_of_its_tables(engine, site, shop, monkeypatch):
    monkeypatch.setattr(retries, "PAUSES", (0.01,))
    foreign_table(engine, free_port())
    ran = site.check(SUITE)
    assert not_passing(ran) == {"shop.far", "shop.over_far"}
    assert len(ran.results) == 12
    assert "unavailable" not in ran.stdout


@only("postgres")
def test_a_foreign_server_that_never_answers_holds_no_other_tables_lock(engine, site, shop):
    """Before version 16, a statement cannot be cancelled while it connects to another server."""
    site.connect(timeout="1s")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        foreign_table(engine, silent.getsockname()[1])
        site.write("suite.yml", SUITE)
        checking = site.start("check", "suite.yml")
        wait_until(lambda: engine.is_running('"over_far"'))
        engine.sql("BEGIN; SET LOCAL lock_timeout = '2s'; LOCK shop.a, shop.z; COMMIT")
        assert not_passing(finished(checking)) == {"shop.far", "shop.over_far"}


@only("postgres")
@pytest.mark.parametrize("limit", [1, 2, 3])
def test_statements_queue_on_the_connections_that_a_role_may_have(
    engine, site, shop, monkeypatch, limit
):
    monkeypatch.setattr(retries, "PAUSES", (0.01,))
    for number in range(4):
        slow_view(engine, f"slow{number}", 0.2)
    wait_until(
        lambda: not engine.sql("SELECT 1 FROM pg_stat_activity WHERE usename = 'tablewatch'")
    )
    engine.sql(f"ALTER ROLE tablewatch CONNECTION LIMIT {limit}")
    ran = site.check('tables: {"shop.*": {time_column: null, checks: [row_count: {by: id}]}}')
    assert [result["status"] for result in ran.results] == ["PASSED"] * 6


@only("postgres")
def test_a_run_waits_for_another_that_has_all_the_connections(engine, site, shop):
    engine.sql("ALTER ROLE tablewatch CONNECTION LIMIT 2")
    site.write("suite.yml", SUITE)
    with site.open() as other:
        other.log_in()
        checking = site.start("check", "suite.yml")
        wait_until(lambda: engine.log.read_text().count("too many connections") > 8)
    assert finished(checking).status == 0


@only("postgres", *CLOUDS)
@pytest.mark.parametrize("command", ["check", "watch"])
def test_sigterm_cancels_the_statement_and_records_nothing(engine, site, shop, command):
    slow_table(engine)
    site.write("unit.yml", SUITE if command == "check" else watch_on("lake.shop.slow"))
    process = site.start(command, "unit.yml")
    wait_until(lambda: any("COUNT" in sql for sql in engine.statements))
    process.terminate()
    ran = finished(process)
    assert (ran.status, ran.stdout) == (128 + signal.SIGTERM, "")
    if engine.name == "postgres":
        wait_until(lambda: not engine.is_running('"slow"'), 3)
    else:
        wait_until(lambda: engine.service.cancelled, 3)


@only("databricks")
def test_sigterm_cancels_a_statement_whose_id_is_still_on_its_way(engine, site, shop, monkeypatch):
    slow_table(engine)
    site.write("unit.yml", watch_on("lake.shop.slow"))
    answer = engine.service.answer

    def answer_late(request):
        reply = answer(request)
        if b"COUNT" in request.body:
            process.terminate()
            sleep(0.5)
        return reply

    monkeypatch.setattr(engine.service, "answer", answer_late)
    process = site.start("watch", "unit.yml")
    assert finished(process).status == 128 + signal.SIGTERM
    assert engine.service.cancelled
