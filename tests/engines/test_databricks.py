"""What is particular to Databricks: tokens, a warehouse that starts, and results in parts."""

import pytest

from tablewatch.model.errors import Failure, TransientError
from tablewatch.warehouses import retries
from tablewatch.warehouses.databricks import engine as databricks
from tablewatch.warehouses.errors import QueryFailed
from tests.engines.standins.engine import only

pytestmark = only("databricks")


def test_a_personal_token_works_as_it_is_pasted(engine, site):
    site.set_secret(engine.service.personal_token + "\n")
    with site.open() as warehouse:
        assert warehouse.query("SELECT 1") == [[1]]


def test_the_address_and_http_path_may_be_pasted_from_the_browser(engine, site):
    site.connect(host=f"{engine.service.url}/?o=123", warehouse_id="/sql/1.0/warehouses/abc123")
    with site.open() as warehouse:
        assert warehouse.query("SELECT 1") == [[1]]


def test_a_wrong_warehouse_fails_the_connection(site):
    site.connect(warehouse_id="nope")
    with site.open() as warehouse, pytest.raises(Failure, match="`warehouse_id`") as caught:
        warehouse.query("SELECT 1")
    assert not isinstance(caught.value, QueryFailed)


def test_waiting_for_the_warehouse_to_start_is_not_part_of_the_timeout(engine, site):
    site.connect(timeout="1s")
    engine.service.starting = 11
    with site.open() as warehouse:
        assert warehouse.query("SELECT 1") == [[1]]
        assert warehouse.usage.seconds > 1


def test_a_warehouse_that_never_starts_is_given_up_on(engine, warehouse, monkeypatch):
    monkeypatch.setattr(databricks, "START_SECONDS", 0.2)
    engine.service.starting = 1000
    with pytest.raises(TransientError, match="did not start"):
        warehouse.query("SELECT 1")
    assert engine.service.cancelled == ["SELECT 1"]


def test_a_result_too_large_to_come_inline_is_fetched_by_links(engine, warehouse):
    engine.service.inline_bytes, engine.service.chunk_rows = 100, 40
    assert sorted(warehouse.query("SELECT id FROM range(100)")) == [[n] for n in range(100)]


def test_a_scoped_secret_works_once_the_connection_names_its_scope(engine, site):
    engine.service.scopes = ["sql"]
    with site.open() as warehouse, pytest.raises(Failure, match="set the connection's `scope`"):
        warehouse.log_in()
    site.connect(scope="sql")
    with site.open() as warehouse:
        assert warehouse.query("SELECT 1") == [[1]]


def test_a_workspace_that_is_unavailable_is_tried_again(engine, warehouse, monkeypatch):
    monkeypatch.setattr(retries, "PAUSES", (0.01,))
    engine.service.error_codes = ["WORKSPACE_TEMPORARILY_UNAVAILABLE"] * 3
    with pytest.raises(TransientError, match=r"is unavailable .* after 2 attempts"):
        warehouse.query("SELECT 1")
    assert warehouse.query("SELECT 1") == [[1]]


def test_globs_skip_the_tables_that_pipelines_keep_for_themselves(engine, site):
    pipeline = "96ea77da_1c2b_4d3e_8f40_5a6b7c8d9e0f"
    internal = [f"shop.__materialization_mat_{pipeline}_orders_1", f"shop.event_log_{pipeline}"]
    engine.create_many(["shop.event_log_web", *internal], {"id": "int"})
    suite = "{catalog: lake, tables: {'%s': {time_column: null, checks: [not_null: id]}}}"
    assert [r["table_name"] for r in site.check(suite % "shop.*").results] == ["shop.event_log_web"]
    assert site.check(suite % internal[1], minutes=1).status == 0
