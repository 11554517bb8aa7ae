"""Values in a suite mean what they would in the column that they are compared with."""

import pytest

ID = "0f8fad5b-d9cb-469f-a165-70867728950e"


@pytest.mark.parametrize(
    ("check", "bad_rows"),
    [
        ("range: {column: local, min: 2026-03-10T11:00Z}", 1),
        ("range: {column: local, min: 2026-03-10 11:00}", 0),
        ("range: {column: instant, max: 2026-03-10 11:00}", 1),
        ("range: {column: instant, max: 2026-03-10T11:00Z}", 0),
        ("accepted_values: {column: slot, values: ['9:00']}", 0),
        ("not_null: {columns: [id, slot], missing: ['', N/A, '9:00']}", 1),
        ("accepted_values: {column: instant, values: [2026-03-10 11:30]}", 0),
        (f"accepted_values: {{column: id, values: [{ID.upper()}]}}", 0),
    ],
)
def test_a_value_is_read_in_its_columns_terms(laptop, check, bad_rows):
    laptop.sql(
        f"""CREATE TABLE silver."orders [eu]" AS SELECT UUID '{ID}' AS id, TIME '09:00' AS slot,
        TIMESTAMP '2026-03-10 11:30' AS local, TIMESTAMPTZ '2026-03-10 10:30Z' AS instant"""
    )
    (result,) = laptop.check(f"""
        tables:
          "silver.orders [eu]":
            time_column: null
            timezone: Europe/Berlin
            checks:
              - {check}
    """).results
    assert result["metric_value"] == bad_rows


def test_a_draft_quotes_values_that_look_like_slips(laptop):
    laptop.sql(
        "CREATE TABLE silver.t AS"
        " SELECT ['\u201cnew\u201d', 'paid\u00a0', '#1', '!'][range % 4 + 1] AS s FROM range(400)"
    )
    assert laptop.check(laptop.run("suggest", "silver").json["suite"]).result("accepted_values")
