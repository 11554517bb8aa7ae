"""Copies CSV or JSON Lines into a table, with settings under which DuckDB misreads nothing."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import duckdb
from duckdb import DuckDBPyConnection as Connection

from tablewatch.model.errors import Failure
from tablewatch.model.words import some
from tablewatch.warehouses.catalog import TIMES, Kind
from tablewatch.warehouses.inputs.sql import SQL, first_row, reader_call

# Types come from every row, since a sample would round a late 1.5 in a column of whole numbers.
_ALL_ROWS = {"sample_size": -1}
# DuckDB would guess whether 01/02/2026 is in January, and take 01/02/26 for the year 1. So it looks
# for times only in a format that the user gives, and ISO ones get their type afterwards.
_NOT_TIMES = "BOOLEAN", "BIGINT", "HUGEINT", "DOUBLE", "VARCHAR"
_TIMES_BY_OPTION = {"dateformat": "DATE", "timestampformat": "TIMESTAMP"}
# Otherwise records with many optional keys would become one column, of type MAP.
_JSON = {"field_appearance_threshold": 0, "map_inference_threshold": -1, "union_by_name": True}
_JSON_TIMES = dict.fromkeys(_TIMES_BY_OPTION, "iso")
# Left to itself, DuckDB would skip rows, or stop splitting them, to make a ragged file fit.
_CSV = {"header": True, "skip": 0, "comment": "", "quote": '"', "files_to_sniff": -1}
_MOST_REJECTS = 1000
_OPTIONS_FOR_TYPES = "types", "dtypes", "column_types", "columns"
_WHY_REJECTED = {
    "MISSING COLUMNS": "has fewer fields than the header",
    "TOO MANY COLUMNS": "has more fields than the header; quote values that hold the delimiter,"
    " or set the CSV option `skip` to pass over a title",
    "INVALID ENCODING": "is not UTF-8; save the file as UTF-8, or set the CSV option `encoding`",
    "UNQUOTED VALUE": "has a quote that is not closed, or not doubled",
    "LINE SIZE OVER MAXIMUM": "is too long; set the CSV option `max_line_size`",
    "CAST": "has a value that does not fit its column's type",
}
_UNNAMED = re.compile(r"column\d+")
_ISO_TIME = r"^\d{4}[-/]\d\d[-/]\d\d($|[T ]\d\d?:\d\d)"


class Copy(NamedTuple):
    """How to read a table that text was copied into."""

    columns: str
    """What follows SELECT."""
    condition: str
    """What the rows that count meet."""
    converted: list[str]
    """The columns whose values may no longer be spelt as they are in the file."""
    as_text: str
    """A second reading of the same rows, in which those columns are text."""


def copy_csv(db: Connection, copy: str, paths: list[str], options: Mapping[str, object]) -> Copy:
    _read_csv(db, copy, paths, options)
    columns = _columns(db, copy)
    if len(columns) == 1 and not {"delim", "sep", "delimiter", "separator"} & options.keys():
        # When its delimiter does not fit every line, DuckDB falls back on one that splits none.
        delimiter = next((sign for sign in ",;\t|" if sign in next(iter(columns))), ",")
        _read_csv(db, copy, paths, options := {**options, "delim": delimiter})
        columns = _columns(db, copy)
    if len(paths) > 1 and "union_by_name" not in options:
        _require_no_other_columns(db, paths, options, columns)
    _require_no_spaced_delimiter(db, copy, dict(list(columns.items())[1:]))
    if not options.get("all_varchar"):
        given = (options.get(key) for key in _OPTIONS_FOR_TYPES)
        declared = {name.lower() for types in given if isinstance(types, Mapping) for name in types}
        _type_iso_times(db, copy, {n: t for n, t in columns.items() if n.lower() not in declared})
    filled = _filled(db, copy)
    # A spreadsheet pads a file with empty rows, and with empty columns that have no name.
    condition = " OR ".join(f"{SQL.quote(name)} NOTNULL" for name in filled) or "FALSE"
    if len(columns) == 1 or not _has_row(db, copy, f"NOT ({condition})"):
        condition = "TRUE"
    kept = [name for name in columns if name in filled or not _UNNAMED.fullmatch(name)]
    converted = [n for n, native in _columns(db, copy).items() if native != "VARCHAR"]
    as_text = _csv_call(paths, {**options, "auto_type_candidates": ["VARCHAR"]})
    return Copy(_selecting(kept or list(columns), filled), condition, converted, as_text)


def copy_json(db: Connection, copy: str, paths: list[str], options: Mapping[str, object]) -> Copy:
    try:
        _read_json(db, copy, paths, {**options, "records": "true"})
    except duckdb.BinderException:  # DuckDB does not see an array that follows a byte order mark
        try:
            _read_json(db, copy, paths, options := {**options, "format": "array"})
        except duckdb.InvalidInputException as error:
            raise Failure("the file must hold only objects, one for each row", str(error)) from None
    _mixed_values_to_text(db, copy)
    _type_iso_times(db, copy, _columns(db, copy))
    columns, were_texts = _columns(db, copy), (*TIMES, Kind.OTHER)
    converted = [name for name, native in columns.items() if SQL.kind(native) in were_texts]
    texts = {**options, "records": "true", "columns": dict.fromkeys(converted, "VARCHAR")}
    listed = _selecting(list(columns), _filled(db, copy))
    return Copy(listed, "TRUE", converted, reader_call("read_json", paths, texts))


def _read_json(db: Connection, copy: str, paths: list[str], options: Mapping[str, object]) -> None:
    call = reader_call("read_json", paths, {**_ALL_ROWS, **_JSON, **_JSON_TIMES, **options})
    db.execute(f"CREATE TABLE {copy} AS FROM {call}")


def _mixed_values_to_text(db: Connection, copy: str) -> None:
    """Texts among numbers become text, as in a CSV. As JSON, each would keep its quotes."""
    for column in (SQL.quote(name) for name, t in _columns(db, copy).items() if t == "JSON"):
        if not _has_row(db, copy, f"json_type({column}) IN ('OBJECT', 'ARRAY')"):
            db.execute(f"ALTER TABLE {copy} ALTER {column} TYPE VARCHAR USING ({column} ->> '$')")


def _csv_call(paths: list[str], options: Mapping[str, object]) -> str:
    """DuckDB lists the lines that it rejects, which says more than the error that it would give."""
    listing: dict[str, object] = {"store_rejects": True, "rejects_limit": _MOST_REJECTS}
    if options.get("union_by_name"):  # it cannot list them then
        listing = {"ignore_errors": False}
    times = (native for option, native in _TIMES_BY_OPTION.items() if option in options)
    types = _ALL_ROWS | {"auto_type_candidates": [*_NOT_TIMES, *times]}
    return reader_call("read_csv", paths, {**types, **_CSV, **options, **listing})


def _read_csv(db: Connection, copy: str, paths: list[str], options: Mapping[str, object]) -> None:
    db.execute("DROP TABLE IF EXISTS temp.reject_errors; DROP TABLE IF EXISTS temp.reject_scans")
    db.execute(f"CREATE OR REPLACE TABLE {copy} AS FROM {_csv_call(paths, options)}")
    if options.get("union_by_name"):
        return
    is_more_than_spaces = r"regexp_matches(csv_line, '\S')"
    rejected = db.execute(
        "SELECT line, file_path, error_type, error_message FROM temp.reject_errors"
        " JOIN temp.reject_scans USING (scan_id, file_id)"
        f" QUALIFY {is_more_than_spaces} OR COUNT(*) OVER () >= {_MOST_REJECTS}"
        " ORDER BY file_id, line"
    ).fetchall()
    if rejected:
        line, path, kind, message = rejected[0]
        why = _WHY_REJECTED.get(kind, "is not valid CSV")
        raise Failure(f"line {line:,} of `{path}` {why}", message)


def _require_no_other_columns(
    db: Connection, paths: list[str], options: Mapping[str, object], columns: dict[str, str]
) -> None:
    """DuckDB would leave out a column that the first file lacks."""
    headers = {"union_by_name": True, "all_varchar": True, "ignore_errors": True, "sample_size": 1}
    call = reader_call("read_csv", paths, {**_CSV, **options, **headers})
    read = {name.lower() for name in columns}
    others = [name for name in _columns(db, f"FROM {call}") if name.lower() not in read]
    if named := [f"`{name[:40]}`" for name in others if not _UNNAMED.fullmatch(name)]:
        cure = "to read them together, set the CSV option `union_by_name`"
        raise Failure(f"the files differ in their columns; {cure}", f"only some have {some(named)}")


def _require_no_spaced_delimiter(db: Connection, copy: str, columns: dict[str, str]) -> None:
    """The spaces would count as part of each text, and fail every rule on it."""
    texts = ", ".join(SQL.quote(name) for name, native in columns.items() if native == "VARCHAR")
    values = f"SELECT unnest([{texts}]::VARCHAR[]) AS v FROM (FROM {copy} LIMIT 1000)"
    if first_row(db, f"SELECT AVG(starts_with(v, ' ')::INTEGER) > 0.5 FROM ({values})")[0]:
        cure = "set the CSV option `delim` to both, as in `, `"
        raise Failure(f"the file has a space after each delimiter; {cure}")


def _type_iso_times(db: Connection, copy: str, columns: dict[str, str]) -> None:
    for column in (SQL.quote(name) for name, native in columns.items() if native == "VARCHAR"):
        is_time = f"regexp_matches({column}, '{_ISO_TIME}') AND TRY({column}::TIMESTAMP) NOTNULL"
        if _has_row(db, copy, f"{column} NOTNULL AND NOT ({is_time})"):
            continue
        has_time, has_zone = first_row(
            db,
            f"SELECT bool_or(strlen({column}) > 10),"
            f" bool_or(regexp_matches({column}, '.{{11}}[-+A-Za-z]')) FROM {copy}",
        )
        native = "TIMESTAMPTZ" if has_zone else "TIMESTAMP" if has_time else "DATE"
        with suppress(duckdb.ConversionException):  # what follows a time may be no zone, as PM
            db.execute(f"ALTER TABLE {copy} ALTER {column} TYPE {native}")


def _has_row(db: Connection, table: str, condition: str) -> bool:
    return bool(db.execute(f"SELECT 1 FROM {table} WHERE {condition} LIMIT 1").fetchall())


def _columns(db: Connection, table: str) -> dict[str, str]:
    return {name: native for name, native, *_ in db.execute(f"DESCRIBE {table}").fetchall()}


def _filled(db: Connection, table: str) -> list[str]:
    """The columns that have any value."""
    counts = first_row(db, f"SELECT COUNT(COLUMNS(*)) FROM {table}")
    return [name for name, values in zip(_columns(db, table), counts, strict=True) if values]


def _selecting(columns: list[str], filled: list[str]) -> str:
    """A column with no values gets no type, so that a rule on numbers does not take it for text."""
    return ", ".join("NULL AS " * (name not in filled) + SQL.quote(name) for name in columns)
