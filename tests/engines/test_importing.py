"""The SQL that `import` writes runs on every engine."""

import json
from datetime import timedelta

from tests.importing.verdicts import verdicts
from tests.support import NOW, tablewatch

COLUMNS = {"id": "int", "region": "text", "lo": "int", "hi": "int", "day": "date"}
DAY = NOW.date() - timedelta(days=1)
ROWS = [(1, "EU", 0, 5, DAY), (1, None, 5, 9, DAY), (1, None, 8, 12, DAY), (4, "US", 12, 15, DAY)]
OTHER = "ref('other')"
DBT = [
    ("unique", {"column_name": "id", "config": {"error_if": "> 1"}}, "warn"),
    (
        "dbt_utils.unique_combination_of_columns",
        {"combination_of_columns": ["id", "region"]},
        "fail",
    ),
    ("dbt_utils.at_least_one", {"column_name": "region"}, "pass"),
    ("dbt_utils.not_constant", {"column_name": "id", "group_by_columns": ["region"]}, "fail"),
    ("dbt_utils.equal_rowcount", {"compare_model": OTHER, "config": {"error_if": "> 3"}}, "warn"),
    ("dbt_utils.cardinality_equality", {"column_name": "day", "to": OTHER, "field": "day"}, "fail"),
    (
        "dbt_utils.relationships_where",
        {"column_name": "id", "to": OTHER, "field": "id", "from_condition": "id < 4"},
        "pass",
    ),
    ("dbt_utils.sequential_values", {"column_name": "id"}, "fail"),
    (
        "dbt_utils.mutually_exclusive_ranges",
        {"lower_bound_column": "lo", "upper_bound_column": "hi"},
        "fail",
    ),
    ("dbt_utils.recency", {"field": "day", "datepart": "hour", "interval": 35}, "fail"),
    ("dbt_utils.recency", {"field": "day", "datepart": "hour", "interval": 36}, "pass"),
]
SODA = [
    ("duplicate_percent(id) between 20 and 30", "pass"),
    ("values in (id, region) must exist in other (id, region)", "fail"),
    ("max_length(region) = 2", "pass"),
    ("stddev_samp(id) > 1.6", "fail"),
]


def test_imported_checks_give_the_same_verdicts(engine, site):
    engine.create("silver.t", COLUMNS, ROWS)
    engine.create("silver.other", COLUMNS, ROWS[:1])
    tests = [{test: given | {"name": f"dbt {n}"}} for n, (test, given, _) in enumerate(DBT)]
    checks = [{line: {"name": line}} for line, _ in SODA]
    files = [
        site.write("dbt.json", json.dumps({"models": [{"name": "t", "tests": tests}]})),
        site.write("soda.json", json.dumps({"checks for t": checks})),
    ]
    suite = tablewatch("import", *files, "--schema", "silver", "--catalog", "lake").stdout
    ran = site.check(suite)
    assert [result["details"] for result in ran.results if result["status"] == "ERROR"] == []
    assert verdicts(ran) == dict(SODA) | {f"dbt {n}": case[2] for n, case in enumerate(DBT)}
