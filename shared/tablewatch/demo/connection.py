"""The `demo` connection in the config as it is shipped: a lake that is generated when opened."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from tablewatch.model.schedule import Schedule
from tablewatch.warehouses.duckdb.engine import DuckDB

_FILE = "lake.duckdb"
_NIGHT = timedelta(hours=2)


class DemoLake(DuckDB):
    """Feeds stall on the hour and are back by quarter to. Each day, someone changes project."""

    _folder: TemporaryDirectory[str] | None = None

    @property
    def _path(self) -> str:
        with self._lock:
            self._folder = self._folder or self._generated()
            return str(Path(self._folder.name, _FILE))

    def _generated(self) -> TemporaryDirectory[str]:
        import duckdb

        from tablewatch.demo.lake import STEP, build_lake
        from tablewatch.demo.sales import add_sales

        folder, time = TemporaryDirectory(), self.run_time or datetime.now(UTC)
        path = Path(folder.name, _FILE)
        build_lake(path, Schedule(timedelta(hours=1)).slot(time) - STEP)
        add_sales(path, last_load=Schedule(timedelta(days=1)).slot(time - _NIGHT) + _NIGHT)
        with duckdb.connect(path) as lake:
            move = "UPDATE gold.allocations SET project = ? WHERE name = 'Member 1'"
            lake.execute(move, [f"{time:%A} release"])
        return folder

    def __exit__(self, *details: object) -> None:
        super().__exit__(*details)
        if self._folder:
            self._folder.cleanup()
