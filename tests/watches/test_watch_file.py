import json
import re
from pathlib import Path

import pytest

from tests.support import tablewatch

DOCS = Path(__file__).parents[2] / "docs" / "watches.md"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"monitored_changes": ["new_condition"]}, "in keys mode, `new_condition` is none of"),
        ({"monitored_changes": ["modified_key"]}, "did you mean `modified_keys`"),
        ({"conditions": []}, "`modified_keys` needs columns"),
        ({"controls": []}, "`controls` must not be empty"),
        ({"controls": [{"control_name": "a", "control_link": "contains"}]}, "must be `equals`"),
        ({"controls": [{"control_name": "a", "control_values": None}]}, "leave it out"),
        ({"full_table_name": "people"}, "must be catalog.schema.table"),
        ({"monitors": ["a@example.com, b@example.com"]}, "is not one email address"),
        ({"monitors": ["a@example.com\nBcc: b@example.com"]}, "is not one email address"),
    ],
)
def test_a_mistake_is_named_with_its_line(watch, settings, cause):
    ran = watch.set(**settings).run()
    assert ran.status == 2
    assert re.match(r"error: watch.json:\d+: ", ran.stderr)
    assert cause in ran.stderr


def test_filters_need_values_and_one_condition(watch):
    assert "each control needs `control_values`" in watch.filters(job=None).run().stderr
    watch.filters(job=["intern"]).set(conditions=["email", "city"])
    assert "`conditions` must name one column" in watch.run().stderr


def test_json_pasted_with_curly_quotes_means_the_same(watch):
    settings = watch.settings | {"monitoring_title": 'Our “core” "team"'}
    text = json.dumps(settings, ensure_ascii=False).replace('"job"', "“job”")
    assert "“job”" in text
    watch.laptop.run("watch", watch.laptop.write("pasted.json", text).name)
    watch.sql("UPDATE hr.people SET job = 'pilot' WHERE email = 'bo'")
    ran = watch.laptop.run("watch", "pasted.json", minutes=1)
    assert [change["after"]["job"] for change in ran.json["changes"]] == ["pilot"]
    assert 'Our “core” "team"' in ran.messages[0]["title"]


def test_a_stray_curly_quote_is_named_with_its_line(watch):
    text = json.dumps(watch.settings, indent=1).replace('"monitors"', '“monitors"')
    ran = watch.laptop.run("watch", watch.laptop.write("pasted.json", text).name)
    assert "pasted.json:3: not valid JSON: a curly quote" in ran.stderr


def test_without_json_it_prints_a_line_for_each_watch_and_its_changes(watch):
    watch.start().sql("UPDATE hr.people SET job = 'pilot' WHERE email = 'bo'")
    ran = tablewatch("watch", "watch.json", "--duckdb", watch.laptop.lake, "--now", "2026-04-01")
    assert ran.status == 1
    assert "watch: 4 rows, 1 change" in ran.stdout
    assert "pilot" in ran.stdout


def test_the_manuals_examples_are_valid(laptop):
    examples = re.findall(r"```yaml\n# (config/\S+)\n(.*?)```", DOCS.read_text("utf-8"), re.DOTALL)
    for name, text in examples:
        laptop.write(name, text)
    assert len(laptop.run("validate").json["units"]["dev"]) == len(examples) == 4
