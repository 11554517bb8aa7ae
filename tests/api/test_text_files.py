"""How CSV and JSON files are read: their forms, their types and their spelling."""

import json
import re

import pytest

import tablewatch
from tests.api.files import CHECKS, CSV, MEASURED, check, measured


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace(",", ";").replace("Lee; ", "Lee, "),
        CSV.replace(",", "\t").replace("Lee\t", "Lee,"),
        CSV.rstrip(),
        CSV + ",,,,,\n,,,,,\n",
        CSV.replace("\n2,,", "\n\n   \n2,,"),
        CSV.replace("\n", ",,\n"),
    ],
    ids=["Excel", "semicolons", "tabs", "no end", "empty rows", "blank lines", "empty columns"],
)
def test_a_csv_as_people_save_it(laptop, saved):
    assert measured(check(laptop.write("orders.csv", saved.encode()))) == MEASURED


@pytest.mark.parametrize(
    ("saved", "message", "cure"),
    [
        (CSV.encode("latin-1"), "line 2 of `orders.csv` is not UTF-8", {"encoding": "latin-1"}),
        (CSV.encode("utf-16"), "UTF-8", {"encoding": "utf-16"}),
        ("Orders\n" + CSV, "line 2 of `orders.csv` has more fields", {"skip": 1}),
        ("Orders,,,,,\n" + CSV, "first line is not its header", {"skip": 1}),
        (CSV.replace("9.00", "N/A"), "it holds `N/A`", {"nullstr": ["", "N/A"]}),
        (CSV.replace("1234.50", '"1,234.50"'), "it holds `1,234.50`", {"thousands": ","}),
        (
            CSV.replace(",", ";").replace("Lee; ", "Lee, ").replace(".", ","),
            "`decimal_separator`",
            {"decimal_separator": ","},
        ),
        (
            CSV.replace("2026-01-02", "02/01/2026")
            .replace("2026-01-05", "05/01/2026")
            .replace("2026-02-01", "01/02/2026"),
            "`placed_on` is VARCHAR, and would be compared as text",
            {"dateformat": "%d/%m/%Y"},
        ),
        (
            CSV.replace(", ", "|").replace(",", ", ").replace("|", ", "),
            "a space after each delimiter",
            {"delim": ", "},
        ),
        (
            re.sub(r"2026-(..)-(..) ", r"\1/\2/26 ", CSV),
            "it holds `01/03/26 10:00:00`",
            {"timestampformat": "%m/%d/%y %H:%M:%S"},
        ),
        (CSV + "3,Bo", "line 5 of `orders.csv` has fewer fields", None),
        (CSV + "3,Bo,1,2026-01-01,,,extra\n", "line 5 of `orders.csv` has more fields", None),
        (CSV + '3,"Bo,1,2026-01-01,,\n4,Al,1,2026-01-01,,\n', "quote", None),
        (CSV.replace("\n", "\r\n", 1), "two kinds of line ending", None),
        ("", "`orders.csv` is empty", None),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "\n" not in value else "",
)
def test_a_csv_that_would_be_misread_gets_a_message(laptop, saved, message, cure):
    laptop.write("orders.csv", saved if isinstance(saved, bytes) else saved.encode())
    outcome = check("orders.csv")
    assert outcome.errors
    assert message in str(outcome)
    if cure:
        assert measured(check("orders.csv", csv_options=cure)) == MEASURED


def test_a_json_time_is_typed_only_if_it_is_iso(laptop):
    record = {
        "a": "2026-01-02T10:00:00.123456",
        "b": "2026-01-02T10:00:00+02:00",
        "c": "01-02-2026 10:00:00",
    }
    laptop.write("orders.jsonl", json.dumps(record))
    checks = [{"range": {"column": name, "max": "2026-01-02 09:00"}} for name in record]
    assert measured(check("orders.jsonl", checks)) == [1, 0, None]


@pytest.mark.parametrize(
    ("value", "native"),
    [
        ("2026-01-02", "DATE"),
        ("2026/01/02", "DATE"),
        ("2026-01-02 10:00", "TIMESTAMP"),
        ("2026-01-02T10:00:00.123456", "TIMESTAMP"),
        ("2026-01-02T10:00:00Z", "TIMESTAMP WITH TIME ZONE"),
        ("2026-01-02 10:00:00-03:00", "TIMESTAMP WITH TIME ZONE"),
        ("2026-01-02 10:00:00 UTC", "TIMESTAMP WITH TIME ZONE"),
        *((text, "VARCHAR") for text in ("01/02/26 10:00:00", "10-11-12", "2026-02-30", "007")),
        ("123456789012345678901", "HUGEINT"),
    ],
)
def test_the_type_of_a_csv_column(laptop, value, native):
    laptop.write("orders.csv", f"id,x\n1,{value}\n2,\n")
    assert measured(check("orders.csv", [{"expression": f"typeof(x) = '{native}'"}])) == [0]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("orders.csv", ["10.50", "1.10"]),
        ("orders.csv", ["NO", "no"]),
        ("orders.csv", ["0x1F", "0xAB"]),
        ("orders.csv", ["2026-01-01T10:00:00Z", "2026-01-01T12:00+02:00"]),
        ("orders.jsonl", ["2026-01-01T10:00:00Z", "2026-01-01T10:00:01Z"]),
        ("orders.jsonl", ["10:30", "11:45"]),
        ("orders.jsonl", ["0CC175B9-C0F1-B6A8-31C3-99E269772661"] * 2),
        ("orders.jsonl", ["a", 2]),
    ],
)
def test_a_rule_about_text_sees_a_value_as_it_is_written(laptop, name, values):
    first, second = values
    records = "\n".join(json.dumps({"id": n, "x": x}) for n, x in enumerate(values, 1))
    laptop.write(name, f"id,x\n,\n1,{first}\n  \n2,{second}\n" if "csv" in name else records)
    exactly = f"^{re.escape(first)}$"
    checks = [
        {"pattern": {"column": "x", "regex": exactly, "invert": True, "where": "id = 1"}},
        {"not_null": {"column": "x", "missing_regex": exactly, "where": "id = 1"}},
        {"length": {"column": "x", "min": len(first), "max": len(first), "where": "id = 1"}},
        {"accepted_values": {"column": "x", "values": [*values, "other"]}},
        "row_count",
    ]
    tables = {"main.*": {"checks": checks}}
    outcome = tablewatch.check({"tables": tables}, files={"a": name, "b": name})
    assert measured(outcome) == [1, 1, 0, 0, 2] * 2


def test_a_time_with_an_unknown_ending_is_text(laptop):
    laptop.write("orders.csv", "id,x\n1,2026-01-02 10:00 PM\n")
    assert measured(check("orders.csv", [{"expression": "typeof(x) = 'VARCHAR'"}])) == [0]


@pytest.mark.parametrize(
    ("saved", "rows"),
    [('\ufeff[{"id": 1},\n{"id": 2}]', 2), ("[]", 0), ("\n", 0), ('{"id": 1}\n5\n', None)],
)
def test_the_rows_of_a_json_file_are_its_objects(laptop, saved, rows):
    assert measured(check(laptop.write("orders.json", saved.encode()), ["row_count"])) == [rows]


@pytest.mark.parametrize("headers", [("id", "id,amount"), ("id,amount", "id")])
def test_csv_files_with_different_columns_lose_none(laptop, headers):
    laptop.write("orders_0.csv", b"")
    for day, header in enumerate(headers, 1):
        laptop.write(f"orders_{day}.csv", f"{header}\n{day}{',-1' * ('amount' in header)}\n")
    assert "`union_by_name`" in check("orders_*.csv", ["row_count"]).errors[0].summary
    together = check("orders_*.csv", ["row_count", CHECKS[3]], csv_options={"union_by_name": True})
    assert measured(together) == [2, 1]


def test_types_come_from_every_row(laptop):
    laptop.write("orders.csv", "amount\n" + "1\n" * 50_000 + "-0.2\n")
    assert measured(check("orders.csv", CHECKS[3:4])) == [1]


def test_a_day_of_whole_or_absent_values_is_no_change_of_type(laptop):
    checks = ["schema", {"schema": {"columns": {"id": "text", "amount": "DOUBLE"}}}, CHECKS[3]]
    for minute, amount in enumerate(["", "1.5", "2", "", "2.5", "free"]):
        laptop.write("orders.csv", f"id,amount\n1,{amount}\n")
        outcome = check("orders.csv", checks, state="kept", now=f"2026-03-10 12:0{minute}")
        statuses = [result.status for result in outcome.results]
        assert statuses == (["FAILED", "FAILED", "ERROR"] if amount == "free" else ["PASSED"] * 3)
