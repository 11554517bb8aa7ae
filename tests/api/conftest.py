import json

import pytest

from tests.standins.server import StandIn


@pytest.fixture
def lake(laptop):
    """Two tables of ten rows, loaded at ten to noon. Each has one bad row."""
    for table in ("orders", "refunds"):
        laptop.sql(f"""
            CREATE TABLE silver.{table} AS SELECT
                range AS id,
                IF(range = 3, -1, 10) AS amount,
                IF(range = 3, 'Atlantis', 'EU') AS region,
                TIMESTAMP '2026-03-10 11:50' AS silver_processed_timestamp
            FROM range(10)
        """)
    return laptop.lake


@pytest.fixture
def webhook(laptop, monkeypatch):
    with StandIn() as server:
        laptop.write("config/settings.yml", "destinations: {hook: {type: webhook}}")
        monkeypatch.setenv(
            "TABLEWATCH_SECRET_HOOK", json.dumps({"url": server.url, "signing_key": "key"})
        )
        yield server
