from tablewatch.checks.check import Metrics, Values
from tablewatch.checks.columns import OnColumns
from tablewatch.checks.target import Target
from tablewatch.warehouses.dialect import none_null


class Unique(OnColumns):
    """Counts surplus rows. A row with a null in its key is no duplicate."""

    key = "unique"
    headline = "Duplicate rows"
    metric_name = "surplus_rows"

    window_only: bool = False

    def metrics(self, target: Target) -> Metrics:
        columns = self.columns_of(target)
        return {
            "rows": target.rows(),
            "keyed": target.rows(none_null(columns)),
            "keys": target.metric(target.dialect.count_distinct(columns)),
        }

    def bad(self, values: Values) -> float:
        return float(values["keyed"] - values["keys"])

    def complaint(self) -> str:
        return f"with a repeated {self.subject}"

    def failing(self, target: Target) -> str:
        columns = self.columns_of(target)
        key = ", ".join(map(target.dialect.partition_key, columns))
        copies = f"COUNT(*) OVER (PARTITION BY {key}) AS tablewatch_copies"
        rows = target.listing(none_null(columns))
        return f"(SELECT *, {copies} FROM {rows}) AS counted WHERE tablewatch_copies > 1"
