"""The translation of each of dbt's own tests, and of the common ones of dbt-utils."""

import re
from collections.abc import Callable
from contextlib import suppress

from tablewatch.checks.tools.importing import limits
from tablewatch.checks.tools.importing.dbt.generic_test import Test, as_timestamp, minutes, plain
from tablewatch.checks.tools.importing.limits import Levels, Span
from tablewatch.checks.tools.importing.sql_text import (
    bracketed,
    identifier,
    require_no_placeholder,
    unescaped,
)
from tablewatch.checks.tools.importing.translation import Spec, Untranslatable

_ESCAPING = ("snowflake", "bigquery", "databricks")
_OWN_FAIL_CALC = ("dbt_utils.equal_rowcount", "dbt_utils.fewer_rows_than", "dbt_utils.equality")


def translated(test: Test, title: str | None) -> list[Spec]:
    if not (translate := _KINDS.get(test.name)):
        is_elementary = test.name.startswith("elementary.")
        cure = "see `auto`, `drift` and `anomaly`" if is_elementary else "write it as `sql`"
        raise Untranslatable(f"`{test.name}` is a macro that only dbt can run; {cure}")
    counted = re.sub(r"\s", "", str(test.config.get("fail_calc") or "count(*)").lower())
    if counted != "count(*)" and test.name not in _OWN_FAIL_CALC:
        raise Untranslatable("it counts failures with a `fail_calc` of its own")
    spec, where = translate(test), test.config.get("where")
    conditions = [c for c in (spec.options.get("where"), where and plain(where, "where")) if c]
    where = " AND ".join(map(bracketed, conditions) if conditions[1:] else conditions)
    return [spec.with_options(where=where.strip() or None, name=title and title[:1024])]


def _broken(test: Test, rule: str) -> Spec:
    return limits.bad_rows(test.levels, [Spec("expression", {"rule": rule})])


def _not_null(test: Test) -> Spec:
    if column := test.column():
        return limits.bad_rows(test.levels, [Spec("not_null", {"column": column})])
    return _broken(test, f"{bracketed(test.sql())} IS NOT NULL")


def _unique(test: Test) -> Spec:
    if (column := test.column()) and limits.only_none_pass(test.levels):
        return limits.bad_rows(test.levels, [Spec("unique", {"column": column})])
    return limits.repeated_keys(test.levels, [test.sql()])


def _unique_combination(test: Test) -> Spec:
    keys = _sql_list(test, "combination_of_columns")
    if test.flag("quote_columns", False):
        keys = [identifier(key, test.engine, always_quoted=True) for key in keys]
    if not keys:
        raise Untranslatable("it needs `combination_of_columns`")
    spec = limits.repeated_keys(test.levels, keys, with_nulls=True)
    return spec._replace(remark="dbt-utils takes nulls for equal, which `unique` does not")


def _values(test: Test, are_forbidden: bool) -> Spec:
    """dbt counts the different values that are wrong, not their rows."""
    values, is_quoted = test.texts("values"), test.flag("quote", True)
    if is_quoted and test.engine in _ESCAPING and any("\\" in value for value in values):
        raise Untranslatable("dbt leaves the backslash in a value for the engine to interpret")
    are_plain = is_quoted or all(re.fullmatch(r"-?[\d.]+|true|false", v, re.I) for v in values)
    if (column := test.column()) and are_plain:
        options = {"column": column, "values": [*map(unescaped, values)]}
        if limits.only_none_pass(test.levels):
            rule = Spec("accepted_values", options | {"invert": are_forbidden or None})
            return limits.bad_rows(test.levels, [rule])
        wrong = Spec("accepted_values", options | {"invert": (not are_forbidden) or None})
        return limits.threshold(
            test.levels, metric="distinct_count", column=column, rules=[wrong.plain()]
        )
    if is_quoted and any(re.search(r"['\\]", value) for value in values):
        raise Untranslatable("its values need escaping, which differs by engine")
    require_no_placeholder(listed := ", ".join(f"'{v}'" if is_quoted else v for v in values))
    is_wrong = f"{bracketed(test.sql())} {'IN' if are_forbidden else 'NOT IN'} ({listed})"
    query = f"SELECT DISTINCT {test.sql()} AS found FROM {{rows}} AS t WHERE {is_wrong}"
    return limits.rows_returned(test.levels, query)


def _relationships(test: Test) -> Spec:
    own, theirs = (test.text(key, "1=1").strip() for key in ("from_condition", "to_condition"))
    column, field, levels = test.column(), test.column("field"), test.levels
    if column and field and own == theirs == "1=1":
        other = test.other("to").table.as_seen_from(test.table)
        rule = Spec("references", {"column": column, **other, "to_column": field})
        if (spec := limits.bad_rows(levels, [rule])).kind == rule.kind:
            return spec
    require_no_placeholder(own + theirs)
    children = (
        f"SELECT {test.sql()} AS id FROM {{rows}} AS t WHERE {test.sql()} IS NOT NULL AND {own}"
    )
    key = test.sql("field")
    parents = f"SELECT {key} AS id FROM {test.other_sql('to')} WHERE {key} IS NOT NULL AND {theirs}"
    joined = f"({children}\n) AS child\nLEFT JOIN ({parents}\n) AS parent ON child.id = parent.id"
    return limits.rows_returned(levels, f"SELECT child.id FROM {joined}\nWHERE parent.id IS NULL")


def _expression_is_true(test: Test) -> Spec:
    subject = f"{test.sql()} " if test.arguments.get("column_name") else ""
    condition = test.arguments.get("condition")  # which it had before version 1.0
    where = condition and plain(condition, "condition")
    return _broken(test, subject + test.text("expression").strip()).with_options(where=where)


def _accepted_range(test: Test) -> Spec:
    is_closed = test.flag("inclusive", True)
    sides = {"min_value": ("min", "above", ">"), "max_value": ("max", "below", "<")}
    given = {key: test.text(key) for key in sides if test.arguments.get(key) is not None}
    if not given:
        raise Untranslatable("it needs `min_value` or `max_value`")
    # Most engines sort NaN above every number, so in dbt it meets a lone minimum.
    if (column := test.column()) and "max_value" in given:
        with suppress(Untranslatable):
            bounds = {sides[key][not is_closed]: limits.number(text) for key, text in given.items()}
            return limits.bad_rows(test.levels, [Spec("range", {"column": column} | bounds)])
    conditions = (f"{test.sql()} {sides[key][2]}{'=' * is_closed} {v}" for key, v in given.items())
    return _broken(test, " AND ".join(conditions))


def _not_empty_string(test: Test) -> Spec:
    value = f"TRIM({test.sql()})" if test.flag("trim_whitespace", True) else test.sql()
    return _broken(test, f"{value} <> ''")


def _groups_having(test: Test, condition: str) -> Spec:
    """One failure for each group, or for the table, whose aggregates meet the condition."""
    groups = ", ".join(_sql_list(test, "group_by_columns"))
    grouped = f" GROUP BY {groups}" * bool(groups)
    selected = f"{groups}, " * bool(groups) + "COUNT(*) AS row_count"
    query = f"SELECT {selected} FROM {{rows}} AS t{grouped} HAVING {condition}"
    return limits.rows_returned(test.levels, query)


def _at_least_one(test: Test) -> Spec:
    return _groups_having(test, f"COUNT({test.sql()}) = 0")


def _not_constant(test: Test) -> Spec:
    return _groups_having(test, f"COUNT(DISTINCT {test.sql()}) = 1")


def _not_null_proportion(test: Test) -> Spec:
    low, high = (limits.number(text) for text in (test.text("at_least"), test.text("at_most", "1")))
    present = f"COUNT({test.sql()})"
    too_many = f" OR {present} > {high:f} * COUNT(*)" * (high < 1)
    column, levels = test.column(), test.levels
    if (
        column
        and not (too_many or _sql_list(test, "group_by_columns"))
        and limits.only_none_pass(levels)
    ):
        allowed = Span(high=(100 - 100 * low).normalize())
        return limits.bad_rows(
            _at_one_level(levels, allowed), [Spec("not_null", {"column": column})], True
        )
    return _groups_having(test, f"{present} < {low:f} * COUNT(*){too_many}")


def _recency(test: Test) -> Spec:
    if _sql_list(test, "group_by_columns") or not limits.only_none_pass(test.levels):
        raise Untranslatable("it counts stale groups; see `freshness` with `by`")
    allowed = Span(high=minutes(test.text("interval"), test.text("datepart")))
    time = as_timestamp(test.sql("field"), test.engine)
    if test.flag("ignore_time_component", False):
        time = f"CAST({test.sql('field')} AS DATE)"
    return limits.freshness(_at_one_level(test.levels, allowed), time)


def _at_one_level(levels: Levels, allowed: Span) -> Levels:
    """For a test that has one failure or none, and that passes only with none."""
    return Levels(critical=allowed) if levels.critical else Levels(warning=allowed)


def _row_counts(test: Test, failures: str) -> Spec:
    """dbt-utils compares only the groups that both tables have, and an empty table has none."""
    groups = _sql_list(test, "group_by_columns")
    listed = "".join(f"{group} AS g{n}, " for n, group in enumerate(groups))
    grouped = f" GROUP BY {', '.join(groups)}" * bool(groups)
    own, theirs = (
        f"(SELECT {listed}COUNT(*) AS n FROM {table} AS t{grouped})"
        for table in ("{rows}", test.other_sql("compare_model"))
    )
    both = " AND ".join(["a.n > 0 AND b.n > 0", *(f"a.g{n} = b.g{n}" for n in range(len(groups)))])
    pairs = f"{own} AS a\nCROSS JOIN {theirs} AS b\nWHERE {both}"
    query = f"SELECT COALESCE(SUM({failures}), 0)\nFROM {pairs}"
    remark = "In dbt-utils this passes while either table is empty; `reconcile` would not"
    return limits.threshold(test.levels, query=query)._replace(remark=remark)


def _equal_rowcount(test: Test) -> Spec:
    return _row_counts(test, "ABS(a.n - b.n)")


def _fewer_rows_than(test: Test) -> Spec:
    return _row_counts(test, "CASE WHEN a.n > b.n THEN a.n - b.n WHEN a.n = b.n THEN 1 ELSE 0 END")


def _in_one_only(test: Test, own: str, theirs: str, columns: str) -> Spec:
    """The different rows that only one query gives. Engines disagree on how to write EXCEPT."""
    both = f"SELECT 1 AS side, {own}\nUNION ALL\nSELECT 2 AS side, {theirs}"
    one_sided = f"GROUP BY {columns} HAVING MIN(side) = MAX(side)"
    query = f"SELECT {columns} FROM (\n{both}\n) AS sides\n{one_sided}"
    return limits.rows_returned(test.levels, query)


def _cardinality_equality(test: Test) -> Spec:
    own, theirs = (
        f"{key} AS found, COUNT(*) AS n FROM {table} AS t GROUP BY {key}"
        for key, table in ((test.sql(), "{rows}"), (test.sql("field"), test.other_sql("to")))
    )
    return _in_one_only(test, own, theirs, "found, n")


def _equality(test: Test) -> Spec:
    columns = ", ".join(_sql_list(test, "compare_columns"))
    if not columns or test.arguments.get("precision") or not limits.only_none_pass(test.levels):
        raise Untranslatable("it is translated only with `compare_columns`, and no other option")
    own, theirs = (f"{columns} FROM {t} AS t" for t in ("{rows}", test.other_sql("compare_model")))
    return _in_one_only(test, own, theirs, columns)


def _sequential_values(test: Test) -> Spec:
    if test.arguments.get("datepart"):
        raise Untranslatable("adding a `datepart` differs by engine; write it as `sql`")
    column, step = test.sql(), limits.number(test.text("interval", "1"))
    groups = ", ".join(_sql_list(test, "group_by_columns"))
    order = f"PARTITION BY {groups} " * bool(groups) + f"ORDER BY {column}"
    steps = f"SELECT {column} AS found, LAG({column}) OVER ({order}) AS earlier FROM {{rows}} AS t"
    query = f"SELECT * FROM ({steps}) AS steps WHERE found <> earlier + {step:f}"
    return limits.rows_returned(test.levels, query)


def _mutually_exclusive_ranges(test: Test) -> Spec:
    low, high = test.sql("lower_bound_column"), test.sql("upper_bound_column")
    signs = {"allowed": "<=", "not_allowed": "=", "required": "<"}
    if not (to_next := signs.get(test.text("gaps", "allowed"))):
        raise Untranslatable(f"`gaps` must be one of {', '.join(signs)}")
    within = "<=" if test.flag("zero_length_range_allowed", False) else "<"
    group = (
        f"PARTITION BY {test.sql('partition_by')} " if test.arguments.get("partition_by") else ""
    )
    ranges = (
        f"SELECT {low} AS low, {high} AS high,\n"
        f"  LEAD({low}) OVER ({group}ORDER BY {low}, {high}) AS next_low,\n"
        f"  ROW_NUMBER() OVER ({group}ORDER BY {low} DESC, {high} DESC) AS from_last\n"
        "FROM {rows} AS t"
    )
    fits = (
        f"COALESCE(low {within} high, FALSE) AND COALESCE(high {to_next} next_low, from_last = 1)"
    )
    return limits.rows_returned(
        test.levels, f"SELECT * FROM (\n{ranges}\n) AS ranges\nWHERE NOT ({fits})"
    )


def _sql_list(test: Test, name: str) -> list[str]:
    texts = [text.strip() for text in test.texts(name)]
    require_no_placeholder(" ".join(texts))
    return texts


_KINDS: dict[str, Callable[[Test], Spec]] = {
    "not_null": _not_null,
    "unique": _unique,
    "accepted_values": lambda test: _values(test, are_forbidden=False),
    "relationships": _relationships,
    "dbt_utils.accepted_range": _accepted_range,
    "dbt_utils.at_least_one": _at_least_one,
    "dbt_utils.cardinality_equality": _cardinality_equality,
    "dbt_utils.equal_rowcount": _equal_rowcount,
    "dbt_utils.equality": _equality,
    "dbt_utils.expression_is_true": _expression_is_true,
    "dbt_utils.fewer_rows_than": _fewer_rows_than,
    "dbt_utils.mutually_exclusive_ranges": _mutually_exclusive_ranges,
    "dbt_utils.not_accepted_values": lambda test: _values(test, are_forbidden=True),
    "dbt_utils.not_constant": _not_constant,
    "dbt_utils.not_empty_string": _not_empty_string,
    "dbt_utils.not_null_proportion": _not_null_proportion,
    "dbt_utils.recency": _recency,
    "dbt_utils.relationships_where": _relationships,
    "dbt_utils.sequential_values": _sequential_values,
    "dbt_utils.unique_combination_of_columns": _unique_combination,
}
