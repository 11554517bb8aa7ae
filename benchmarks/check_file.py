"""One tool's first check of the orders file, through its Python API.

    check_file.py TOOL PATH

Each tool is imported only when it is chosen, so that its time includes its imports and no other's.
"""

from __future__ import annotations

import json
import sys
from typing import Any

import orders_file as spec
from offline import isolate

Passed = dict[str, bool]
IN_ORDER = f"{spec.LATER} >= {spec.EARLIER}"


def with_tablewatch(path: str) -> Passed:
    import tablewatch

    checks: list[dict[str, Any]] = [
        {"row_count": {"min": 1}},
        {"unique": spec.KEY},
        *({"not_null": column} for column in spec.NOT_NULL),
        *({"range": {"column": c, "min": a, "max": b}} for c, (a, b) in spec.RANGES.items()),
        *({"accepted_values": {"column": c, "values": v}} for c, v in spec.VALUES.items()),
        *({"pattern": {"column": c, "regex": regex}} for c, regex in spec.PATTERNS.items()),
        {"expression": IN_ORDER},
    ]
    suite = {"tables": {"main.orders": {"checks": checks}}}
    outcome = tablewatch.check(suite, files={"orders": path})
    results = dict(zip(spec.RULES, outcome.results, strict=True))
    assert all(results[rule].metric_value == rows for rule, rows in spec.BAD_ROWS.items())
    return {rule: result.status == "PASSED" for rule, result in results.items()}


def with_soda3(path: str) -> Passed:
    """One scan on a DuckDB view of the file, without the queries that fetch failed rows."""
    import duckdb
    from soda.scan import Scan

    checks: list[tuple[str, dict[str, Any]]] = [
        ("row_count > 0", {}),
        (f"duplicate_count({spec.KEY}) = 0", {}),
        *((f"missing_count({column}) = 0", {}) for column in spec.NOT_NULL),
        *(
            (f"invalid_count({c}) = 0", {"valid min": low, "valid max": high})
            for c, (low, high) in spec.RANGES.items()
        ),
        *((f"invalid_count({c}) = 0", {"valid values": v}) for c, v in spec.VALUES.items()),
        *((f"invalid_count({c}) = 0", {"valid regex": r}) for c, r in spec.PATTERNS.items()),
        ("disorder = 0", {"disorder expression": f"count(CASE WHEN NOT ({IN_ORDER}) THEN 1 END)"}),
    ]
    lines = ["checks for orders:"]
    for rule, (line, options) in zip(spec.RULES, checks, strict=True):
        if line.startswith(("missing", "invalid", "duplicate")):
            options["samples limit"] = 0
        lines += [f"  - {line}:", f"      name: {rule}"]
        lines += [f"      {key}: {json.dumps(value)}" for key, value in options.items()]
    connection = duckdb.connect()
    connection.read_parquet(path).create_view("orders")
    scan = Scan()
    scan.add_duckdb_connection(connection)
    scan.set_data_source_name("duckdb")
    scan.add_sodacl_yaml_str("\n".join(lines))
    scan.execute()
    scan.assert_no_error_logs()
    return {c["name"]: c["outcome"] == "pass" for c in scan.get_scan_results()["checks"]}


def with_soda4(path: str) -> Passed:
    """One contract on a DuckDB view of the file."""
    import duckdb
    from soda_core.common.yaml import ContractYamlSource
    from soda_core.contracts.contract_verification import ContractVerificationSession
    from soda_duckdb import DuckDBDataSource

    checks: list[tuple[str | None, str, dict[str, Any]]] = [
        (None, "row_count", {}),
        (spec.KEY, "duplicate", {}),
        *((column, "missing", {}) for column in spec.NOT_NULL),
        *((c, "invalid", {"valid_min": a, "valid_max": b}) for c, (a, b) in spec.RANGES.items()),
        *((c, "invalid", {"valid_values": values}) for c, values in spec.VALUES.items()),
        *(
            (c, "invalid", {"valid_format": {"name": c, "regex": regex}})
            for c, regex in spec.PATTERNS.items()
        ),
        (None, "failed_rows", {"expression": f"NOT ({IN_ORDER})"}),
    ]
    grouped: dict[str | None, list[dict[str, Any]]] = {}
    for rule, (column, kind, options) in zip(spec.RULES, checks, strict=True):
        grouped.setdefault(column, []).append({kind: {"name": rule, **options}})
    contract = {
        "dataset": "file/main/orders",
        "checks": grouped.pop(None),
        "columns": [{"name": column, "checks": items} for column, items in grouped.items()],
    }
    connection = duckdb.connect()
    connection.read_parquet(path).create_view("orders")
    session = ContractVerificationSession.execute(
        contract_yaml_sources=[ContractYamlSource.from_str(json.dumps(contract))],
        data_source_impls=[DuckDBDataSource.from_existing_cursor(connection, name="file")],
    )
    assert not session.get_errors_str(), session.get_errors_str()
    (verified,) = session.contract_verification_results
    return {r.check.name: r.outcome.name == "PASSED" for r in verified.check_results}


def with_pandera(path: str) -> Passed:
    """On Polars, its fastest backend. `lazy` has it report every failure, not just the first."""
    import pandera.polars as pa
    import polars as pl

    checks: dict[str, list[Any]] = {column: [] for column in spec.NOT_NULL}
    for column, (low, high) in spec.RANGES.items():
        checks.setdefault(column, []).append(pa.Check.in_range(low, high, error="range"))
    for column, values in spec.VALUES.items():
        checks.setdefault(column, []).append(pa.Check.isin(values, error="values"))
    for column, regex in spec.PATTERNS.items():
        checks.setdefault(column, []).append(pa.Check.str_matches(regex, error="pattern"))
    in_order = pl.col(spec.LATER) >= pl.col(spec.EARLIER)
    schema = pa.DataFrameSchema(
        {
            name: pa.Column(checks=own, nullable=name not in spec.NOT_NULL, unique=name == spec.KEY)
            for name, own in checks.items()
        },
        checks=[
            pa.Check(lambda data: data.lazyframe.select(pl.len() > 0), error="row_count"),
            pa.Check(lambda data: data.lazyframe.select(in_order), error="order"),
        ],
    )
    passed = dict.fromkeys(spec.RULES, True)
    try:
        schema.validate(pl.read_parquet(path), lazy=True)
    except pa.errors.SchemaErrors as errors:
        built_in = {"not_nullable": "not_null", "field_uniqueness": "unique"}
        for column, check in errors.failure_cases.select("column", "check").unique().rows():
            passed[check if check in passed else f"{built_in.get(check, check)} {column}"] = False
    return passed


def with_great_expectations(path: str) -> Passed:
    """An ephemeral context and its pandas data source, which is how it reads a file."""
    import great_expectations as gx
    import great_expectations.expectations as gxe

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    expectations = [
        gxe.ExpectTableRowCountToBeBetween(min_value=1),
        gxe.ExpectColumnValuesToBeUnique(column=spec.KEY),
        *(gxe.ExpectColumnValuesToNotBeNull(column=column) for column in spec.NOT_NULL),
        *(
            gxe.ExpectColumnValuesToBeBetween(column=column, min_value=low, max_value=high)
            for column, (low, high) in spec.RANGES.items()
        ),
        *(gxe.ExpectColumnValuesToBeInSet(column=c, value_set=v) for c, v in spec.VALUES.items()),
        *(gxe.ExpectColumnValuesToMatchRegex(column=c, regex=r) for c, r in spec.PATTERNS.items()),
        gxe.ExpectColumnPairValuesAToBeGreaterThanB(
            column_A=spec.LATER, column_B=spec.EARLIER, or_equal=True
        ),
    ]
    for rule, expectation in zip(spec.RULES, expectations, strict=True):
        expectation.meta = {"rule": rule}
    suite = gx.ExpectationSuite(name="orders", expectations=expectations)
    batch = context.data_sources.pandas_default.read_parquet(path)
    results = batch.validate(suite, result_format="BOOLEAN_ONLY").results
    return {result.expectation_config.meta["rule"]: bool(result.success) for result in results}


if __name__ == "__main__":
    with isolate():
        spec.report(globals()[f"with_{sys.argv[1]}"](sys.argv[2]))
