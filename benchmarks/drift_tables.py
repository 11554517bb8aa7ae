"""The tables for `loads.py drift`, and Soda Core's run over their newest load.

    drift_tables.py soda3|soda4 DATABASE     prints the tables that fail

Soda gets fixed limits on the metrics that `drift` follows: each column's nulls, each number's zeros
and magnitude, and each category's empty texts, new values and mix. It keeps no past to learn from.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb

from offline import isolate

TABLES = [f"shop.t{number:03}" for number in range(100)]
SPOILT = TABLES[::20]
NUMBERS = [f"amount_{letter}{n}" for letter in "abc" for n in range(10)]
CATEGORIES = [f"kind_{letter}{n}" for letter in "ab" for n in range(9)]
COLUMNS = ["id", "loaded_at", *NUMBERS, *CATEGORIES]
VALUES = ["new", "paid", "shipped", "lost"]
ROWS, DAYS = 500, 30
NEWEST = "loaded_at >= TIMESTAMP '2026-01-15 00:00:00'"


def build(db: Path) -> None:
    """In the last load of a spoilt table, one column is 100 times its usual size."""
    (unfinished := db.with_suffix(".unfinished")).unlink(missing_ok=True)
    with duckdb.connect() as con:
        # Soda Core 3 pins duckdb<1.1, so write a format that it can read.
        con.execute(f"ATTACH '{unfinished}' AS lake (STORAGE_VERSION 'v1.0.0'); USE lake")
        con.execute("CREATE SCHEMA shop")
        for table in TABLES:
            values = {c: f"10 + hash('{table}{c}', range) % 9000 / 100" for c in NUMBERS}
            values |= {c: f"{VALUES}[1 + (hash('{table}{c}', range) % 4)::INT]" for c in CATEGORIES}
            if table in SPOILT:
                values[NUMBERS[0]] = f"({values[NUMBERS[0]]}) * if({NEWEST}, 100, 1)"
            con.execute(
                f"""CREATE TABLE {table} AS SELECT range AS id,
                    TIMESTAMP '2026-01-15 02:30' + to_days(range // {ROWS} - {DAYS - 1})
                    AS loaded_at,
                    {", ".join(f"{sql} AS {name}" for name, sql in values.items())}
                FROM range({ROWS * DAYS})"""
            )
    unfinished.rename(db)


def metrics() -> Iterator[tuple[str, float]]:
    """Each as an aggregate and its limit. Soda computes all of a table's in one statement."""

    def share(condition: str) -> str:
        return f"avg(CASE WHEN {condition} THEN 1.0 ELSE 0.0 END)"

    for column in COLUMNS:
        yield share(f"{column} IS NULL"), 0.05
    for column in NUMBERS:
        logarithm = f"CASE WHEN {column} <> 0 THEN ln(abs({column})) END"
        yield from ((share(f"{column} = 0"), 0.2), (f"avg({logarithm})", 5))
        yield f"stddev_pop({logarithm})", 2
    for column in CATEGORIES:
        yield from ((share(f"{column} = ''"), 0.2), (share(f"{column} NOT IN {(*VALUES,)}"), 0.01))
        yield from ((share(f"{column} = '{value}'"), 0.45) for value in VALUES[:-1])


def soda3(db: str) -> list[tuple[str, str]]:
    from soda.scan import Scan

    lines = []
    for table in TABLES:
        lines += [f"filter {table} [new]:", f"  where: {NEWEST}", f"checks for {table} [new]:"]
        for n, (sql, limit) in enumerate(metrics()):
            lines += [f"  - m{n} < {limit}:", f"      m{n} expression: {json.dumps(sql)}"]
    scan = Scan()
    scan.set_data_source_name("lake")
    scan.add_configuration_yaml_str(
        f"data_source lake:\n  type: duckdb\n  read_only: true\n  path: {json.dumps(db)}\n"
    )
    scan.add_sodacl_yaml_str("\n".join(lines))
    scan.execute()
    return [(check["table"], check["outcome"]) for check in scan.get_scan_results()["checks"]]


def soda4(db: str) -> list[tuple[str, str]]:
    from soda_core.common.yaml import ContractYamlSource
    from soda_core.contracts.contract_verification import ContractVerificationSession
    from soda_duckdb.common.data_sources.duckdb_data_source import DuckDBDataSourceImpl

    def contract(table: str) -> dict[str, Any]:
        checks = [
            {"name": table, "qualifier": f"m{n}", "expression": sql}
            | {"threshold": {"must_be_less_than": limit}}
            for n, (sql, limit) in enumerate(metrics())
        ]
        return {
            "dataset": f"lake/{table.replace('.', '/')}",
            "filter": NEWEST,
            "columns": [],
            "checks": [{"metric": check} for check in checks],
        }

    con = duckdb.connect(db, read_only=True)
    session = ContractVerificationSession.execute(
        contract_yaml_sources=[
            ContractYamlSource.from_str(json.dumps(contract(t))) for t in TABLES
        ],
        data_source_impls=[DuckDBDataSourceImpl.from_existing_cursor(con, name="lake")],
    )
    outcomes = {"PASSED": "pass", "FAILED": "fail"}
    return [
        (result.check.name, outcomes.get(result.outcome.name, "none"))
        for verified in session.contract_verification_results
        for result in verified.check_results
    ]


if __name__ == "__main__":
    with isolate():
        verdicts = {"soda3": soda3, "soda4": soda4}[sys.argv[1]](sys.argv[2])
    if len(verdicts) != len(TABLES) * len([*metrics()]):
        sys.exit(f"only {len(verdicts):,} verdicts")
    print(json.dumps(sorted({table for table, outcome in verdicts if outcome != "pass"})))
