import pytest
import yaml

from tests.support import tablewatch


@pytest.fixture
def imported(laptop):
    """Imports one file's text. The result's `checks` are those of the suite, by table."""

    def run(text, *arguments, name="source.yml"):
        ran = tablewatch("import", laptop.write(name, text), *arguments, "--json")
        if ran.stdout:
            ran.suite = ran.json["suite"]
            ran.heading = yaml.safe_load(ran.suite)
            tables = ran.heading.pop("tables") or {}
            ran.checks = {table: entry["checks"] for table, entry in tables.items()}
            ran.reasons = [each["reason"] for each in ran.json["not_imported"]]
        return ran

    return run
