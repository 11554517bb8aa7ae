"""A bad config exits 2 with its file, line and cause, and changes nothing."""

import json
import re
from pathlib import Path

import pytest

from tests.support import tablewatch

TABLE = "tables:\n  silver.t:\n    "
CHECK = TABLE + "checks:\n      - "


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("silver_tables: [t]\ntreshold: {}", 2, "did you mean `thresholds`"),
        ("bronze_tabels: [t]", 1, "did you mean `bronze_tables`"),
        ("silver_tables: [t]\nthresholds:\n  nul_pct: 1", 3, "did you mean `null_pct`"),
        ("silver_tables: [t]\nteam: A\nsilver_tables: [u]", 3, "repeated from line 1"),
        ("silver_tables: [t]\nthresholds: {null_pct: high}", 2, "must be a number, not `high`"),
        ("silver_tables: [t]\nthresholds: {null_pct: '1,5'}", 2, "must be a number"),
        ("silver_tables: [t]\nthresholds: {null_pct: 101}", 2, "at most 100"),
        ("silver_tables: [t]\nthresholds: {window_minutes: 0}", 2, "above 0"),
        ("silver_tables: t", 1, "must be a list"),
        ("silver_tables:\n  - t\n  -\n", 3, "not empty"),
        ("silver_tables: [t]\nevery: 15", 2, "such as 15m"),
        ("silver_tables: [t]\nevery: 999999w", 2, "at most ten years"),
        ("silver_tables: [t]\nat: 25:00", 2, "time of day"),
        ("silver_tables: [t]\ntimezone: Europe/Berln", 2, "Europe/Berlin"),
        ("silver_tables: [t]\nsilvr_null_columns: [a]", 2, "without `silvr_tables`"),
        ("silver_tables: [t\nteam: A", 2, "not valid YAML"),
        ("silver_tables:\n\t- t", 2, "not tabs"),
        ("silver_tables: [*]", 1, "put quotes"),
        ("silver_tables: [*_logs]", 1, "put quotes"),
        ("silver_tables: [t]\n---\nteam: A", 2, "second document"),
        ("catalog: a\ncatalog_name: b\nsilver_tables: [t]", 1, "not both"),
        ("team: A", 1, "checks nothing"),
        ("", 1, "must be a mapping"),
        ("tables:\n  orders: {}", 2, "schema.table"),
        (CHECK + "uniqe: id", 4, "did you mean `unique`"),
        (CHECK + "range: {min: 0}", 4, "needs `column`"),
        (CHECK + "range: {column: a, min: 2, max: 1}", 4, "nothing lies between"),
        (CHECK + "range: {column: a, min: low}", 4, "neither a number"),
        (CHECK + "unique: id\n        freshness: 5", 5, "with a dash"),
        (CHECK + "accepted_values: {column: a, values: []}", 4, "at least one"),
        (TABLE + "where: 1=1; DROP TABLE t", 3, "one read-only expression"),
        (TABLE + "where: 1=1) OR (1=1", 3, "does not parse"),
        (TABLE + "where: DELETE FROM t", 3, "one read-only expression"),
        (CHECK + "range: {column: a, min: 2026-01-01 12:00, max: 2026-01-01 11:00}", 4, "between"),
        (CHECK + "range: {column: a, max: 1,000}", 4, "a value that holds a comma"),
        (CHECK + 'pattern: {column: a, regex: "\\d"}', 4, "use single quotes"),
        (CHECK + 'pattern: {column: a, regex: "\\bx"}', 4, "a backspace; use single quotes"),
        (CHECK + "pattern: {column: a, regex: ^[a-z]{2}$}", 4, "a value that holds [ or {"),
        (CHECK + 'expression: "unit price" > 0', 4, "on the next line after `|-`"),
        (CHECK + "not_null: {column: a, missing: [#N/A]}", 5, "a value that starts with #"),
        (CHECK + "unique: a\n      -unique: b", 5, "a space after the dash"),
        (CHECK + "unique: a\n        - unique: b", 5, "indented like"),
        ("silver_tables: [t]\ntimezone: UTC+2", 2, "such as Europe/Berlin"),
        (TABLE + "where: ! deleted", 3, "read as a tag"),
        ("silver_tables: [t]\nteam: !Ref Team", 2, "`!Ref` is read as a tag"),
        ("name: Größe 😀\r\nsilver_tables: [t]\r\nteam: #data\r\n", 3, "`#data` is read as a"),
        ("silver_tables: [t]\nmentions: [@here]", 2, "starts with *, @"),
        ("silver_tables: [t]\nteam: Data: EU", 2, "holds `: `"),
        ("silver_tables: [t_{env}]", 1, "holds {env}"),
        ("silver_tables: [t]\nenvironments: [\u201cdev\u201d]", 2, "a curly quote"),
        ("silver_tables: [t]\nteam: Data\u00a0", 2, "no-break space"),
        ("silver_tables: [t\u200b]", 1, "invisible character"),
        ("silver_tables: [t]\nthresholds:\n\u00a0\u00a0null_pct: 1", 3, "no-break space"),
        ("silver_tables: [t]\nteam:\u00a0A\nevery: 1h", 3, "no-break space"),
        ("```yaml\nsilver_tables: [t]\n```", 1, "Markdown fence"),
        ("silver_tables: [t]\n<<<<<<< HEAD\nteam: A\n=======", 3, "merge conflict"),
        ("silver_tables:\n\t- t".encode("utf-16"), 2, "not tabs"),
        ("team: A\nname: Größe".encode("latin-1"), 2, "UTF-8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_in_a_suite(laptop, text, line, cause):
    ran = laptop.check(text)
    assert (ran.status, ran.stdout) == (2, "")
    assert f"suite.yml:{line}: " in ran.stderr
    assert cause in ran.stderr
    assert not Path(".tablewatch").exists()


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("connections:\n  lake: {type: duckbd}", 2, "did you mean `duckdb`"),
        ("connections:\n  lake: {type: duckdb}", 2, "needs `path`"),
        ("destinations:\n  log: {type: console}\ndefault: [lgo]", 3, "did you mean `log`"),
        ("destinations: {a: {type: console}, b: {type: console}}", 1, "`default` must name"),
        ("routes:\n  - match: {severity: CRITCAL}\n    to: []", 2, "did you mean `CRITICAL`"),
        ("environments:\n  prod:\n    repeet: 1h", 3, "did you mean `repeat`"),
    ],
)
def test_a_mistake_in_the_settings(laptop, text, line, cause):
    laptop.write("config/settings.yml", text)
    ran = tablewatch("validate")
    assert ran.status == 2
    assert f"settings.yml:{line}: " in ran.stderr
    assert cause in ran.stderr


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('{"team": "A",\n}', "[12]", "comma"),
        ('{\n// ours\n"team": "A"}', 2, "no comments"),
        ("{'team': 'A'}", 1, "double quotes"),
        ('{"results_table": True}', 1, "true, false or null"),
        (r'{"team": "A\d"}', 1, "backslash twice"),
        ('{"team":\u00a0"A"}', 1, "no-break space"),
        ("", 1, "empty"),
    ],
)
def test_a_mistake_in_json(laptop, text, line, cause):
    ran = tablewatch("validate", laptop.write("suite.json", text))
    assert ran.status == 2
    assert re.search(f"suite.json:{line}: not valid JSON: .*{cause}", ran.stderr)


def test_json_keeps_the_characters_that_yaml_folds_or_refuses(laptop):
    name = "a \x85 b \u2028 c\x7f"
    suite = json.dumps({"name": name, "silver_tables": ["t"]}, ensure_ascii=False)
    (result,) = laptop.run("check", laptop.write("suite.json", suite.encode())).results
    assert result["bundle_name"] == name


def test_every_broken_file_is_reported_at_once(laptop):
    laptop.write("config/suites/a.yml", "tabels: {}")
    laptop.write("config/suites/b.yml", "silver_tables: [t]")
    laptop.write("config/suites/more/b.yaml", "silver_tables: [u]")
    ran = laptop.run("check")
    assert ran.status == 2
    assert "a.yml:1" in ran.stderr
    assert "is also the name of" in ran.stderr


CLEAN = "name: Größe 😀\nsilver_tables: [t]\nthresholds:\n  window_minutes: 60\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.replace("60", '" 060 "').encode(),
        f"{CLEAN}team: \u201cBig\u201d data # ours\nrunbook: # to come\n".encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("60", '"60"').encode(),
        f"---\n{CLEAN}tables:\n# nothing yet\n---\n".encode(),
        CLEAN.replace("  window_minutes: 60", "  <<: &usual {window_minutes: 60}").encode(),
        json.dumps(
            {"name": "Größe 😀", "silver_tables": ["t"], "thresholds": {"window_minutes": 60}},
            indent="\t",
        ).encode("utf-16"),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(laptop, saved):
    laptop.sql(
        "CREATE TABLE silver.t AS SELECT TIMESTAMP '2026-03-10 11:10' silver_processed_timestamp"
    )
    (result,) = laptop.check(saved).results
    assert (result["bundle_name"], result["metric_value"]) == ("Größe 😀", 1)


def test_an_environment_is_merged_over_the_settings(laptop):
    laptop.sql("CREATE TABLE silver.t_prod (silver_processed_timestamp TIMESTAMP)")
    laptop.write("config/suites/s.yml", "silver_tables: ['t_{env}']")
    laptop.write(
        "config/settings.yml",
        """
        connections:
          lake: {type: duckdb, path: nowhere.duckdb}
        environments:
          prod:
            connections:
              lake: {path: lake.duckdb}
        """,
    )
    ran = tablewatch("check", "--env", "PROD", "--json")
    assert ran.verdicts == {("silver.t_prod", "silver_row_count"): "FAILED"}


@pytest.mark.parametrize("command", ["check", "watch", "validate"])
def test_a_misspelt_env_option_is_not_taken_for_health(laptop, command):
    laptop.write("config/settings.yml", "environments: {preprod: {}}")
    laptop.write("config/suites/s.yml", "silver_tables: [t]\nenvironments: [prod]")
    ran = laptop.run(command, "--env", "prdo")
    assert (ran.status, "did you mean `prod`?" in ran.stderr) == (2, True)
    assert [laptop.run(command, "--env", env).status for env in ("preprod", "qa")] == [0, 0]


def test_a_misspelt_environment_does_not_validate(laptop):
    laptop.write("config/settings.yml", "environments: {staging: {}}")
    laptop.write("config/suites/s.yml", "silver_tables: [t]\nenvironments: [Staging, nonprod]")
    assert laptop.run("validate").status == 0
    laptop.write("config/suites/s.yml", "silver_tables: [t]\nenvironments: [dev, prd]")
    ran = laptop.run("validate")
    assert ran.status == 2
    assert re.search(r"s.yml:2: unknown environment `prd`.*`prod`", ran.stderr)


@pytest.mark.parametrize("block", "|>")
def test_a_regular_expression_may_be_written_as_a_block(laptop, block):
    laptop.sql("CREATE TABLE silver.t AS FROM (VALUES ('ab'), ('A1')) AS v (a)")
    rule = f"pattern:\n          column: a\n          regex: {block}\n            ^[a-z]+$\n"
    assert laptop.check(CHECK + rule).result("pattern")["metric_value"] == 1
