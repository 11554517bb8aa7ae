"""The JSON Schemas that editors use."""

import pytest

from tablewatch.cli.json_schema import SCHEMAS


def keys_in(schema):
    """Each key at any depth, with its own schema."""
    if isinstance(schema, dict):
        yield from (schema.get("properties", {}) | schema.get("patternProperties", {})).items()
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        yield from keys_in(part)


@pytest.mark.parametrize("kind", ["suite", "settings", "watch"])
def test_every_key_has_a_description(kind):
    keys = list(keys_in(SCHEMAS[kind]()))
    assert len(keys) > 20
    undescribed = {key for key, schema in keys if not schema.get("description")}
    assert not undescribed, "put a docstring under each of these fields"


def test_an_inherited_or_renamed_key_has_its_fields_description():
    destinations = SCHEMAS["settings"]()["properties"]["destinations"]["additionalProperties"]
    (email,) = (d["properties"] for d in destinations["anyOf"] if "smtp" in d["properties"])
    assert email["from"]["description"].startswith("The sender")
    assert email["rows"]["description"].startswith("Whether it may be shown")


@pytest.mark.parametrize(
    ("kind", "refused"),
    [
        *((kind, {"by", "critical", "whole_table"}) for kind in ("volume", "cadence", "drift")),
        ("schema", {"by", "critical", "where"}),
        ("not_null", set()),
    ],
)
def test_editors_and_errors_offer_only_the_options_that_a_kind_takes(laptop, kind, refused):
    table = SCHEMAS["suite"]()["properties"]["tables"]["additionalProperties"]
    checks = table["properties"]["checks"]["items"]["anyOf"]
    (offered,) = (check["properties"] for check in checks if check.get("required") == [kind])
    error = laptop.check(f"tables: {{silver.t: {{checks: [{kind}: {{zzz: 1}}]}}}}").stderr
    hinted = error.partition("choose from ")[2].strip().split(", ")
    for keys in (offered, hinted):
        assert {"by", "critical", "where", "whole_table"} - set(keys) == refused
    for option in refused:
        ran = laptop.check(f"tables: {{silver.t: {{checks: [{kind}: {{{option}: true}}]}}}}")
        assert f"takes no `{option}`" in ran.stderr
