"""The connections that the settings name."""

from dataclasses import dataclass
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tablewatch.config.decoding import decode, unknown_word
from tablewatch.config.nodes import Node
from tablewatch.config.plugins import Plugins
from tablewatch.credentials import Secret, Secrets
from tablewatch.model.log import UnitId
from tablewatch.warehouses.base import ConnectionOptions, Warehouse
from tablewatch.warehouses.dialect import Dialect

if TYPE_CHECKING:
    from tablewatch.warehouses.inputs.database import InputDatabase

_DEMO_FILE = "tablewatch-demo.duckdb"

_CLASS_NAMES = {
    "duckdb": "DuckDB",
    "postgres": "Postgres",
    "snowflake": "Snowflake",
    "bigquery": "BigQuery",
    "databricks": "Databricks",
}
"""By `type`. SQL that is imported for no particular engine is tried on them in this order."""

ENGINES = Plugins[Warehouse[Any]](
    "connection type",
    "tablewatch.warehouses",
    {key: f"{key}.engine.{name}" for key, name in sorted(_CLASS_NAMES.items())},
)
DIALECTS = Plugins[Dialect](
    "engine",
    "tablewatch.warehouses.dialects",
    {key: f"{key}.{name}Dialect" for key, name in _CLASS_NAMES.items()},
)


@dataclass(frozen=True)
class Connection:
    name: str
    engine: type[Warehouse[Any]]
    options: ConnectionOptions
    secrets: Secrets

    @property
    def secret(self) -> Secret:
        return self.secrets.of(self.name, self.options.secret)

    def open(self, unit: UnitId, run_id: str, time: datetime | None = None) -> Warehouse[Any]:
        tags = {"app": "tablewatch", "monitor": unit.monitor, "unit": unit.name, "run": run_id}
        opened = self.engine(self.name, self.options, self.secret, tags, self.secrets.environment)
        opened.run_time = time
        return opened


class Connections:
    def __init__(
        self, section: dict[str, Node], secrets: Secrets, stand_in: "Path | InputDatabase | None"
    ) -> None:
        """`stand_in`, a DuckDB file or other inputs, takes the place of every connection."""
        self.declared = {name: _connection(name, node, secrets) for name, node in section.items()}
        self.stand_in: Connection | None = None
        if isinstance(stand_in, Path):
            from tablewatch.warehouses.duckdb.engine import DuckDB, DuckDBOptions

            options = DuckDBOptions(path=str(stand_in))
            self.stand_in = Connection("duckdb", DuckDB, options, secrets)
        elif stand_in:
            from tablewatch.warehouses.inputs.engine import connection_to

            self.stand_in = connection_to(stand_in, secrets)

    def find(self, name: str | None, node: Node) -> Connection:
        """The connection that a file asks for. If there is only one, `name` may be None."""
        if self.stand_in:
            return self.stand_in
        if not self.declared:
            cure = "add one to settings.yml, or use --duckdb or --file"
            raise node.error(f"there is no connection; {cure}")
        if name is None and len(self.declared) > 1:
            raise node.error(f"`connection` must name one of {', '.join(self.declared)}")
        if name is not None and name not in self.declared:
            raise unknown_word(node, "connection", name, self.declared)
        return self.declared[name or next(iter(self.declared))]


def _connection(name: str, node: Node, secrets: Secrets) -> Connection:
    what = f"connection `{name}`"
    engine, options = ENGINES.typed(node, what)
    decoded = decode(options, engine.options_type, what)
    if name == "demo" and Path(getattr(decoded, "path", "")).name == _DEMO_FILE:
        engine = import_module("tablewatch.demo.connection").DemoLake
    return Connection(name, engine, decoded, secrets)
