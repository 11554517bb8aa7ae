import random

import pytest

from tablewatch.store.base import Store
from tablewatch.store.local import LocalStore
from tablewatch.warehouses.duckdb.engine import DuckDB
from tablewatch.watches import snapshot

ROWS = "INSERT INTO hr.people SELECT range, md5(range::TEXT), 'j', 'c' FROM range({}, {})".format


@pytest.mark.slow
def test_a_million_rows_send_few_rows_and_take_few_calls_to_the_store(watch, monkeypatch):
    monkeypatch.setattr(LocalStore, "longest_read", Store.longest_read)  # as on S3
    watch.start(ROWS(0, 1_000_000))
    sent, reads = [], []
    execute, read = DuckDB._execute, LocalStore.read_blob
    monkeypatch.setattr(DuckDB, "_execute", lambda *a: (sent.append(r) or r for r in execute(*a)))
    monkeypatch.setattr(LocalStore, "read_blob", lambda *a: reads.append(a[1]) or read(*a))
    assert watch.seen() == []
    assert len(sent) < 100
    sent.clear()
    assert not [key for key in reads if "rows-" in key]
    assert len(watch.seen("UPDATE hr.people SET job = 'x' WHERE email LIKE '%107'")) == 1000
    assert len(sent) < 25_000
    assert len([key for key in reads if "rows-" in key]) <= 2


def test_a_table_that_outgrows_its_buckets_is_divided_anew(watch):
    watch.set(monitored_changes=["modified_keys", "missing_keys"]).start()
    change = "UPDATE hr.people SET job = '{}' WHERE email = 'ana';".format
    assert watch.seen(change("x") + ROWS(0, 50_000)) == ["modified ana"]
    assert watch.seen(change("y")) == ["modified ana"]
    assert watch.facts["rows_fetched"] < 40


@pytest.mark.slow
def test_many_runs_keep_the_snapshot_right_and_its_size_bounded(watch, monkeypatch):
    monkeypatch.setattr(snapshot, "BLOB_BYTES", 8000)
    monkeypatch.setattr(snapshot, "_READ_AHEAD_BYTES", 5000)
    monkeypatch.setattr(snapshot, "_GAP_BYTES", 500)

    def sizes():
        return [path.stat().st_size for path in watch.laptop.folder.rglob("*-rows-*")]

    watch.start(ROWS(0, 2000))
    first, draw = sum(sizes()), random.Random(1)
    for run in range(16):
        keys = sorted(draw.sample(range(2000), 60))
        update = f"UPDATE hr.people SET job = 'j{run}' WHERE email IN {tuple(map(str, keys))}"
        assert watch.seen(update) == [f"modified {key}" for key in keys]
        assert sum(sizes()) < 2.5 * first
        assert len(sizes()) < 2.5 * first / 8000 + 2
    assert len(watch.seen("DELETE FROM hr.people")) == 2004
    assert sizes() == []
