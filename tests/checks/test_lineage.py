from tablewatch import wiring
from tablewatch.checks.suites.lineage import lineage
from tablewatch.credentials import from_variables
from tablewatch.store.local import LocalStore
from tests.support import NOW


def test_tables_descend_from_their_namesakes_and_from_what_upstream_names(laptop):
    laptop.sql("CREATE SCHEMA gold; CREATE SCHEMA raw")
    for table in ("raw.a", "bronze.a", "silver.A", "gold.a", "bronze.b", "gold.b"):
        laptop.sql(f"CREATE TABLE {table} (id INTEGER)")
    path = laptop.write(
        "suite.yml",
        """
        raw_tables: [a]
        gold_tables: [a, b]
        bronze_tables: [a, b]
        silver_tables: [A]
        tables:
          gold.b: {upstream: [silver.a, "shop_{env}.sales.b"]}
        """,
    )
    store = LocalStore(laptop.folder / "state")
    deployment = wiring.deployment(laptop.folder, "dev", store, from_variables, laptop.lake)
    (suite,) = wiring.units(deployment, "checks", [path]).units
    with suite.opened(suite.context(NOW), "test") as suite_run:
        selection = suite_run.selection
    assert lineage(selection, suite.rules, "lake").parents == {
        "lake.bronze.a": ["lake.raw.a"],
        "lake.silver.a": ["lake.bronze.a"],
        "lake.gold.a": ["lake.silver.a"],
        "lake.gold.b": ["lake.bronze.b", "lake.silver.a", "shop_dev.sales.b"],
    }
