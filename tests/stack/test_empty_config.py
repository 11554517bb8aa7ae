"""A stack is not built from a config that has lost its units."""

import pytest

from tablewatch.model.errors import BadInput
from tablewatch.repository.layers import Build, build_config, require_units
from tests.stack.tools import ROOT

LAKE = "connections: {lake: {type: duckdb, path: lake.duckdb}}\n"
SLACK = "destinations: {chat: {type: slack}}\n"
SUITE = "catalog: lake\nsilver_tables: [orders]\n"
NO_SETTINGS, UNUSED = "no settings describe it", "nothing uses its connection `lake`"


def build(config, environment, folder):
    build_config(Build(folder / "layer", config, folder, "3.13", ""))
    require_units(config, environment)
    return (folder / f".aws-sam/environments/{environment}/Makefile").read_text()


def written(folder, files):
    for name, text in files.items():
        (path := folder / "config" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return folder / "config"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "there is no config folder"),
        ({".gitkeep": ""}, NO_SETTINGS),
        ({"settings.yml": "repeat: 4h"}, NO_SETTINGS),
        ({"config/settings.yml": LAKE, "config/suites/lake.yml": SUITE}, NO_SETTINGS),
        ({"settings.yml": LAKE + SLACK}, UNUSED),
        ({"settings.yml": LAKE + SLACK, "suite/lake.yml": SUITE}, UNUSED),
        ({"settings.yml": LAKE, "suites/lake.yml": SUITE + "environments: [dev]"}, UNUSED),
    ],
)
def test_a_config_that_has_lost_its_units_is_refused(tmp_path, files, cause):
    with pytest.raises(BadInput, match=cause):
        build(written(tmp_path, files), "prod", tmp_path)


@pytest.mark.parametrize(
    "settings",
    [
        SLACK,
        LAKE + SLACK + "dbt: {connection: lake}",
        LAKE + "environments: {prod: {connections: null}}",
        "environments: {prod: }",
    ],
)
def test_a_stack_that_is_new_or_only_takes_dbt_ingest_builds(tmp_path, settings):
    assert ":= prod" in build(written(tmp_path, {"settings.yml": settings}), "prod", tmp_path)


@pytest.mark.parametrize("environment", ["nonprod", "prod"])
def test_the_shipped_config_builds_where_it_has_no_units(tmp_path, environment):
    assert f":= {environment}" in build(ROOT / "config", environment, tmp_path)
