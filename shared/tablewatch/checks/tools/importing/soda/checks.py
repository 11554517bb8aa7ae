"""One SodaCL check, other than `schema`."""

import re
from decimal import Decimal
from functools import cached_property
from pathlib import Path

from tablewatch.checks.tools.importing import limits, sql_text
from tablewatch.checks.tools.importing.fields import Fields
from tablewatch.checks.tools.importing.limits import ZERO, Levels, Span
from tablewatch.checks.tools.importing.soda import validity
from tablewatch.checks.tools.importing.soda.scope import Scope
from tablewatch.checks.tools.importing.soda.validity import Validity
from tablewatch.checks.tools.importing.sql_text import PATH, bracketed, column_name
from tablewatch.checks.tools.importing.translation import Spec, Table, Untranslatable
from tablewatch.config import nodes

_METRIC = re.compile(r"([\w.]+) *(?:\(((?:\"[^\"]*\"|[^)])*)\))? *(.*)")
_FRESHNESS = re.compile(
    rf"freshness(?: *\( *({PATH}) *(?:, *(\w+) *)?\)| +using +({PATH})(?: +with +(\w+))?) *(.*)"
)
_COLUMNS = rf"\(? *({PATH}(?: *, *{PATH})*) *\)?"
_REFERENCE = re.compile(rf"values in *{_COLUMNS} +must +(not +)?exist in +({PATH}) *{_COLUMNS}")
_SAME_COUNT = re.compile(rf"row_count same as +({PATH})(?: *\[([^\]]+)\])?(?: +in +(\S+))?")
_MINUTES = {"d": 1440, "h": 60, "m": 1}
_CENT = Decimal("0.01")

_NO_EFFECT = (
    *("name", "identity", "attributes", "samples limit", "samples columns"),
    *("collect failed rows", "failed rows query", "failed rows sql_file"),
)
_AGGREGATES = {
    **{name: f"{name.upper()}({{}})" for name in ("stddev", "stddev_pop", "stddev_samp")},
    **{name: f"{name.upper()}({{}})" for name in ("variance", "var_pop", "var_samp")},
    **{f"{name}_length": f"{name.upper()}(LENGTH({{}}))" for name in ("min", "max", "avg")},
}
_NOT_IN_SODA_CORE = {
    "change ": "it needs Soda Cloud's history; see `anomaly` and `volume`",
    "anomaly ": "it needs Soda Cloud's model; see `anomaly`",
    "distribution_difference": "it needs Soda's reference file; see `drift`",
    "group by": "Soda Core does not run it; see `by`",
    "group evolution": "Soda Core does not run it; see `drift` and `accepted_values`",
    "$": "Soda Core does not run templates",
}


class SodaCheck:
    def __init__(self, line: str, options: Fields, scope: Scope, source: str) -> None:
        self._line = line
        self._options = options
        self._scope = scope
        self._source = source
        self._engine = scope.choices.engine

    @cached_property
    def table(self) -> Table:
        """A check outside any table's section goes with the first table that its query reads."""
        scope = self._scope
        if scope.each:
            return scope.each[1]
        if scope.dataset:
            return scope.table(scope.resolved(scope.dataset))
        key = next((key for key in self._options if key.endswith((" query", " sql_file"))), None)
        read = sql_text.tables_read(self._query_text(key), self._engine) if key else []
        if not read:
            raise Untranslatable("it names no table")
        return scope.table(".".join(f'"{part.name}"' for part in read[0].parts))

    def spec(self) -> Spec:
        if why := next((w for s, w in _NOT_IN_SODA_CORE.items() if self._line.startswith(s)), None):
            raise Untranslatable(why)
        line = self._scope.resolved(self._line).strip()
        if line == "failed rows":
            spec = self._failed_rows()
        elif found := _FRESHNESS.fullmatch(line):
            spec = self._freshness(found[1] or found[3], found[2] or found[4], found[5])
        elif found := _REFERENCE.fullmatch(line):
            spec = self._reference(found[1], bool(found[2]), found[3], found[4])
        elif found := _SAME_COUNT.fullmatch(line):
            spec = self._same_count(found[1], found[2], found[3])
        elif found := _METRIC.fullmatch(line):
            arguments = re.findall(r'(?:"[^"]*"|[^,])+', found[2] or "")
            spec = self._metric(found[1], [each.strip() for each in arguments], found[3])
        else:
            raise Untranslatable("SodaCL has no such check")
        if spec.kind not in ("threshold", "row_count", "freshness", "reconcile"):
            spec = spec.with_options(samples=self._options.texts("samples columns")[:20] or None)
        return spec._replace(
            remark="; ".join(filter(None, (self._line * (line != "failed rows"), spec.remark)))
        )

    def _metric(self, metric: str, arguments: list[str], condition: str) -> Spec:
        levels = self._levels(condition)
        if key := next(
            (k for k in (f"{metric} query", f"{metric} sql_file") if k in self._options), None
        ):
            self._allow_only(key, "warn", "fail")
            sql_text.require_one_column(query := self._query(key), self._engine)
            return limits.threshold(levels, query=query)
        if expression := self._text(key := f"{metric} expression"):
            self._allow_only(key, "warn", "fail")
            return limits.threshold(levels, aggregate=expression, where=self._where())
        self._allow_only("warn", "fail", "filter", *validity.KEYS)
        if metric == "row_count":
            return limits.row_count(levels).with_options(where=self._where())
        if not (arguments and column_name(arguments[0])):
            raise Untranslatable(f"`{metric}` needs a column, or an expression or a query")
        if is_percent := metric.endswith("_percent"):
            levels = levels.map(_before_rounding)
        if metric in ("duplicate_count", "duplicate_percent"):
            spec = self._duplicates(levels, arguments, is_percent)
        else:
            spec = self._of_a_column(metric, arguments, levels, is_percent)
        remark = "Soda rounds to two places" if is_percent else spec.remark
        return spec.with_options(where=self._where())._replace(remark=remark)

    def _duplicates(self, levels: Levels, keys: list[str], is_percent: bool) -> Spec:
        self._require_brackets(self._partition, self._text("filter"))
        if limits.only_none_pass(levels, is_percent):
            return limits.bad_rows(levels, [Spec("unique", {"columns": _names(keys)})])
        spec = limits.repeated_keys(levels, keys, is_percent=is_percent)
        return spec._replace(remark="Soda counts each repeated value once")

    def _of_a_column(
        self, metric: str, arguments: list[str], levels: Levels, is_percent: bool
    ) -> Spec:
        column, *others = arguments
        rules = Validity(column, self._options, self._scope)
        if len(others) != metric.startswith("percentile"):
            raise Untranslatable(f"`{metric}` has the wrong number of arguments")
        if metric in ("missing_count", "missing_percent"):
            return limits.bad_rows(levels, [rules.present()], is_percent)
        if metric in ("invalid_count", "invalid_percent"):
            if not (broken := [*rules.valid(), *rules.not_invalid()]):
                raise Untranslatable("nothing says which values are valid, so it counts none")
            nulls = [Spec("not_null", {"column": column_name(column)})] * rules.includes_null
            return limits.bad_rows(levels, broken + nulls, is_percent)
        if rules.includes_null:
            raise Untranslatable("`include null` is translated only for invalid values")
        kept = [rule.plain() for rule in (rules.present(), *(rules.valid() or rules.not_invalid()))]
        if metric == "valid_count":
            return limits.threshold(levels, metric="row_count", rules=kept)
        rules.require_no_conversion()
        if rules.is_given:
            self._require_brackets(self._text("filter"))
        measure: dict[str, object] = {"metric": metric, "column": column_name(column)}
        if metric in _AGGREGATES:
            measure = {"aggregate": _AGGREGATES[metric].format(column)}
        elif metric in ("percentile", "percentile_disc"):
            if not 0.01 <= (fraction := limits.number(others[0])) <= 1 and fraction:
                raise Untranslatable("the percentile must be 0, or from 0.01 to 1")
            measure |= {"metric": "percentile", "percentile": (fraction * 100).normalize()}
        elif metric not in ("min", "max", "avg", "sum"):
            raise Untranslatable(f"Soda Core has no metric `{metric}`")
        return limits.threshold(levels, **measure, rules=kept if rules.is_given else None)

    def _failed_rows(self) -> Spec:
        self._allow_only("fail condition", "fail query", "warn", "fail")
        levels = self._levels("", usual=ZERO)
        if condition := self._text("fail condition"):
            rule = Spec("expression", {"rule": f"NOT {bracketed(condition)}"})
            return limits.bad_rows(levels, [rule]).with_options(where=self._where())
        if "fail query" not in self._options:
            raise Untranslatable("it needs a `fail condition` or a `fail query`")
        return limits.rows_returned(levels, self._query("fail query"))

    def _freshness(self, column: str, variable: str | None, condition: str) -> Spec:
        self._allow_only("warn", "fail", "filter")
        if variable not in (None, "NOW"):
            raise Untranslatable(f"it measures age from the variable `{variable}`, not from now")
        texts = [self._when("warn"), self._when("fail")]
        if condition:
            texts = [None, condition.replace("<", ">", 1) if condition[0] == "<" else "?"]
        if not any(texts):
            raise Untranslatable("it has no threshold")
        levels = Levels(*(Span(high=_minutes(text)) if text else None for text in texts))
        return limits.freshness(levels, column_name(column) or "").with_options(where=self._where())

    def _reference(self, own: str, is_inverted: bool, to: str, theirs: str) -> Spec:
        self._allow_only()
        self._require_brackets(self._partition)
        columns, keys = re.findall(PATH, own), re.findall(PATH, theirs)
        if len(columns) != len(keys):
            raise Untranslatable("it must name as many columns of each table")
        levels = Levels(critical=ZERO)
        if len(columns) == 1 or is_inverted:
            other = self._scope.table(to).as_seen_from(self.table)
            options = {"columns": _names(columns), **other, "to_column": _names(keys)}
            spec = limits.bad_rows(
                levels, [Spec("references", options | {"invert": is_inverted or None})]
            )
        else:
            present = " OR ".join(f"s.{column} IS NOT NULL" for column in columns)
            equal = " AND ".join(f"t.{k} = s.{c}" for c, k in zip(columns, keys, strict=True))
            partner = f"SELECT 1 FROM {to} AS t WHERE {equal}"
            query = f"SELECT * FROM {{rows}} AS s\nWHERE ({present})\nAND NOT EXISTS ({partner})"
            spec = limits.rows_returned(levels, self._qualified(query))
            spec = spec._replace(remark="Soda also objects to a key that is partly null")
        return spec.with_options(where=self._where())

    def _same_count(self, to: str, partition: str | None, data_source: str | None) -> Spec:
        self._allow_only()
        if data_source:
            cure = "write a `reconcile` with a `connection`"
            raise Untranslatable(f"the data source `{data_source}` is Soda's; {cure}")
        if condition := self._scope.filter(to, partition):
            sql_text.require_no_placeholder(condition)
            theirs = f"SELECT COUNT(*) FROM {to} WHERE {bracketed(condition)}"
            query = self._qualified(f"SELECT (SELECT COUNT(*) FROM {{rows}} AS t) - ({theirs})")
            return limits.threshold(Levels(critical=ZERO), query=query, where=self._where())
        other = self._scope.table(to).as_seen_from(self.table)
        return Spec("reconcile", other | {"severity": "CRITICAL", "where": self._where()})

    def _levels(self, condition: str, usual: Span | None = None) -> Levels:
        """A check's line says what passes, and `warn` and `fail` what does not."""
        if condition:
            return Levels(critical=Span.parse(condition))
        texts = self._when("warn"), self._when("fail")
        levels = Levels(*(Span.parse(text).complement() if text else None for text in texts))
        if not (levels.spans or usual):
            raise Untranslatable("it has no threshold")
        return levels if levels.spans else Levels(critical=usual)

    def _when(self, key: str) -> str | None:
        if (text := self._text(key)) and not text.startswith("when "):
            raise Untranslatable(f"`{key}` must start with `when`")
        return text and text.removeprefix("when ")

    def _text(self, key: str) -> str | None:
        text = self._options.text(key)
        return text and self._scope.resolved(text).strip()

    @property
    def _partition(self) -> str | None:
        return self._scope.filter(self._scope.dataset, self._scope.partition)

    def _where(self) -> str | None:
        conditions = [each for each in (self._partition, self._text("filter")) if each]
        return " AND ".join(map(bracketed, conditions) if conditions[1:] else conditions) or None

    def _require_brackets(self, *conditions: str | None) -> None:
        if any(each and sql_text.is_loose_or(each, self._engine) for each in conditions):
            cure = "put the filter in brackets"
            raise Untranslatable(f"Soda joins its filter with AND, which splits the OR; {cure}")

    def _allow_only(self, *keys: str) -> None:
        known = (*keys, *_NO_EFFECT)
        if other := next((key for key in self._options if key not in known), None):
            raise Untranslatable(f"Soda Core does not take `{other}` here")

    def _query(self, key: str) -> str:
        return self._qualified(self._query_text(key))

    def _query_text(self, key: str) -> str:
        text = self._options.text(key) or ""
        if key.endswith("sql_file"):
            path = Path(self._source).parent / text.strip()
            try:
                with path.open(encoding="utf-8-sig") as file:
                    text = file.read(nodes.MAX_BYTES)
            except (OSError, ValueError):
                raise Untranslatable(f"`{path}` cannot be read as text") from None
        sql_text.require_no_placeholder(self._scope.resolved(text, table=""))
        return sql_text.whole_query(self._scope.resolved(text, table="{table}"))

    def _qualified(self, query: str) -> str:
        """A table that is named with its schema says nothing of where bare names are."""
        is_in_usual_schema = self.table.schema == self._scope.choices.schema
        return sql_text.qualified(query, self.table, self._engine) if is_in_usual_schema else query


def _names(columns: list[str]) -> list[str | None]:
    return [column_name(column) for column in columns]


def _minutes(condition: str) -> Decimal:
    if not (found := re.fullmatch(r">=? *((?:\d{1,9}[dhm])+)", condition.strip())):
        raise Untranslatable("its threshold must be an age such as 1d, 6h or 1h30m")
    return Decimal(sum(int(n) * _MINUTES[unit] for n, unit in re.findall(r"(\d+)(.)", found[1])))


def _before_rounding(span: Span) -> Span:
    """The percentages that Soda's rounding to two places puts in the span."""
    low, high, *_ = span.in_steps(_CENT)

    def edge(bound: Decimal | None, side: int) -> tuple[Decimal | None, bool]:
        """Whether the halfway point rounds outwards depends on its binary form."""
        if bound is None:
            return None, False
        halfway = bound + side * _CENT / 2
        return halfway, round(float(halfway), 2) != float(bound)

    (low, low_is_open), (high, high_is_open) = edge(low, -1), edge(high, 1)
    return Span(low, high, low_is_open, high_is_open, span.invert)
