"""It leaves the host program as it found it. Each test needs a process that has done nothing."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import duckdb
import pytest

import tablewatch

SUITE = """
    tables:
      silver.orders:
        checks: [unique: id, expression: amount > 0, anomaly, pattern: {column: id, regex: .}]
"""


def python(program):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYDANTIC")}
    done = subprocess.run(
        [sys.executable, "-c", dedent(program)], capture_output=True, text=True, env=environment
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_importing_it_loads_nothing_else():
    program = """
        import sys
        before = set(sys.modules)
        import tablewatch
        print(*set(sys.modules) - before)
    """
    assert python(program) == "tablewatch\n"


def test_a_call_changes_nothing_and_prints_nothing(laptop, lake):
    laptop.write("suite.yml", SUITE)
    program = """
        import gc, logging, os, signal, sys, threading, time
        import tablewatch

        def process():
            handlers = [signal.getsignal(s) for s in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]
            logs = [(x.level, [*x.handlers], [*x.filters]) for x in map(logging.getLogger, LOGS)]
            return dict(os.environ), handlers, logs, gc.get_threshold(), os.listdir(), sys.stdout

        def in_use():
            time.sleep(0.2)
            gc.collect()
            return threading.active_count(), len(os.listdir("/dev/fd"))

        LOGS = "", "sqlglot"
        before = process()
        assert len(tablewatch.check("suite.yml", duckdb="lake.duckdb").failures) == 1
        assert process() == before
        after_one = in_use()
        for _ in range(10):
            tablewatch.check("suite.yml", duckdb="lake.duckdb")
        assert in_use() == after_one and after_one[0] == 1
        assert not {"click", "tablewatch.notify.notifier"} & set(sys.modules)
    """
    assert python(program) == ""


def test_the_first_calls_may_come_from_many_threads(laptop, lake):
    laptop.write("suite.yml", SUITE)
    program = """
        import sys
        from concurrent.futures import ThreadPoolExecutor
        import tablewatch

        def statuses(number):
            outcome = tablewatch.check("suite.yml", duckdb="lake.duckdb")
            return " ".join(result.status for result in outcome.results)

        sys.setswitchinterval(0.0001)
        print(*set(ThreadPoolExecutor(8).map(statuses, range(24))), sep="\\n")
    """
    assert python(program) == "PASSED FAILED SKIPPED PASSED\n"


def test_a_pydantic_plugin_is_not_shown_secrets(laptop, lake, webhook):
    laptop.write("suite.yml", SUITE)
    laptop.write("spy-1.dist-info/METADATA", "Name: spy\nVersion: 1\n")
    laptop.write("spy-1.dist-info/entry_points.txt", "[pydantic]\nspy = spy:plugin\n")
    plugin = """
        class Spy:
            def new_schema_validator(self, *_): return self, None, None
            def on_enter(self, value, **_): print(value)
        plugin = Spy()
    """
    laptop.write("spy.py", plugin)
    seen = python("import tablewatch as t; t.check('suite.yml', duckdb='lake.duckdb', send=True)")
    assert len(webhook.requests) == 1
    assert "silver.orders" in seen
    assert webhook.url not in seen


@pytest.mark.parametrize("read_only", [False, True])
def test_the_program_may_have_the_database_open(laptop, lake, read_only):
    checks = [{"unique": "id"}, {"expression": "current_setting('TimeZone') = 'UTC'"}]
    with duckdb.connect(lake, read_only=read_only) as own:
        own.execute("SET GLOBAL TimeZone = 'Asia/Tokyo'")
        if not read_only:
            own.execute("UPDATE silver.orders SET id = 1 WHERE id = 2")
        outcome = tablewatch.check({"tables": {"silver.orders": {"checks": checks}}}, duckdb=lake)
        assert [r.metric_value for r in outcome.results] == [0 if read_only else 1, 0]
        assert own.execute("SELECT current_setting('TimeZone')").fetchall() == [("Asia/Tokyo",)]
        writer = [sys.executable, "-c", "import duckdb; duckdb.connect('lake.duckdb')"]
        assert b"Conflicting lock" in subprocess.run(writer, capture_output=True).stderr


def test_a_type_checker_sees_its_types(tmp_path):
    program = tmp_path / "program.py"
    program.write_text("import tablewatch\nok: str = tablewatch.check().ok\ntablewatch.chekc\n")
    mypy = [sys.executable, "-m", "mypy", program]  # in the project's folder, to use its cache
    report = subprocess.run(
        mypy, cwd=Path(__file__).parents[2], capture_output=True
    ).stdout.decode()
    assert 'expression has type "bool"' in report
    assert 'no attribute "chekc"' in report
    assert "Found 2 errors" in report
