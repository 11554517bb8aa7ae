"""Descriptions of tables that BigQuery's stand-in cannot give."""

import pytest

from tablewatch.warehouses.bigquery.catalog import table_of
from tablewatch.warehouses.dialects.bigquery import BigQueryDialect

ID = {"name": "id", "type": "INTEGER", "mode": "REQUIRED"}


def table(field=ID, **more):
    resource = {"schema": {"fields": [field]}, "lastModifiedTime": "1", "numRows": "5", **more}
    return table_of(resource, ("lake", "shop", "orders"), BigQueryDialect())


@pytest.mark.parametrize(
    ("field", "native"),
    [
        ({"type": "STRING", "maxLength": "10"}, "STRING(10)"),
        ({"type": "NUMERIC", "precision": "10", "scale": "2"}, "NUMERIC(10, 2)"),
        ({"type": "RANGE", "rangeElementType": {"type": "DATE"}}, "RANGE<DATE>"),
        (
            {
                "type": "RECORD",
                "mode": "REPEATED",
                "fields": [ID, {"name": "a b", "type": "FLOAT"}],
            },
            "ARRAY<STRUCT<id INT64 NOT NULL, `a b` FLOAT64>>",
        ),
    ],
)
def test_a_type_is_spelt_as_in_sql(field, native):
    assert table({"name": "c", **field}).columns[0].native == native


@pytest.mark.parametrize(
    "more", [{"type": "EXTERNAL"}, {"type": "MATERIALIZED_VIEW"}, {"biglakeConfiguration": {}}]
)
def test_a_table_that_changes_unseen_has_no_version(more):
    assert table().version.token
    assert table(**more).version[:1] == (None,)


def test_a_table_partitioned_by_a_range_gets_the_filter_that_it_requires():
    found = table(rangePartitioning={"field": "id"}, requirePartitionFilter=True)
    assert found.required.startswith("(`id` IS NULL OR")
