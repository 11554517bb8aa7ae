"""What is particular to BigQuery: partitions, bytes and Google's credentials."""

import json
from datetime import date, timedelta

import pytest

from tablewatch.model.errors import Failure
from tablewatch.warehouses import retries
from tests.engines.standins.engine import only
from tests.support import NOW

pytestmark = only("bigquery")

GIB = 2**30
COLUMNS = {"silver_processed_timestamp": "timestamptz", "day": "date"}
SUITE = "{catalog: lake, every: 15m, silver_tables: ['*']}"


@pytest.mark.parametrize("partition", ["day", "DATE(silver_processed_timestamp)"])
def test_a_required_partition_filter_leaves_no_row_out(engine, site, partition):
    rows = [(NOW, date(1999, 1, 1)), (NOW, None), (NOW - timedelta(days=9), NOW.date())]
    options = f"PARTITION BY {partition} OPTIONS (require_partition_filter = TRUE)"
    engine.create("silver.events", COLUMNS, rows, options)
    ran = site.check("""
        catalog: lake
        silver_tables: [events]
        tables: {silver.events: {checks: [{row_count: {whole_table: true}}]}}
    """)
    assert [r["metric_value"] for r in ran.results] == [2, 3]


def test_a_table_partitioned_by_arrival_is_read_and_its_pseudo_column_can_be_named(
    engine, warehouse
):
    options = "PARTITION BY _PARTITIONDATE OPTIONS (require_partition_filter = TRUE)"
    engine.create("silver.events", {"id": "int"}, options=options)
    engine.sql("INSERT INTO lake.silver.events (id) VALUES (1)")
    (table,) = warehouse.describe("lake", "silver")
    assert [column.name for column in table.columns] == ["id"]
    arrived = table.column("_partitiontime").sql
    source = warehouse.dialect.source(table, [])
    assert warehouse.query(f"SELECT COUNT({arrived}) FROM {source}") == [(1,)]


def test_a_query_over_the_default_limit_is_refused_by_name(engine, site):
    engine.create("silver.events", COLUMNS, [(NOW, None)])
    with site.open() as warehouse:
        engine.service.table_bytes = 11 * GIB
        with pytest.raises(Failure, match="`max_bytes_billed` of 10,737,418,240"):
            warehouse.query("SELECT COUNT(*) FROM lake.silver.events")
    site.connect(max_bytes_billed=12 * GIB)
    with site.open() as warehouse:
        assert warehouse.query("SELECT COUNT(*) FROM lake.silver.events") == [(1,)]
        assert warehouse.usage.bytes_scanned == 11 * GIB


def test_plan_estimates_a_run_and_a_month_without_reading_a_table(engine, site):
    engine.create_many(["silver.a", "silver.b"], COLUMNS)
    site.write("suite.yml", SUITE)
    (plan,) = site.run("plan", "suite.yml").json["plans"]
    assert plan["bytes_per_run"] == 20 * 2**20  # the least that two tables are billed
    assert plan["bytes_per_month"] == 2880 * plan["bytes_per_run"]
    assert plan["dollars_per_month"] == pytest.approx(0.343, abs=0.001)
    assert engine.service.dry_runs == plan["statements"]
    assert engine.statements == []


def test_plan_says_when_a_query_would_be_refused(engine, site):
    engine.create("silver.a", COLUMNS)
    engine.service.table_bytes = 11 * GIB
    site.write("suite.yml", SUITE)
    ran = site.run("plan", "suite.yml")
    assert ran.status == 3
    assert "`max_bytes_billed`" in ran.stderr


def test_a_job_runs_in_the_connections_location(engine, site):
    site.connect(location="EU")
    with site.open() as warehouse:
        warehouse.query("SELECT 1")
    assert engine.service.last_job["jobReference"]["location"] == "EU"


def test_a_regional_job_whose_reply_was_lost_is_found_and_not_run_again(engine, warehouse):
    engine.service.region, engine.service.lose_reply_to = "europe-west2", "SELECT 1"
    assert warehouse.query("SELECT 1") == [(1,)]
    assert engine.statements == ["SELECT 1"]


def test_the_functions_aws_role_is_exchanged_for_a_google_token(engine, site, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")  # with the keys, as in Lambda
    source = {
        "environment_id": "aws1",
        "regional_cred_verification_url": "https://sts.{region}.amazonaws.com?Action=GetCallerIdentity",
    }
    site.set_secret(
        {
            "type": "external_account",
            "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p",
            "subject_token_type": "urn:ietf:params:aws:token-type:aws4_request",
            "token_url": f"{engine.service.url}/exchange",
            "credential_source": source,
        }
    )
    with site.open() as warehouse:
        assert warehouse.query("SELECT 1") == [(1,)]


def test_a_damaged_key_is_named_and_not_shown(engine, site):
    site.set_secret(json.dumps(engine.secret | {"private_key": "hunter2"}))
    with site.open() as warehouse, pytest.raises(Failure, match="not a service account key"):
        warehouse.log_in()


def test_the_limit_on_bytes_can_be_lifted(engine, site):
    engine.create("silver.events", COLUMNS, [(NOW, None)])
    engine.service.table_bytes = 2000 * GIB
    site.connect(max_bytes_billed=None)
    assert site.check(SUITE).status == 0
    assert "maximumBytesBilled" not in engine.service.last_job["configuration"]["query"]
    assert site.run("plan", "suite.yml").status == 0


def test_a_table_backed_by_a_sheet_is_read(engine, site):
    engine.create("silver.budget", COLUMNS, [(NOW, None)])
    engine.service.sheets = ["budget"]
    assert site.check(SUITE).status == 0


def test_a_source_that_is_throttled_is_an_error_of_its_table_alone(engine, site, monkeypatch):
    monkeypatch.setattr(retries, "PAUSES", (0.01,))
    engine.create_many(["silver.budget", "silver.events"], COLUMNS)
    engine.service.busy_source = "`budget`"
    statuses = {table: status for (table, _), status in site.check(SUITE).verdicts.items()}
    assert statuses == {"silver.budget": "ERROR", "silver.events": "FAILED"}


def test_hidden_datasets_are_read_except_those_that_hold_cached_results(engine, warehouse):
    engine.create("_raw.events", COLUMNS)
    engine.create(f"_{'0a' * 20}.anon1", COLUMNS)
    for schema in ("_raw", None):
        assert [(t.schema, t.name) for t in warehouse.describe("lake", schema)] == [
            ("_raw", "events")
        ]
