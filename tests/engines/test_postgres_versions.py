"""What PostgreSQL's statistics show of a change, and what they hide."""

import json
from time import monotonic

import pytest

from tests.engines.site import wait_until
from tests.engines.standins.engine import only
from tests.support import NOW

pytestmark = only("postgres")

PARTITIONED = """
    CREATE TABLE shop.t (id int) PARTITION BY RANGE (id);
    CREATE TABLE shop.low PARTITION OF shop.t FOR VALUES FROM (0) TO (10) PARTITION BY RANGE (id);
    CREATE TABLE shop.lowest PARTITION OF shop.low DEFAULT;
    CREATE TABLE shop.high (id int); INSERT INTO shop.high VALUES (11)
"""
PLAIN = "CREATE TABLE shop.t (id int)"
INHERITED = f"{PLAIN}; CREATE TABLE shop.child () INHERITS (shop.t)"


@pytest.fixture
def version(engine, site):
    engine.create("shop.other", {"id": "int"})

    def of(name="t"):
        with site.open() as warehouse:
            (table,) = (t for t in warehouse.describe(None, "shop") if t.name == name)
            return warehouse.versions([table])[table.sql]

    return of


@pytest.mark.parametrize(
    ("table", "change"),
    [
        (PLAIN, "INSERT INTO shop.t VALUES (2)"),
        (PLAIN, "UPDATE shop.t SET id = 2"),
        (PLAIN, "DELETE FROM shop.t"),
        (PLAIN, "TRUNCATE shop.t"),
        (PLAIN, "ALTER TABLE shop.t DROP id, ADD id int"),
        (PLAIN, f"DROP TABLE shop.t; {PLAIN}; INSERT INTO shop.t VALUES (2)"),
        (PARTITIONED, "UPDATE shop.t SET id = 2"),
        (PARTITIONED, "TRUNCATE shop.lowest"),
        (PARTITIONED, "ALTER TABLE shop.t ATTACH PARTITION shop.high DEFAULT"),
        (PARTITIONED, "ALTER TABLE shop.t DETACH PARTITION shop.low"),
        (INHERITED, "INSERT INTO shop.child VALUES (2)"),
    ],
)
def test_the_version_follows_the_table_and_no_other(engine, version, table, change):
    engine.load(f"{table}; INSERT INTO shop.t VALUES (1)")
    before = version()
    engine.load("INSERT INTO shop.other VALUES (1); SELECT * FROM shop.t; ANALYZE shop.t")
    assert version().token == before.token is not None
    engine.load(change)
    assert version().token not in (before.token, None)


def test_a_refreshed_materialized_view_has_changed(engine, version):
    engine.load("CREATE MATERIALIZED VIEW shop.t AS SELECT * FROM shop.other")
    before = version().token
    engine.load("INSERT INTO shop.other VALUES (1)")
    assert version().token == before is not None
    engine.load("REFRESH MATERIALIZED VIEW shop.t")
    assert version().token != before


def test_counters_that_come_back_to_their_values_after_a_reset_are_a_change(engine, version):
    reset = "SELECT pg_stat_reset_single_table_counters(CAST('shop.t' AS regclass))"
    engine.load(f"{PLAIN}; INSERT INTO shop.t VALUES (1)")
    before = version().token
    engine.load(reset)
    engine.load("INSERT INTO shop.t VALUES (2)")
    assert version().token != before


def test_the_proof_holds_only_while_nothing_at_all_is_written(engine, version):
    engine.load(f"{PLAIN}; INSERT INTO shop.t VALUES (1)")
    wait_until(lambda: version().proof == version().proof)  # autovacuum may be at work
    with engine.session() as loader:
        loader.execute("SET track_counts = off; BEGIN; UPDATE shop.t SET id = 2")
        before = version()
        loader.execute("COMMIT")
    assert version().token == before.token
    assert version().proof != before.proof


def test_a_load_whose_counts_lag_raises_no_alert_and_is_judged_later(engine, site):
    engine.create("shop.other", {"id": "int"})
    engine.load(
        f"CREATE TABLE shop.t (id int, at timestamptz); INSERT INTO shop.t SELECT 1, '{NOW}'"
    )
    checks = [{"freshness": 20}, {"not_null": "id"}]
    site.check(json.dumps({"tables": {"shop.t": {"time_column": "at", "checks": checks}}}))
    with engine.session() as loader:
        # A session that goes straight on to another transaction keeps its counts back.
        late = f"INSERT INTO shop.t SELECT NULL, TIMESTAMPTZ '{NOW}' + INTERVAL '25 minutes'"
        loader.execute(f"BEGIN; {late}; COMMIT; BEGIN")
        ran = site.check(None, "--if-changed", minutes=30)
        assert (ran.result("freshness")["metric_value"], ran.messages) == (5, [])
    engine.wait_for_counts()
    ran = site.check(None, "--if-changed", minutes=40)
    assert [r["status"] for r in ran.results] == ["PASSED", "FAILED"]


@pytest.mark.parametrize(
    ("setup", "why"),
    [
        ("CREATE VIEW shop.t AS SELECT 1 AS id", "view"),
        (f"{PLAIN}; ALTER TABLE shop.t ENABLE ROW LEVEL SECURITY", "row security"),
        (f"{PLAIN}; ALTER ROLE tablewatch SET track_counts = off", "`track_counts` off"),
        (
            f"{PARTITIONED}; CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w;"
            " CREATE FOREIGN TABLE shop.far PARTITION OF shop.t DEFAULT SERVER s",
            "foreign",
        ),
    ],
)
def test_a_table_that_can_change_unseen_has_no_version(engine, version, setup, why):
    engine.load(setup)
    found = version()
    engine.sql("ALTER ROLE tablewatch RESET track_counts")
    engine.sql("DROP FOREIGN DATA WRAPPER IF EXISTS w CASCADE")
    assert found.token is None
    assert why in found.why_unknown


def test_a_replica_gives_a_size_and_no_version(engine, site, version):
    engine.load(f"{PLAIN}; INSERT INTO shop.t SELECT generate_series(1, 50000)")
    with engine.replica() as port:
        site.connect(port=port)
        found = version()
    assert (found.token, found.proof) == (None, None)
    assert "replica" in found.why_unknown
    assert 25_000 < found.rows < 100_000


@pytest.mark.parametrize("analysed", ["", "ANALYZE shop.t"])
def test_a_large_table_looks_large_whatever_its_statistics_say(engine, version, analysed):
    never = "ALTER TABLE shop.t SET (autovacuum_enabled = false)"
    engine.load(f"{PLAIN}; {never}; INSERT INTO shop.t SELECT generate_series(1, 999); {analysed}")
    engine.load("INSERT INTO shop.t SELECT generate_series(1, 200000)")
    engine.load("SELECT pg_stat_reset()")
    found = version()
    assert 150_000 < found.rows < 300_000
    assert not found.rows_are_exact


def test_a_restart_of_the_server_is_no_load(engine, site):
    engine.create("shop.t", {"id": "int"})
    engine.load("INSERT INTO shop.t VALUES (1)")
    suite = {"tables": {"shop.t": {"time_column": None, "checks": [{"cadence": {"due": "13:00"}}]}}}
    assert site.check(json.dumps(suite)).status == 0
    engine.restart()
    assert site.check(minutes=24 * 60).status == 0
    assert site.check(minutes=26 * 60).status == 1
    engine.load("INSERT INTO shop.t VALUES (2)")
    assert site.check(minutes=27 * 60).status == 0


def test_a_locked_table_holds_up_no_version(engine, version):
    engine.load(f"{PLAIN}; INSERT INTO shop.t VALUES (1)")
    with engine.session() as loader:
        loader.execute("BEGIN; LOCK shop.t")
        started = monotonic()
        assert version("other").token
        assert version().rows is None
        assert monotonic() - started < 20
