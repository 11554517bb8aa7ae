from collections.abc import Mapping

from msgspec.structs import replace

from tablewatch.checks.engine.scans import Aggregate, Scan, Values, count_distinct, count_if
from tablewatch.checks.engine.target import Target
from tablewatch.checks.rows.row_rule import OnColumns, Violation
from tablewatch.checks.time.column import Period
from tablewatch.warehouses.dialect import none_null


class Unique(OnColumns):
    """Counts surplus rows: each row of a key but its earliest. A key with a null is ignored."""

    key = "unique"
    headline = "Duplicate rows"
    metric_name = "surplus_rows"
    compares_rows = True

    def violation(self, target: Target) -> Violation:
        """Its condition only selects the rows that have a key."""
        columns = self.columns_of(target)
        return self.unless_missing(target, Violation(none_null(columns)), *columns)

    def bad_row_aggregates(self, target: Target, violation: Violation) -> dict[str, Aggregate]:
        keys = [*map(target.warehouse.dialect.key, self.columns_of(target)), *self._segment(target)]
        distinct = count_distinct(keys)
        if self.where or self.has_missing:
            distinct = replace(distinct, condition=violation.condition)
        return {"keyed": count_if(violation.condition), "keys": distinct}

    def bad(self, values: Values) -> int:
        return int(values["keyed"] - values["keys"])

    def count_new(
        self, target: Target, violation: Violation, period: Period
    ) -> tuple[Scan, Mapping[str, Aggregate]]:
        if not target.context.replay:
            return super().count_new(target, violation, period)
        first = count_if("tablewatch_copy = 1")
        numbered = self._numbered(target, violation, period, whole=True)
        return numbered, {"keyed": count_if("tablewatch_copy > 0"), "keys": first}

    def bad_rows(self, target: Target, violation: Violation, period: Period, whole: bool) -> Scan:
        return self._numbered(target, violation, period, whole).where("tablewatch_copy > 1")

    def failing_rows(
        self, target: Target, violation: Violation, period: Period | None, whole: bool
    ) -> Scan:
        """Every row of a repeated key, so that a person can see which to keep."""
        over = f"OVER (PARTITION BY {self._key(target)})"
        columns, wanted = f"*, COUNT(*) {over} AS tablewatch_copies", ["tablewatch_copies > 1"]
        if period and whole:
            columns += f", COUNT(CASE WHEN {period.condition} THEN 1 END) {over} AS tablewatch_new"
            wanted.append("tablewatch_new > 0")
        keyed = target.rows(None if whole else period).where(violation.condition)
        return target.subquery(columns, keyed).where(*wanted)

    def complaint(self) -> str:
        return f"with a repeated {self.subject}"

    def _numbered(self, target: Target, violation: Violation, period: Period, whole: bool) -> Scan:
        """The period's rows, each with its place among the rows of its key."""
        time = period.time
        order = f"PARTITION BY {self._key(target)} ORDER BY {time.value.sql} NULLS LAST"
        columns = f"*, {time.value.sql} AS tablewatch_time, ROW_NUMBER() OVER ({order})"
        keyed = target.rows(None if whole else period).where(violation.condition)
        time = replace(time, value=time.value._replace(sql="tablewatch_time"), stored=None)
        scan = target.subquery(f"{columns} AS tablewatch_copy", keyed)
        return replace(scan, period=replace(period, time=time))

    def _key(self, target: Target) -> str:
        keys = map(target.warehouse.dialect.partition_key, self.columns_of(target))
        return ", ".join([*keys, *self._segment(target)])

    def _segment(self, target: Target) -> list[str]:
        return [target.segment_key(self.by).sql] if self.by else []
