"""Data frames as DuckDB relations.

Frames are told apart by their module, so that none of their libraries is imported.
"""

import sys
from typing import Any

from duckdb import DuckDBPyConnection as Connection
from duckdb import DuckDBPyRelation as Relation

from tablewatch.warehouses.inputs.sql import SQL

_ALWAYS_ALIKE = "string", "bytes", "boolean", "empty"
"""What pandas calls the columns of objects in which any value shows the type of all."""


def is_frame(value: object) -> bool:
    is_table = hasattr(value, "__arrow_c_stream__") or _library_of(value) == "pandas"
    return is_table and not type(value).__name__.endswith(("Series", "Array"))


def relation_of(database: Connection, frame: Any) -> tuple[Relation, bool]:
    """Also says whether to copy its rows, since it gives them only once or only slowly."""
    library = _library_of(frame)
    if library == "pandas":
        return _from_pandas(database, frame)
    if library == "polars":
        return _from_polars(database, frame), False
    relation = database.from_arrow(frame if library == "pyarrow" else _Stream(frame))
    return relation, not hasattr(frame, "nbytes")


def _from_polars(database: Connection, frame: Any) -> Relation:
    """DuckDB refuses the Arrow form that Polars gives to a column with no type."""
    polars = sys.modules["polars"]
    if not (untyped := [name for name, dtype in frame.schema.items() if dtype == polars.Null]):
        return database.from_arrow(_Stream(frame))
    typed = database.from_arrow(_Stream(frame.cast(dict.fromkeys(untyped, polars.Boolean))))
    return typed.project(f"* REPLACE ({', '.join(f'NULL AS {SQL.quote(n)}' for n in untyped)})")


def _from_pandas(database: Connection, frame: Any) -> tuple[Relation, bool]:
    # DuckDB ignores the index, which is often the key.
    if in_index := [n for n in frame.index.names if n is not None and n not in frame.columns]:
        frame = frame.reset_index(in_index)
    # One column of periods or intervals, as from `pd.cut`, would make it refuse the whole frame.
    if unknown := [name for name, dtype in frame.dtypes.items() if _is_unknown(dtype)]:
        frame = frame.astype(dict.fromkeys(unknown, "string"))
    # It takes the type of Python objects from a sample, and would round a late Decimal to fit.
    infer = sys.modules["pandas"].api.types.infer_dtype
    objects = (column for _, column in frame.items() if column.dtype.name == "object")
    if may_differ := any(infer(column) not in _ALWAYS_ALIKE for column in objects):
        database.execute(f"SET GLOBAL pandas_analyze_sample = {len(frame)}")
    relation = database.from_df(frame)
    # As an ENUM, a categorical column would have another type whenever it has other values.
    types = zip(relation.columns, relation.types, strict=True)
    if enums := [SQL.quote(name) for name, native in types if native.id == "enum"]:
        texts = ", ".join(f"{column}::VARCHAR AS {column}" for column in enums)
        relation = relation.project(f"* REPLACE ({texts})")
    return relation, may_differ


def _is_unknown(dtype: Any) -> bool:
    of_values = dtype.categories.dtype if dtype.name == "category" else dtype
    return bool(of_values.name.startswith(("period", "interval")))


class _Stream:
    """Shows DuckDB only the Arrow interface, or it would want pyarrow to convert a Polars frame."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__(requested_schema)


def _library_of(frame: object) -> str | None:
    modules = (kind.__module__.partition(".")[0] for kind in type(frame).__mro__)
    return next((name for name in modules if name in ("pandas", "polars", "pyarrow")), None)
