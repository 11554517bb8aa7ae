"""A DuckDB file is shared with a loader in another process."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import current_thread
from time import sleep

import duckdb
import pytest

from tablewatch.credentials import Secrets, from_variables
from tablewatch.model.errors import TransientError
from tablewatch.model.log import UnitId
from tablewatch.warehouses import base
from tablewatch.warehouses.connections import Connections
from tablewatch.warehouses.duckdb.file import shared
from tests.engines.site import watch_on

LOADER = """
import sys, duckdb
with duckdb.connect(sys.argv[1], config={"autoinstall_known_extensions": False}) as database:
    database.execute(sys.argv[2])
    print("loaded", flush=True)
    sys.stdin.read()
"""
ENDLESS = "CREATE VIEW v AS SELECT range AS id FROM range(10000000000000) WHERE hash(range) > 0"


def loader(laptop, sql):
    """It keeps the file open until it is left as a context."""
    command = [sys.executable, "-c", LOADER, laptop.lake, sql]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "loaded\n"
    return process


def opened(laptop):
    connection = Connections({}, Secrets("dev", from_variables), laptop.lake).find(None, None)
    return connection.open(UnitId("checks", "suite"), "run")


def test_a_load_can_start_during_a_statement_which_then_reads_what_was_loaded(laptop):
    laptop.sql(ENDLESS)
    with ThreadPoolExecutor(1) as threads, opened(laptop) as warehouse:
        warehouse.log_in()
        counted = threads.submit(warehouse.query, "SELECT COUNT(*) FROM v")
        sleep(0.1)
        with loader(laptop, "CREATE OR REPLACE VIEW v AS FROM range(3)"):
            pass
        assert counted.result(timeout=30) == [(3,)]


def test_every_reader_in_a_process_sees_a_load(laptop):
    laptop.sql("CREATE TABLE t AS FROM range(3)")
    with opened(laptop) as first:
        assert first.query("SELECT COUNT(*) FROM t") == [(3,)]
        with loader(laptop, "DELETE FROM t"):
            pass
        with opened(laptop) as second:
            assert second.query("SELECT COUNT(*) FROM t") == [(0,)]
        assert first.query("SELECT COUNT(*) FROM t") == [(0,)]


def test_a_result_that_a_load_cuts_through_is_not_passed_off_as_whole(laptop):
    laptop.sql("CREATE TABLE t AS FROM range(500000)")
    with opened(laptop) as warehouse:
        rows = warehouse.stream("FROM t")
        next(rows)
        with loader(laptop, "DELETE FROM t"):
            pass
        with pytest.raises(TransientError, match="was being written"):
            list(rows)


def test_a_run_waits_for_a_load_that_has_the_file_open(laptop):
    with (
        ThreadPoolExecutor(1) as threads,
        loader(laptop, "CREATE TABLE t AS FROM range(3)") as load,
    ):
        threads.submit(lambda: sleep(1) or load.stdin.close())
        ran = laptop.check("tables: {main.t: {time_column: null, checks: [row_count]}}")
    assert ran.verdicts == {("main.t", "row_count"): "PASSED"}


def test_a_file_that_stays_open_is_trouble_that_may_pass(laptop, monkeypatch):
    monkeypatch.setattr(base, "SHORT_RETRY_SECONDS", 0.2)
    with (
        loader(laptop, "SELECT 1") as load,
        opened(laptop) as warehouse,
        pytest.raises(TransientError, match=f"PID {load.pid}"),
    ):
        warehouse.query("SELECT 1")


def test_the_main_thread_is_left_free_for_signals(laptop):
    """DuckDB does not look for them while it works on a task, and a task may never end."""
    with shared(str(laptop.lake)).in_use() as file:
        cursor = file.cursor()
        assert file.call(cursor, current_thread, stop=lambda: False) is not current_thread()


@pytest.mark.parametrize("command", ["check", "watch"])
def test_sigterm_ends_a_statement_and_records_nothing(laptop, command):
    laptop.sql(ENDLESS)
    units = {
        "check": "tables: {main.v: {time_column: null, checks: [row_count]}}",
        "watch": watch_on("lake.main.v"),
    }
    laptop.write("unit.yml", units[command])
    arguments = ["-m", "tablewatch", command, "unit.yml", "--duckdb", laptop.lake, "--json"]
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        while not (laptop.folder / ".tablewatch").exists():
            assert process.poll() is None
            sleep(0.02)
        sleep(1)
        process.terminate()
        try:
            assert process.communicate(timeout=20)[0] == b""
        finally:
            process.kill()
    assert process.returncode == 128 + signal.SIGTERM


def test_a_load_that_is_only_in_the_log_changes_the_version_of_a_linked_file(laptop):
    laptop.sql("CREATE TABLE t AS FROM range(3)")
    real = Path(laptop.lake).rename("real.duckdb").absolute()
    Path(laptop.lake).symlink_to(real)

    def token():
        with opened(laptop) as warehouse:
            return warehouse.describe(None, "main")[0].version.token

    before = token()
    with duckdb.connect(real) as db:
        db.execute("PRAGMA disable_checkpoint_on_shutdown; INSERT INTO t VALUES (3)")
    assert token() != before
