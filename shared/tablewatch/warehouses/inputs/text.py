"""Copies CSV or JSON Lines into a table, with settings under which DuckDB misreads nothing."""

import re
from collections.abc import Mapping

from duckdb import DuckDBPyConnection as Connection

from tablewatch.model.errors import Failure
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


def copy_csv(db: Connection, copy: str, paths: list[str], options: Mapping[str, object]) -> str:
    """Returns the query that gives its rows."""
    _read_csv(db, copy, paths, options)
    columns = _columns(db, copy)
    if len(columns) == 1 and not {"delim", "sep", "delimiter", "separator"} & options.keys():
        # When its delimiter does not fit every line, DuckDB falls back on one that splits none.
        delimiter = next((sign for sign in ",;\t|" if sign in next(iter(columns))), ",")
        _read_csv(db, copy, paths, {**options, "delim": delimiter})
        columns = _columns(db, copy)
    _require_no_spaced_delimiter(db, copy, dict(list(columns.items())[1:]))
    declared = options.get("types")
    if not options.get("all_varchar"):
        kept_as_given = declared if isinstance(declared, Mapping) else {}
        _type_iso_times(db, copy, {n: t for n, t in columns.items() if n not in kept_as_given})
    filled = _filled(db, copy)
    # A spreadsheet pads a file with empty rows, and with empty columns that have no name.
    if len(columns) > 1:
        empty = " AND ".join(f"{SQL.quote(name)} IS NULL" for name in filled) or "TRUE"
        db.execute(f"DELETE FROM {copy} WHERE {empty}")
    kept = [name for name in columns if name in filled or not _UNNAMED.fullmatch(name)]
    return _selecting(copy, kept or list(columns), filled)


def copy_json(db: Connection, copy: str, paths: list[str], options: Mapping[str, object]) -> str:
    """Returns the query that gives its rows."""
    call = reader_call("read_json", paths, {**_ALL_ROWS, **_JSON, **_JSON_TIMES, **options})
    db.execute(f"CREATE TABLE {copy} AS FROM {call}")
    _type_iso_times(db, copy, _columns(db, copy))
    return _selecting(copy, list(_columns(db, copy)), _filled(db, copy))


def _read_csv(db: Connection, copy: str, paths: list[str], options: Mapping[str, object]) -> None:
    """DuckDB lists the lines that it rejects, which says more than the error that it would give."""
    listing = {"store_rejects": True, "rejects_limit": _MOST_REJECTS}
    times = (native for option, native in _TIMES_BY_OPTION.items() if option in options)
    types = _ALL_ROWS | {"auto_type_candidates": [*_NOT_TIMES, *times]}
    call = reader_call("read_csv", paths, {**types, **_CSV, **options, **listing})
    db.execute("DROP TABLE IF EXISTS temp.reject_errors; DROP TABLE IF EXISTS temp.reject_scans")
    db.execute(f"CREATE OR REPLACE TABLE {copy} AS FROM {call}")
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
        if db.execute(f"FROM {copy} WHERE {column} NOTNULL AND NOT ({is_time}) LIMIT 1").fetchall():
            continue
        has_time, has_zone = first_row(
            db,
            f"SELECT bool_or(strlen({column}) > 10),"
            f" bool_or(regexp_matches({column}, '.{{11}}[-+A-Za-z]')) FROM {copy}",
        )
        native = "TIMESTAMPTZ" if has_zone else "TIMESTAMP" if has_time else "DATE"
        db.execute(f"ALTER TABLE {copy} ALTER {column} TYPE {native}")


def _columns(db: Connection, table: str) -> dict[str, str]:
    return {name: native for name, native, *_ in db.execute(f"DESCRIBE {table}").fetchall()}


def _filled(db: Connection, table: str) -> list[str]:
    """The columns that have any value."""
    counts = first_row(db, f"SELECT COUNT(COLUMNS(*)) FROM {table}")
    return [name for name, values in zip(_columns(db, table), counts, strict=True) if values]


def _selecting(table: str, columns: list[str], filled: list[str]) -> str:
    """A column with no values gets no type, so that a rule on numbers does not take it for text."""
    listed = ", ".join("NULL AS " * (name not in filled) + SQL.quote(name) for name in columns)
    return f"SELECT {listed} FROM {table}"
