"""Where dbt's tables are, and which of its tests are not imported."""

import json

import pytest


def model(name, **more):
    return {"resource_type": "model", "name": name, "database": "lake", "schema": "s"} | more


def generic(name, on, namespace=None, parents=(), **arguments):
    arguments = {
        "model": f"{{{{ get_where_subquery(ref('{on}')) }}}}",
        "column_name": "id",
    } | arguments
    return {
        "resource_type": "test",
        "name": f"{name}_{on}",
        "depends_on": {"nodes": [*parents, on]},
        "test_metadata": {"name": name, "namespace": namespace, "kwargs": arguments},
    }


def manifest(*tests, macros=(), adapter="duckdb"):
    nodes = {
        "orders": model("orders", alias="fct_orders"),
        "staged": model("staged", config={"materialized": "ephemeral"}),
        "elsewhere": model("elsewhere", database="other"),
        **{
            f"v{n}": model("people", alias=f"people_v{n}", version=n, latest_version=2)
            for n in (1, 2)
        },
        **{str(n): test for n, test in enumerate([generic("not_null", "orders"), *tests])},
    }
    own = {name: {"name": name, "package_name": "shop"} for name in macros}
    metadata = {"adapter_type": adapter, "project_name": "shop"}
    return json.dumps({"metadata": metadata, "nodes": nodes, "macros": own})


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (manifest(generic("unique", "staged")), "is ephemeral"),
        (manifest(generic("unique", "elsewhere")), "import again with --catalog other"),
        (manifest(generic("accepted_range", "orders", min_value=0)), "only dbt can run"),
        (manifest(generic("volume_anomalies", "orders", "elementary")), "see `auto`"),
        (manifest(generic("unique", "orders"), macros=["test_unique"]), "the project's own macro"),
        (manifest(generic("unique", "orders"), macros=["duckdb__test_unique"]), "own macro"),
        (manifest(generic("unique", "orders") | {"test_metadata": None}), "a singular test"),
        (manifest(generic("unique", "orders") | {"config": {"fail_calc": "sum(n)"}}), "fail_calc"),
        (
            manifest(generic("unique", "orders") | {"config": {"limit": 1, "error_if": ">5"}}),
            "limit",
        ),
        (manifest(generic("accepted_values", "orders", values="{{ var('a') }}")), "must be a list"),
        (manifest(generic("accepted_values", "orders", values=["{{ var('a') }}"])), "has Jinja"),
        (
            manifest(generic("accepted_values", "orders", values=["a\\b"]), adapter="bigquery"),
            "backslash",
        ),
        (
            manifest(
                generic("recency", "orders", "dbt_utils", field="at", datepart="month", interval=1)
            ),
            "period",
        ),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_a_test_that_would_differ_is_left_out_alone(imported, text, reason):
    ran = imported(text, name="manifest.json")
    assert (ran.heading["catalog"], [len(ran.checks["s.fct_orders"])]) == ("lake", [1])
    assert [reason in given for given in ran.reasons] == [True], ran.reasons


@pytest.mark.parametrize(
    ("to", "options"),
    [
        ("ref('people', v=1)", {"to": "s.people_v1"}),
        ("ref('shop', 'people')", {"to": "s.people_v2"}),
        ('ref("elsewhere")', {"to": "s.elsewhere", "catalog": "other"}),
    ],
)
def test_a_relationship_leads_to_the_table_that_dbt_means(imported, to, options):
    test = generic("relationships", "orders", parents=["v1", "v2", "elsewhere"], to=to, field="id")
    check = imported(manifest(test), name="manifest.json").checks["s.fct_orders"][1]["references"]
    assert {key: check[key] for key in ("to", "catalog") if key in check} == options


def test_the_tested_model_is_found_in_a_manifest_that_does_not_name_it(imported):
    test = generic("relationships", "orders", parents=["v2"], to="ref('people')", field="id")
    del test["test_metadata"]["kwargs"]["model"]
    assert len(imported(manifest(test), name="manifest.json").checks["s.fct_orders"]) == 2


def test_a_schema_file_places_tables_as_far_as_it_can(imported):
    text = """
        version: 2
        models:
          - name: orders
            description: “Free text” is no mistake
            config: {schema: marts, alias: sales}
            columns: [{name: id, tests: [unique]}]
          - {name: people, versions: [{v: 1}], columns: [{name: id, tests: [unique]}]}
          - {name: old, config: {enabled: false}, columns: [{name: id, tests: [unique]}]}
        seeds: [{name: codes, columns: [{name: id, data_tests: [not_null]}]}]
        sources:
          - {name: raw, tables: [{name: a, identifier: A1, columns: [{name: id, tests: [unique]}]}]}
          - name: odd
            schema: "{{ env_var('S') }}"
            tables: [{name: a, columns: [{name: id, tests: [unique]}]}]
    """
    ran = imported(text, "--schema", "dbt")
    assert [*ran.checks] == ["dbt_marts.sales", "dbt.codes", "raw.A1"]
    assert [reason.endswith("import the manifest") for reason in ran.reasons] == [True, True]
