"""pandas, Polars and Arrow: their frames, and the files that they write."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tablewatch

DATA = {
    "id": [1, 2, 2, None],
    "status": ["paid", "lost", None, "paid"],
    "amount": [1.5, -1.0, 2.0, None],
    "placed_at": [datetime(2026, 3, 10, hour, tzinfo=UTC) for hour in (8, 9, 10, 11)],
    "nothing": [None] * 4,
}
CHECKS = [
    "row_count",
    {"unique": "id"},
    {"not_null": {"columns": ["id", "status"], "samples": "amount"}},
    {"accepted_values": {"column": "status", "values": ["paid", "due"]}},
    {"pattern": {"column": "status", "regex": "^p"}},
    {"range": {"column": "amount", "min": 0}},
    {"range": {"column": "nothing", "min": 0}},
    {"not_null": "nothing"},
    {"freshness": {"column": "placed_at", "max_minutes": 90}},
]
MEASURED = [4, 1, 2, 1, 1, 1, 0, 4, 60]
FRAMES = {
    "pandas": lambda: pd.DataFrame(DATA),
    "pandas, indexed": lambda: pd.DataFrame(DATA).set_index("id"),
    "pandas, categorical": lambda: pd.DataFrame(DATA).astype({"status": "category"}),
    "pandas, on Arrow": lambda: pd.DataFrame(DATA).convert_dtypes(dtype_backend="pyarrow"),
    "Polars": lambda: pl.DataFrame(DATA),
    "Polars, categorical": lambda: pl.DataFrame(DATA).cast({"status": pl.Categorical}),
    "Polars, lazy": lambda: pl.LazyFrame(DATA),
    "Arrow": lambda: pa.table(DATA),
    "Arrow, batch": lambda: pa.record_batch(DATA),
    "Arrow, stream": lambda: pa.table(DATA).to_reader(),
    "DuckDB": lambda: duckdb.connect().from_arrow(pa.table(DATA)),
}


def measured(checks=CHECKS, table="main.orders", **inputs):
    suite = {"tables": {table: {"checks": checks}}}
    outcome = tablewatch.check(suite, now="2026-03-10 12:00", **inputs)
    assert not outcome.errors, outcome
    return [result.metric_value for result in outcome.results]


@pytest.mark.parametrize("kind", FRAMES)
def test_each_kind_of_frame_gives_the_same_verdicts(kind):
    assert measured(frames={"orders": FRAMES[kind]()}) == MEASURED


@pytest.mark.parametrize(("usual", "odd"), [(1, -0.4), (Decimal(1), Decimal("-0.04"))])
def test_the_type_of_python_objects_comes_from_every_row(usual, odd):
    frame = pd.DataFrame({"amount": [usual] * 5001 + [odd] + [usual] * 5000}, dtype=object)
    assert measured([{"range": {"column": "amount", "min": 0}}], frames={"orders": frame}) == [1]


def test_categories_periods_and_intervals_are_text():
    frame = pd.DataFrame(
        {
            "status": pd.Categorical(["paid", None]),
            "month": pd.PeriodIndex(["2026-01", None], freq="M"),
            "band": pd.cut([1, 9], [0, 5]),
        }
    )
    checks = [{"schema": {"columns": dict.fromkeys(frame, "text")}}]
    checks += [{"not_null": name} for name in frame]
    assert measured(checks, frames={"orders": frame}) == [0, 1, 1, 1]


def test_frames_and_files_can_refer_to_each_other(laptop):
    laptop.write("customers.csv", "id\n1\n")
    name, check = 'raw.the "new" orders', {"references": {"column": "id", "to": "main.customers"}}
    assert measured([check], name, frames={name: pl.DataFrame(DATA)}, files="customers.csv") == [2]


def test_a_frame_is_left_as_it_was_and_may_be_shared_by_threads():
    frame = FRAMES["pandas, indexed"]()
    answers = ThreadPoolExecutor(4).map(lambda _: measured(frames={"orders": frame}), range(8))
    assert list(answers) == [MEASURED] * 8
    assert frame.equals(FRAMES["pandas, indexed"]())


@pytest.mark.parametrize("kind", ["pandas", "Polars", "Arrow"])
def test_a_frame_needs_a_name(kind):
    with pytest.raises(tablewatch.BadInput, match="needs a name"):
        measured(frames=FRAMES[kind]())


@pytest.mark.parametrize("write", [pq.write_table, lambda t, to: pl.DataFrame(t).write_parquet(to)])
def test_a_nan_that_parquets_statistics_leave_out_is_found(laptop, write):
    write(pa.table({"amount": [1.0, float("nan"), 2.0]}), "orders.parquet")
    assert measured([{"range": {"column": "amount", "min": 0}}], files="orders.parquet") == [1]


def test_the_text_files_that_pandas_writes(laptop):
    pd.DataFrame(DATA).to_csv("orders.csv")
    pd.DataFrame(DATA).to_json("orders.jsonl", orient="records", lines=True, date_format="iso")
    assert measured(files="orders.csv") == measured(files="orders.jsonl") == MEASURED


@pytest.mark.parametrize(("library", "absent"), [("polars", "pandas"), ("pandas", "polars")])
def test_one_library_is_enough(library, absent):
    program = f"""if True:
        import sys
        sys.modules.update(pyarrow=None, {absent}=None)
        import {library}, tablewatch
        suite = {{"tables": {{"main.t": {{"checks": [{{"unique": "a"}}]}}}}}}
        outcome = tablewatch.check(suite, frames={{"t": {library}.DataFrame({{"a": ["x", "x"]}})}})
        print(outcome.results[0].metric_value)
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("1\n", "")
