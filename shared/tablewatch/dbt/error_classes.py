"""Says what kind of error dbt reported, in words that can quote no row.

A warehouse's error text can hold a value anywhere, quoted or not, so none of it is passed on. It
only selects one of the fixed phrases below.
"""

import re
from functools import cache

UNKNOWN = "an error of no known class"

_READ = 2000
"""How many characters of an error are searched. What follows is SQL or a stack trace."""
_NAME = r"""['"`]?([\w$]+(?:['"`]?\.['"`]?[\w$]+)*)['"`]?"""
_TEST_RESULT = re.compile(r"Got \d+ results?, configured to (fail|warn) if [!<>= \d]+")

# Each phrase has the wordings of PostgreSQL, DuckDB, Snowflake, BigQuery and Databricks that mean
# it. A group captures the name that the error is about.
_CLASSES = {
    "a column does not exist": (
        rf"column {_NAME} (?:of relation \S+ )?(?:does not exist|(?:was )?not found)",
        rf"does not have a column (?:named|with name) {_NAME}",
        rf"invalid identifier {_NAME}",
        rf"unrecognized name: {_NAME}",
        rf"name {_NAME} not found inside",
        rf"\[UNRESOLVED_COLUMN[\w.]*\](?:.{{0,80}}? with name {_NAME})?",
    ),
    "a table does not exist, or may not be read": (
        rf"relation {_NAME} does not exist",
        rf"table with name {_NAME} does not exist",
        rf"(?:object|table|view) {_NAME} does not exist or not authorized",
        r"not found: (?:table|view) (?:[\w-]+[:.])*(\w+)",
        rf"\[TABLE_OR_VIEW_NOT_FOUND\](?: the table or view {_NAME})?",
    ),
    "a schema or database does not exist": (
        r"(?:schema|database|catalog) (?:with name )?\S+ does not exist",
        r"not found: (?:dataset|project)",
        r"\[(?:SCHEMA_NOT_FOUND|NO_SUCH_CATALOG_EXCEPTION)\]",
    ),
    "a function does not exist, or not for these types": (
        r"function (\w+)\(.{0,200}\) does not exist",
        r"(?:function with name|unknown function|function not found:) (\w+)",
        r"no function matches|no matching signature|operator does not exist",
        r"invalid argument types for function|\[UNRESOLVED_ROUTINE\]",
    ),
    "a column's name is ambiguous or repeated": (
        r"is ambiguous|ambiguous (?:reference|column)|\[AMBIGUOUS_REFERENCE\]",
        r"specified more than once|duplicate column name|\[COLUMN_ALREADY_EXISTS\]",
    ),
    "a column is neither grouped nor aggregated": (
        r"must appear in the GROUP BY|neither grouped nor aggregated",
        r"not a valid group by expression|\[MISSING_AGGREGATION\]",
    ),
    "the SQL has a syntax error": (r"syntax error|parser error|\[PARSE_SYNTAX_ERROR\]",),
    "the types of columns do not match": (
        r"cannot be matched|but expression is of type|incompatible types|cannot mix values",
        r"type does not match column data type|which cannot be inserted into column",
        r"\[(?:DATATYPE_MISMATCH|INCOMPATIBLE_COLUMN_TYPE|DELTA_FAILED_TO_MERGE_FIELDS)",
    ),
    "a value could not be converted to its type": (
        r"invalid input (?:syntax|value) for|date/time field value out of range",
        r"conversion error|could not (?:convert|cast|parse)|malformed json",
        r"(?:numeric value|boolean value|date|time|timestamp) '.{0,500}' is not recognized",
        r"failed to cast variant|can't parse|error parsing json|failed to parse input",
        r"bad (?:int64|double|bool) value|invalid (?:(?:big)?numeric value|date|timestamp)",
        r"\[(?:CAST_INVALID_INPUT|CANNOT_PARSE_\w+|MALFORMED_RECORD_IN_PARSING)",
    ),
    "a value is too large for its type": (
        r"value too long|would be truncated|out of (?:representable )?range|overflow",
        r"\[(?:NUMERIC_VALUE_OUT_OF_RANGE|DELTA_EXCEED_CHAR_VARCHAR_LIMIT)",
    ),
    "division by zero": (r"division by zero|\[DIVIDE_BY_ZERO\]",),
    "a key is not unique": (r"duplicate key|unique constraint|could not create unique index",),
    "a merge matched a row more than once": (
        r"cannot affect row a second time|duplicate row detected|match at most one source row",
        r"\[DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE\]",
    ),
    "a required column is null": (
        r"not[- ]null constraint|NULL result in a non-nullable|required field \S+ cannot be null",
        r"\[DELTA_NOT_NULL_CONSTRAINT_VIOLATED\]",
    ),
    "a row breaks a constraint": (r"(?:check|foreign key) constraint",),
    "a subquery gave more than one row": (
        r"more than one row returned|returns more than one row|produced more than one element",
        r"\[SCALAR_SUBQUERY_TOO_MANY_ROWS\]",
    ),
    "permission was denied": (
        r"permission[ _]denied|must be owner of|insufficient[ _](?:privileges|permissions)",
        r"access denied",
    ),
    "dbt could not connect or log in": (
        r"could not connect|failed to connect|connection to server|connection (?:refused|reset)",
        r"closed the connection|authentication (?:failed|token has expired)|invalid access token",
        r"incorrect username or password|invalid_grant",
    ),
    "the statement timed out or was cancelled": (
        r"(?:statement|warehouse) timeout|timed out|canceling statement",
        r"(?:execution|query|job|run) (?:was )?cancell?ed|did not complete within",
    ),
    "another session held a lock or wrote at the same time": (
        r"deadlock|lock timeout|(?:obtain|set) lock|has locked table|concurrent update",
        r"transaction conflict|could not serialize|\[DELTA_CONCURRENT_\w+",
    ),
    "memory, disk or a quota ran out": (
        r"out ?of ?memory|no space left|(?:resources|quota) exceeded|exceeded rate limits",
        r"limit for bytes billed|exceeded its quota|memory limit",
    ),
    "the model does not match its contract": (r"has an enforced contract that failed",),
    "an incremental model's columns have changed": (r"schemas on this incremental model are out",),
    "the output differs from the expected rows": (r"actual\S* differs from \S*expected",),
    "a node refers to one that does not exist": (r"depends on a (?:node|source) named",),
    "the models refer to each other in a cycle": (r"found a cycle",),
    "an environment variable is not set": (r"env var required but not provided",),
    "the profile or its target is missing or invalid": (
        r"does not have a target named|could not find profile|credentials in profile",
    ),
    "packages are not installed": (r"run \"?dbt deps",),
}
_BROAD_CLASSES = {
    "the warehouse reported an error": r"(?:database|binder|catalog|invalid input) error",
    "dbt could not parse or compile the code": r"(?:compilation|parsing) error",
}


def error_class(text: str, code: str = "") -> str | None:
    """None for text of no known class.

    The name that the error is about is added if it is a word of `code`, the node's own source:
    a name that is not written there may have been made from a row, as a pivot's columns are.
    """
    if _TEST_RESULT.fullmatch(text):
        return text
    text = text[:_READ]
    found = [(match, phrase) for phrase, pattern in _patterns() if (match := pattern.search(text))]
    if not found:
        broad = _BROAD_CLASSES.items()
        return next((phrase for phrase, pattern in broad if re.search(pattern, text, re.I)), None)
    # An error says what went wrong before it quotes values or SQL, which may match anything.
    match, phrase = min(found, key=lambda pair: pair[0].start())
    name = re.split(r"\W+", match[match.lastindex])[-1] if match.lastindex else None
    written = name and re.search(rf"\b{name}\b", code, re.I)
    return f"{phrase} ({written[0]})" if written else phrase


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    return [(phrase, re.compile("|".join(each), re.I)) for phrase, each in _CLASSES.items()]
