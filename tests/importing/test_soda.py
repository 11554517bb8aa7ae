"""What SodaCL is not imported, and what a comparison of verdicts cannot show."""

import pytest


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        ("anomaly score for row_count < default", "Soda Cloud"),
        ("row_count > ${LEAST}", "give it with --var LEAST=VALUE"),
        ("row_count > 0: {filter: \"at < '${NOW}'\"}", "write it in the engine's SQL"),
        ("row_count > many", "is not a comparison with a number"),
        ("row_count", "it has no threshold"),
        ("row_count between 5 and 1", "nothing lies between"),
        ("row_count > 0: {filtre: a = 1}", "Soda Core does not take `filtre` here"),
        ("row_count > 0: {filter: 'a = 1; DROP TABLE t'}", "one read-only expression"),
        ("{row_count > 0: null, name: rows}", "`name` must be indented under the check"),
        ("median(a) > 0", "Soda Core has no metric `median`"),
        ("invalid_count(a) = 0", "nothing says which values are valid"),
        ("invalid_count(a) = 0: {valid format: ipv6 address}", "has no translation"),
        ("invalid_count(a) = 0: {valid values: [“new”]}", "a curly quote"),
        ("max(a) < 5: {valid format: percentage}", "Soda converts the text to a number"),
        ("duplicate_count(a) = 0: {filter: b = 1 OR c = 2}", "put the filter in brackets"),
        ("freshness(at, START) < 1d", "from the variable `START`"),
        ("freshness(at) > 1d", "must be an age"),
        ("row_count same as t in other", "write a `reconcile` with a `connection`"),
        ("failed rows: {fail query: DELETE FROM t}", "one read-only query"),
        ("failed rows: {fail query: \"SELECT 1 WHERE a = '{env}'\"}", "would replace the {env}"),
        ("n = 0: {n query: 'SELECT a, b FROM t'}", "must give one column"),
        ("n = 0: {n sql_file: gone.sql}", "cannot be read"),
        ("schema: {warn: {when schema changes: any}}", "until it is accepted"),
    ],
)
def test_a_check_that_would_differ_is_left_out_alone(imported, check, reason):
    ran = imported(f"checks for t:\n  - {check}\n  - row_count > 5")
    assert ran.checks == {"*.t": [{"row_count": {"min": 6}}]}
    assert [reason in given for given in ran.reasons] == [True], ran.reasons


def test_variables_files_and_samples_are_taken_up(laptop, imported):
    laptop.write("bad.sql", "SELECT COUNT(*) FROM t JOIN other.u USING (id) JOIN v USING (id);\n")
    text = """
        variables: {LEAST: 1}
        checks for t:
          - row_count > ${LEAST}
          - n = 0: {n sql_file: bad.sql}
          - missing_count(a) = 0: {samples columns: [id], samples limit: 2}
    """
    least, query, missing = imported(text, "--var", "LEAST=7", "--schema", "s").checks["s.t"]
    assert least == {"row_count": {"min": 8}}
    joins = "JOIN other.u USING (id) JOIN {schema}.v USING (id)"
    assert query["threshold"]["query"] == f"SELECT COUNT(*) FROM {{table}} {joins}"
    assert missing["not_null"]["samples"] == ["id"]


def test_a_regex_matches_the_whole_value_on_snowflake_as_it_does_in_soda(imported):
    text = "checks for t: [invalid_count(a) = 0: {valid regex: a|b}]"
    (check,) = imported(text, "--engine", "snowflake").checks["*.t"]
    assert check["pattern"]["regex"] == "^(a|b)$"


def test_an_exclusion_is_imported_only_if_it_costs_no_other_check_its_table(imported):
    each = "for each dataset T: {datasets: [dim%, exclude dim_old%], checks: [row_count > 0]}\n"
    ran = imported(each + "checks for sales: [row_count > 0]")
    assert (ran.heading["exclude"], [*ran.checks]) == (["*.dim?old*"], ["*.dim*", "*.sales"])
    ran = imported(each + "checks for dim_older: [row_count > 0]")
    assert ("exclude" in ran.heading, [*ran.checks], len(ran.reasons)) == (
        False,
        ["*.dim_older"],
        1,
    )


def test_a_section_that_is_no_check_is_counted_too(imported):
    ran = imported(
        "checks for t: [row_count > 0]\ncheck for u: []\nprofile columns: {columns: [a.b]}"
    )
    assert [reason[:20] for reason in ran.reasons] == [
        "SodaCL has no such s",
        "it is no check; `tab",
    ]
