"""What is particular to PostgreSQL: TLS, read-only transactions and its own types."""

import shutil

import pytest

from tablewatch.model.errors import Failure
from tablewatch.warehouses import retries
from tablewatch.warehouses.errors import QueryFailed
from tests.engines.standins.engine import only

pytestmark = only("postgres")


def test_by_default_a_server_must_have_a_trusted_certificate(engine, site):
    site.connect(sslrootcert=None)
    with site.open() as warehouse, pytest.raises(Failure, match="cannot set up TLS"):
        warehouse.log_in()
    shutil.copy(engine.connection["sslrootcert"], site.folder / "config/ours.pem")
    site.connect(sslrootcert="ours.pem")
    with site.open() as warehouse:
        assert warehouse.query("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()") == [
            (True,)
        ]


def test_a_function_that_writes_is_stopped(engine, warehouse):
    engine.create("shop.orders", {"id": "int"}, [(1,)])
    engine.sql(
        "CREATE FUNCTION shop.tidy() RETURNS int LANGUAGE sql"
        " AS 'DELETE FROM shop.orders RETURNING 1'"
    )
    with pytest.raises(QueryFailed, match="ReadOnlySqlTransaction"):
        warehouse.query("SELECT shop.tidy()")


def test_a_conflict_that_lasts_is_retried_and_then_fails_only_its_query(
    engine, warehouse, monkeypatch
):
    monkeypatch.setattr(retries, "PAUSES", (0.01,))
    engine.create("shop.orders", {"id": "int"})
    engine.sql(
        "CREATE FUNCTION shop.clash() RETURNS int LANGUAGE plpgsql"
        " AS 'BEGIN RAISE serialization_failure; END'"
    )
    with pytest.raises(QueryFailed, match="SerializationFailure, after 2 attempts"):
        warehouse.query("SELECT shop.clash()")


def test_a_dropped_connection_is_replaced(engine, warehouse):
    [(process,)] = warehouse.query("SELECT pg_backend_pid()")
    engine.sql(f"SELECT pg_terminate_backend({process}, 5000)")
    assert warehouse.query("SELECT 1") == [(1,)]


def test_another_catalog_than_the_connections_database_is_refused(warehouse):
    with pytest.raises(Failure, match="is to database `lake`, not `pond`"):
        warehouse.describe("pond", "shop")


def test_its_own_types_and_materialized_views_are_checked(engine, site):
    engine.create("shop.other", {"id": "int"})
    engine.sql("""
        CREATE TYPE shop.mood AS ENUM ('glad', 'sad');
        CREATE DOMAIN shop.price AS numeric;
        CREATE MATERIALIZED VIEW shop.things AS
        SELECT 'sad'::shop.mood AS mood, 'NaN'::shop.price AS price, '{}'::json AS doc,
          gen_random_uuid() AS id
    """)
    ran = site.check("""
        tables:
          shop.things:
            time_column: null
            checks:
              - accepted_values: {column: mood, values: [glad, other]}
              - range: {column: price, min: 0}
              - unique: [doc, id]
    """)
    assert [result["status"] for result in ran.results] == ["FAILED", "FAILED", "PASSED"]
