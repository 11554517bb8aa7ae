import json
import os
from pathlib import Path

import jsonschema
import pytest
import yaml

from tests.support import tablewatch

ROOT = Path(__file__).parents[2]
CORPUS = Path(os.environ.get("TABLEWATCH_CORPUS", "no corpus"))
EXAMPLES = [
    p for g in ("odcs/*", "sodacl/*", "dbt/*/manifest.json.gz") for p in sorted(CORPUS.glob(g))
]
SODA = "checks for orders:\n  - row_count > 0\n  - change for row_count < 5\n"
ODD_TEXTS = [
    *("it's", 'say "x"', "a\\b", "\\ud83d\\ude00", "# no", "a: b", "- x", "*y", "{env}", "{table}"),
    *(
        "null",
        "~",
        "007",
        "1.10",
        "no",
        "",
        " padded ",
        "two\nlines",
        "tab\t",
        "\u2028",
        "\x85",
        "\x1b[0m",
    ),
    *("“curly”", "\u00a0", "Größe", "😀", "'; DROP TABLE t; --", "%", "@here", "!tag", "<<"),
]


def test_what_is_left_out_is_a_comment_and_is_counted(laptop):
    ran = tablewatch("import", laptop.write("checks.yml", SODA), "--schema", "silver")
    assert "      # Not imported: change for row_count < 5: it needs Soda Cloud" in ran.stdout
    assert (ran.status, ran.stderr.splitlines()[-1]) == (0, "1 check imported, 1 not imported")
    laptop.sql("CREATE TABLE silver.orders (id INT)")
    assert laptop.check(ran.stdout).verdicts == {("silver.orders", "row_count"): "FAILED"}


def test_it_writes_a_new_file_only(laptop):
    arguments = "import", laptop.write("checks.yml", SODA), "-o", "config/suites/orders.yml"
    assert [(ran.status, ran.stdout) for ran in (tablewatch(*arguments) for _ in "12")] == [
        (0, ""),
        (2, ""),
    ]
    assert tablewatch("validate").stdout == "dev: valid (1 suite)\n"


def test_with_nothing_imported_there_is_no_suite(laptop):
    source = laptop.write(
        "checks.yml", SODA.replace("row_count > 0", "anomaly detection for row_count")
    )
    ran = tablewatch("import", source, "-o", "suite.yml")
    assert (ran.status, Path("suite.yml").exists()) == (2, False)
    assert "none of its checks could be imported" in ran.stderr


def test_files_of_several_formats_make_one_suite(laptop):
    files = [
        laptop.write("soda.yml", "checks for orders: ['row_count > ${LEAST}']"),
        laptop.write("variables.yml", "variables: {LEAST: 4}"),
        laptop.write("a.yml", "models: [{name: orders, tests: [unique: {column_name: id}]}]"),
    ]
    checks = yaml.safe_load(tablewatch("import", *files).stdout)["tables"]["*.orders"]["checks"]
    assert checks == [
        {"row_count": {"min": 5}},
        {"unique": {"column": "id", "severity": "CRITICAL"}},
    ]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.yml", "", "a.yml:1: the file must be a mapping"),
        ("a.yml", "tables: {}", "a.yml:1: this is not SodaCL 3, an ODCS 3 contract"),
        ("a.yml", "checks for t: 5", "a.yml:1: `checks for t` must be a list"),
        ("a.yml", "dataset: a/b\nchecks: [row_count]", "this is a Soda 4 contract"),
        ("a.yml", "kind: DataContract\napiVersion: v2.2.2", "a.yml:2: `apiVersion` is v2.2.2"),
        ("a.yml", "models: {shop: {+materialized: view}}", "`models` must be a list"),
        ("a.yml", "checks for t:\n\t- row_count > 0", "a.yml:2: not valid YAML"),
        ("a.json", '{"nodes": {', "a.json:1: not valid JSON"),
        ("a.json", '{"nodes": []}', "not a manifest as dbt writes it"),
        ("a.json.gz", "{}", "cannot be read"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(imported, name, text, cause):
    ran = imported(text, name=name)
    assert (ran.status, ran.stdout, cause in ran.stderr) == (2, "", True), ran.stderr


@pytest.mark.parametrize("source", ["soda", "dbt", "odcs"])
def test_users_text_stays_text(laptop, source):
    table, column, name = "or[d]ers*", 'the "note"', "a: b\n- c # d"
    quoted = '"' + column.replace('"', '""') + '"'
    rule = {
        "metric": "invalidValues",
        "mustBe": 0,
        "arguments": {"validValues": ODD_TEXTS},
        "name": name,
    }
    test = {"accepted_values": {"values": ODD_TEXTS, "name": name}}
    documents = {
        "soda": {
            f'checks for "{table}"': [
                {f"invalid_count({quoted}) = 0": {"valid values": ODD_TEXTS, "name": name}},
                {"change\ntables: 1": {"\nevery": ODD_TEXTS}},
            ]
        },
        "dbt": {
            "models": [
                {
                    "name": table,
                    "columns": [
                        {
                            "name": column,
                            "quote": True,
                            "tests": [test, {"x\ny": {"a\nb": ODD_TEXTS}}],
                        }
                    ],
                }
            ]
        },
        "odcs": {
            "kind": "DataContract",
            "apiVersion": "v3.1.0",
            "schema": [
                {
                    "name": table,
                    "properties": [
                        {
                            "name": column,
                            "quality": [rule, {"name": name, "description": "\n".join(ODD_TEXTS)}],
                        }
                    ],
                }
            ],
        },
    }
    laptop.sql(f'CREATE TABLE silver."{table}" ({quoted} TEXT); CREATE TABLE silver.orders (a INT)')
    for text in [*ODD_TEXTS, "another"]:
        literal = text.replace("'", "''")
        laptop.sql(f"""INSERT INTO silver."{table}" VALUES ('{literal}')""")
    ran = tablewatch("import", laptop.write("source.json", json.dumps(documents[source])))
    assert ran.stderr.endswith("1 not imported\n")
    result = laptop.check(ran.stdout).result("accepted_values")
    assert (result["metric_value"], result["details"]["name"]) == (1, name)


@pytest.mark.skipif(not EXAMPLES, reason="TABLEWATCH_CORPUS is not set")
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: str(path.relative_to(CORPUS)))
def test_every_public_example_imports_to_a_valid_suite_or_says_why_not(laptop, path):
    ran = tablewatch("import", path, "--json")
    assert all(each["reason"] in ran.json["suite"] for each in ran.json["not_imported"])
    if ran.json["imported"]:
        assert (
            ran.status,
            tablewatch("validate", laptop.write("suite.yml", ran.json["suite"])).stderr,
        ) == (0, "")
        if len(ran.json["suite"]) < 10_000:  # the schema's validator is slow
            schema = json.loads((ROOT / "schemas/suite.json").read_text())
            jsonschema.Draft202012Validator(schema).validate(yaml.safe_load(ran.json["suite"]))
    else:
        assert (ran.status, "so there is no suite" in ran.stderr) == (2, True)
        assert not path.match("sodacl/*")
