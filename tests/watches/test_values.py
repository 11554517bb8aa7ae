import duckdb
import pytest

from tablewatch.warehouses.dialects.duckdb import DuckDBDialect

TABLE = "CREATE OR REPLACE TABLE hr.people AS SELECT 'k' AS email, {} AS project, {} AS job".format


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("NULL::TEXT", "''"),
        ("NULL::TEXT", "'null'"),
        ("NULL::INT", "0"),
        ("'a'", "'a '"),
        ("'1.0'", "'1.00'"),
        ("0.1::DOUBLE + 0.2::DOUBLE", "0.3::DOUBLE"),
        ("0.1::FLOAT", "0.1000000001::DOUBLE"),
        ("-1::HUGEINT", "0::HUGEINT"),
        ("-1::DECIMAL(38, 0)", "0::DECIMAL(38, 0)"),
        (f"{10**36 + 1}::DECIMAL(38, 0)", f"{10**36 + 2}::DECIMAL(38, 0)"),
        ("1.0::DECIMAL(5, 1)", "0.10::DECIMAL(5, 2)"),
        ("'a' COLLATE NOCASE", "'A' COLLATE NOCASE"),
        ("INTERVAL '1 month 2 days'", "INTERVAL '2 months 1 day'"),
        ("[]::INT[]", "NULL::INT[]"),
        ("[NULL]::INT[]", "NULL::INT[]"),
        ("[[1], [2]]", "[[1, 2]]"),
        ("[1, 2]", "[2, 1]"),
        ("['a, b']", "['a', 'b']"),
        ("{a: NULL::INT}", "NULL::STRUCT(a INT)"),
        ("'[1.00000000000000000001]'::JSON", "'[1.00000000000000000002]'::JSON"),
        ("'\\x00'::BLOB", "''::BLOB"),
        (
            "TIMESTAMP_NS '2026-01-01 00:00:00.000000001'",
            "TIMESTAMP_NS '2026-01-01 00:00:00.000000002'",
        ),
    ],
)
def test_values_that_differ_are_a_change(watch, before, after):
    assert watch.start(TABLE(before, 1)).seen(TABLE(after, 1)) == ["modified k"]


@pytest.mark.parametrize("kind", ["VARCHAR", "BLOB", "JSON"])
def test_no_two_edits_of_a_text_cancel_out(kind):
    """DuckDB's own hash gives these 676 texts at most 256 values."""
    text = f"""('"code--' || chr(97 + a::INT) || '-batch-' || chr(97 + b::INT) || '"')::{kind}"""
    rows = f"SELECT {text} AS project FROM range(26) x(a), range(26) y(b)"
    dialect = DuckDBDialect()
    hashed = dialect.hash([dialect.column("project", kind)])
    assert duckdb.sql(f"SELECT COUNT(DISTINCT {hashed}) FROM ({rows})").fetchall() == [(676,)]


def test_values_that_swap_columns_are_a_change(watch):
    watch.start(TABLE("NULL::INT", 1))
    assert watch.seen(TABLE(1, "NULL::INT")) == watch.seen(TABLE(1, 2)) == ["modified k"]
    assert watch.seen(TABLE(2, 1)) == ["modified k"]


def test_a_row_whose_hash_is_zero_counts(watch):
    zeros = "CREATE OR REPLACE TABLE hr.people AS SELECT 0 email, 0 project, 0 job FROM range({})"
    assert watch.start(zeros.format(1)).seen(zeros.format(3)) == ["modified 0"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("100", "100::DECIMAL(10, 2)"),
        ("1.50", "1.5::DOUBLE"),
        ("0.1::FLOAT", "0.1::FLOAT::DOUBLE"),
        ("0.1::FLOAT", "0.1::DOUBLE"),
        ("7", "'7'"),
        ("1", "true"),
        ("'0.0'::DOUBLE", "'-0.0'::DOUBLE"),
        ("'NaN'::DOUBLE", "'NaN'::FLOAT"),
        ("DATE '2026-01-01'", "TIMESTAMP '2026-01-01'"),
        ("TIMESTAMP '2026-01-01 10:00:00.5'", "TIMESTAMPTZ '2026-01-01 11:00:00.5+01'"),
        ("""'{"a": 1, "b": [2.0]}'::JSON""", """'{"b":[2],"a":1}'::JSON"""),
        ("{a: 1, b: 'x'}", "{b: 'x', a: 1}"),
        ("MAP {'a': 1, 'b': 2}", "MAP {'b': 2, 'a': 1}"),
    ],
)
def test_another_spelling_or_type_of_a_value_is_no_change(watch, before, after):
    watch.start(TABLE(before, 1))
    (change,) = watch.changes(TABLE(after, 2))
    assert change["before"]["project"] == change["after"]["project"]
    assert watch.seen(TABLE(before, 2)) == []
    watch.keys(project=None).set(conditions=["job"]).start()
    assert [c["kind"] for c in watch.changes(TABLE(after, 3))] == ["modified_keys"]


def test_listed_values_are_read_as_the_columns_type(watch):
    watch.keys(project=[1.5, "007", None]).set(conditions=["job"]).start(TABLE("1.50", 1))
    assert watch.facts["not_found"] == {"project": ["007", None]}
    assert watch.seen("INSERT INTO hr.people VALUES ('a', 7, 1), ('b', NULL, 1), ('c', 2, 1)") == [
        "new None",
        "new 7.00",
    ]


def test_names_need_no_quoting(watch):
    watch.keys(values=None).set(conditions=["Unit Price", "größe"], full_table_name="`x.HR.Odd`")
    watch.start("""CREATE TABLE hr.odd AS SELECT 1 "values", 2 "unit price", 3 "Größe" """)
    (change,) = watch.changes('UPDATE hr.odd SET "Größe" = 4')
    assert change["after"] == {"Unit Price": "2", "größe": "4"}


def test_a_listed_uuid_is_found_in_any_letter_case(watch):
    id = "0f8fad5b-d9cb-469f-a165-70867728950e"
    watch.keys(id=[id.upper()]).start(f"ALTER TABLE hr.people ADD id UUID DEFAULT '{id}'")
    assert (watch.facts["rows"], watch.facts["not_found"]) == (4, {})
