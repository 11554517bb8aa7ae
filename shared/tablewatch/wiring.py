"""Builds a deployment, and is the one place that knows which monitors there are."""

from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, cast

from tablewatch.config.settings import Settings, load_settings
from tablewatch.credentials import Fetch, Secrets
from tablewatch.deployment import Deployment
from tablewatch.model.units import Listing
from tablewatch.store.base import Store
from tablewatch.store.journal import Journal
from tablewatch.warehouses.connections import Connections

if TYPE_CHECKING:
    from tablewatch.warehouses.inputs.database import InputDatabase

MONITORS = {
    "checks": "tablewatch.checks.suites.suite",
    "watches": "tablewatch.watches.watch",
    "dbt": "tablewatch.dbt.cloud.account",
}
"""Each module has `units(deployment, files)`."""


def deployment(
    config: Path | None,
    environment: str,
    store: Store,
    fetch: Fetch,
    stand_in: "Path | InputDatabase | None" = None,
) -> Deployment:
    settings = load_settings(config, environment) if config else Settings.model_construct()
    config, secrets = config or Path("config"), Secrets(environment, fetch)
    connections = Connections(settings.connections, secrets, stand_in)
    return Deployment(environment, config, settings, secrets, connections, Journal(store))


def units(deployment: Deployment, monitor: str, files: Sequence[Path] = ()) -> Listing:
    lister = cast(Callable[..., Listing], import_module(MONITORS[monitor]).units)
    return lister(deployment, files)
