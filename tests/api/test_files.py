"""Files as tables."""

import gzip
from pathlib import Path

import duckdb
import pytest

import tablewatch
from tablewatch.api.options import Options
from tablewatch.warehouses.inputs import database, parquet
from tests.api.files import CHECKS, CSV, MEASURED, check, measured
from tests.support import tablewatch as command

WATCH = """
    monitoring_title: Orders
    full_table_name: main.orders
    controls_option: keys
    controls: [control_name: id]
    conditions: [amount]
    monitored_changes: [modified_keys]
"""


def save(query, path, options=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with duckdb.connect() as db:
        db.execute(f"COPY ({query}) TO '{path}' {options}")


@pytest.fixture
def orders(laptop):
    return laptop.write("orders.csv", CSV)


@pytest.fixture
def readings(monkeypatch):
    """The tables that have been loaded."""
    tables, load = [], database.load_files
    monkeypatch.setattr(database, "load_files", lambda *a: tables.append(a[1]) or load(*a))
    return tables


@pytest.mark.parametrize(
    "name", ["orders.parquet", "orders.jsonl", "orders.json", "orders.csv.gz", "it's/ORDERS.CSV"]
)
def test_each_format_gives_the_same_verdicts(orders, name):
    save("FROM 'orders.csv'", f"saved{''.join(Path(name).suffixes).lower()}")
    Path(name).parent.mkdir(exist_ok=True)
    next(Path().glob("saved*")).rename(name)
    assert measured(check([name])) == MEASURED


def test_the_text_that_a_rule_needs_is_no_column_of_the_file(laptop, orders):
    rule = "pattern: {column: amount, regex: '[.]..$'}"
    for name in "ab":
        suite = f"tables: {{main.orders: {{checks: [{rule}, schema: {CHECKS[6]['schema']}]}}}}"
        laptop.write(f"config/suites/{name}.yml", suite)
    assert measured(tablewatch.check(files=[orders])) == [0] * 4


def test_a_file_under_another_name_is_pointed_out(laptop):
    outcome = check(laptop.write("orders_0115.csv", CSV))
    assert (outcome.ok, "main.orders_0115" in outcome.notes[0]) == (False, True)
    assert "give it with --file" in command("check", "orders_0115.csv").stderr


@pytest.mark.parametrize(
    ("given", "table", "rows"),
    [
        ("orders/**/*.parquet", "orders", 6),
        ("orders/day=*/*.parquet", "orders", 6),
        ("orders/day=1/part_*.parquet", "part", 3),
        ("spark.parquet", "spark", 3),
        ("daily.parquet", "daily", 3),
        ("orders/_temporary/*/part_*.parquet", "part", 3),
        ("copy [1].parquet", "copy [[]1]", 3),
        ("orders_*.csv", "orders", 3),
    ],
)
def test_a_glob_is_one_table(laptop, given, table, rows):
    for path in (
        *("orders/day=1/part_0.parquet", "orders/day=2/part_0.parquet", "copy [1].parquet"),
        *("copy 1.parquet", "spark.parquet/a.parquet", "spark.parquet/_temporary/b.parquet"),
        *("orders/_temporary/0/part_0.parquet", "daily.parquet/_day=1/a.parquet"),
    ):
        save("SELECT range AS id FROM range(3)", path)
    laptop.write("spark.parquet/a.parquet.crc", "1234")
    laptop.write("orders_1.csv", "id,amount\n1,1\n")
    laptop.write("orders_2.csv", "amount,id\n1.5,2\n2,3\n")
    checks = ["row_count", {"range": {"column": "id", "max": 3}}]
    assert measured(check(given, checks, f"main.{table}")) == [rows, 0]


def test_only_a_glob_gets_columns_from_its_folders(laptop):
    save("SELECT 1 AS id", "day=2026-01-15/orders.parquet")
    laptop.write("suite.yml", "tables: {main.orders: {checks: [schema: [id]]}}")
    for given, status in (("day=2026-01-15/orders.parquet", 0), ("day=*/orders.parquet", 1)):
        assert command("check", "suite.yml", "--no-state", "--file", given).status == status


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["absent.csv"], "there is no file `absent.csv`"),
        (["absent/*.csv"], "matches no file"),
        (["orders.xlsx"], "must end in"),
        (["s3://bucket/orders.csv"], "give a local file"),
        (["\udcff.csv"], "is not UTF-8"),
        (["*.csv"], "needs a table's name"),
        (["orders.csv", "ORDERS.parquet"], "would both be the table"),
        ({"orders": 5}, "neither a file's path nor a data frame"),
    ],
)
def test_a_mistaken_argument_is_refused(orders, files, message):
    with pytest.raises(tablewatch.BadInput, match=message):
        check(files)


def test_a_file_that_has_not_come_is_alerted_on(laptop, webhook):
    assert len(check("orders.csv", send=True).errors) == len(CHECKS)
    assert "there is no file `orders.csv`" in webhook.requests[0].body.decode()


@pytest.mark.parametrize("name", ["bad.parquet", "bad.jsonl", "bad.csv.gz"])
def test_a_damaged_file_costs_only_its_own_checks(laptop, orders, name):
    laptop.write(name, gzip.compress(CSV.encode() * 50)[:60])
    reference = {"references": {"column": "id", "to": "main.bad"}}
    tables = {"main.*": {"checks": ["row_count"]}, "main.orders": {"checks": [reference]}}
    outcome = tablewatch.check({"tables": tables}, files=[orders, name])
    assert [r.status for r in outcome.results] == ["PASSED", "ERROR", "ERROR"]
    assert all(f"`{name}`" in result.summary for result in outcome.errors)


def test_a_file_can_take_a_tables_place_in_a_database(laptop, lake, orders):
    laptop.write("orders.csv", "id\n1\n2\n99\n")
    checks = [
        "row_count",
        {"references": {"column": "id", "to": "silver.refunds"}},
        {"sql": "SELECT * FROM {table} JOIN silver.refunds USING (id)"},
    ]
    outcome = check({"silver.orders": orders}, checks, "silver.orders", duckdb=lake)
    assert measured(outcome) == [3, 1, 2]
    with duckdb.connect(lake):
        assert "close that connection" in str(check(orders, duckdb=lake))


def test_options_on_the_command_line(laptop):
    laptop.write("2026.csv", "id;amount\n1;-0,5\n2;NA\n")
    laptop.write("suite.yml", "tables: {raw.orders: {checks: [range: {column: amount, min: 0}]}}")
    options = "--csv-option", "decimal_separator=,", "--csv-option", "nullstr=[NA, N/A]"
    ran = command("check", "suite.yml", "--file", "raw.orders=2026.csv", *options, "--json")
    assert (ran.status, ran.results[0]["metric_value"]) == (1, 1)


def test_the_tools_take_files_and_read_them_once(laptop, orders, readings):
    def run(*arguments):
        readings.clear()
        ran = command(*arguments, "--file", "orders.csv")
        assert len(readings) == 1
        return ran

    assert run("suggest", "-o", "orders.yml").status == 0
    laptop.write("other.yml", "results_table: true\ntables: {main.orders: {checks: [unique: id]}}")
    assert run("check", "orders.yml").status == 0
    assert run("check", "orders.yml", "other.yml").status == 1
    assert '"main"."orders"' in run("plan", "other.yml").stdout
    laptop.write(
        "past.yml", "tables: {main.orders: {time_column: shipped_at, checks: [unique: id]}}"
    )
    assert run("backtest", "past.yml").stderr == ""


def test_an_unchanged_file_is_not_checked_again(laptop, orders):
    laptop.write("suite.yml", "tables: {main.orders: {checks: [unique: id]}}")

    def repeats():
        ran = command("check", "suite.yml", "--file", orders, "--if-changed", "--json")
        journal = Options().journal
        return ran.results[0]["metric_value"], journal.latest(journal.heads()[0]).usage.tables_read

    assert [repeats(), repeats()] == [(1, 1), (1, 0)]
    orders.write_text(CSV.replace("\n2,,", "\n3,,"))
    assert repeats() == (0, 1)


def test_a_watch_follows_a_file(laptop):
    laptop.write("watch.yml", WATCH)
    seen = []
    for amounts in (("1", "2"), ("1.0", "2.5")):
        laptop.write("orders.csv", "id,amount\n1,{}\n2,{}\n".format(*amounts))
        seen.append(command("watch", "watch.yml", "--file", "orders.csv", "--json").json["changes"])
    assert [[(c["key"], c["after"]) for c in changes] for changes in seen] == [
        [],
        [(["2"], {"amount": "2.5"})],
    ]
    laptop.write("orders.csv", "id,amount\n1")
    ran = command("watch", "watch.yml", "--file", "orders.csv", "--json")
    assert (ran.status, ran.json["changes"], "fewer fields" in ran.stderr) == (3, [], True)


def test_a_file_that_changes_while_it_is_read_is_read_again(laptop, orders, monkeypatch):
    load, texts = database.load_files, [CSV]

    def load_and_replace(*arguments):
        loaded = load(*arguments)
        while texts:
            orders.write_text(texts.pop())
        return loaded

    orders.write_text(CSV[: CSV.index("2,,")])
    monkeypatch.setattr(database, "load_files", load_and_replace)
    assert measured(check(orders)) == MEASURED


def test_a_large_parquet_file_gets_the_same_counts_more_quickly(laptop, monkeypatch):
    rows = """
        SELECT IF(range % 1000 = 7, NULL, range // 2 * 2 - 500) AS "Id",
            hash(range)::HUGEINT AS far,
            ['a', 'B', NULL][range % 3 + 1] AS kind, 'x' || range AS text, range % 100 AS amount
        FROM range(9000)
    """
    save(rows, "orders.parquet", "(ROW_GROUP_SIZE 2048)")
    checks = [
        *({"unique": key} for key in ("id", "far", "kind", ["id", "kind"])),
        {"unique": {"column": "id", "where": "amount < 50"}},
        {"not_null": ["id", "kind"]},
        *({"pattern": {"column": name, "regex": "^[a-z]$|1$"}} for name in ("kind", "text")),
        {"pattern": {"column": "kind", "regex": "a", "where": "amount = 1"}},
        {"range": {"column": "amount", "max": 90, "by": "kind"}},
        {"expression": "amount < 99"},
        {"expression": "absent"},
        {"sql": "SELECT * FROM {rows} WHERE amount = 0"},
    ]
    plain = measured(check("orders.parquet", checks))
    monkeypatch.setattr(parquet, "_FEW_ROWS", 0)
    monkeypatch.setattr(parquet, "_FEW_ROWS_IN_A_FILE", 0)
    assert measured(check("orders.parquet", checks)) == plain
    assert plain[:4] == [4491, 0, 5998, 0]
    laptop.write(
        "s.yml", "tables: {main.orders: {checks: [unique: id, pattern: {column: kind, regex: a}]}}"
    )
    sql = command("plan", "s.yml", "--file", "orders.parquet").stdout
    assert ("bitstring_agg" in sql, "GROUP BY 1" in sql) == (True, True)


def test_the_readmes_first_commands(laptop, orders):
    first = (Path(__file__).parents[2] / "README.md").read_text().split("```")[1]
    lines = [line.partition("#")[0].split() for line in first.splitlines()]
    _, verdict = (command(*words[1:]) for words in lines if words[:1] == ["tablewatch"])
    assert (verdict.status, "PASSED   main.orders  schema" in verdict.stdout) == (0, True)
