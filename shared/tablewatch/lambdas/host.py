"""A function's environment, config and store: in a stack, or under `sam local invoke`."""

import os
import tempfile
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path

from tablewatch.config.settings import Settings, load_settings
from tablewatch.credentials import Fetch, Secrets
from tablewatch.credentials.aws import SecretsManager
from tablewatch.deployment import Deployment
from tablewatch.lambdas.alarms import Alarms
from tablewatch.model.errors import BadInput
from tablewatch.store.aws import AwsStore
from tablewatch.store.base import Store
from tablewatch.store.journal import Journal
from tablewatch.warehouses.connections import Connections


@dataclass(frozen=True)
class Host:
    environment: str
    config: Path
    store: Store
    fetch: Fetch
    local: bool = False

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.config, self.environment)

    @property
    def alarms(self) -> Alarms:
        topic = None if self.local else os.environ["TABLEWATCH_ALARMS_TOPIC"]
        return Alarms(self.store, topic, self.environment, self.settings.repeat)

    def deployment(self, *, drivers: bool = True) -> Deployment:
        """A function without the drivers' layer can have no connections."""
        secrets = Secrets(self.environment, self.fetch)
        connections = Connections(self.settings.connections if drivers else {}, secrets, None)
        journal = Journal(self.store)
        return Deployment(
            self.environment, self.config, self.settings, secrets, connections, journal
        )


@cache
def host() -> Host:
    environment = os.environ["TABLEWATCH_ENVIRONMENT"]
    # The config layer puts the folder on the import path, where it is found like a package.
    config = Path(next(iter(import_module("tablewatch_config").__path__)))
    if bundle := os.environ.get("TABLEWATCH_CA_BUNDLE"):
        _trust(config / bundle)
    if os.environ.get("AWS_SAM_LOCAL"):
        from tablewatch.store.local import LocalStore

        store = LocalStore(Path(tempfile.gettempdir(), "tablewatch", environment))
        return Host(environment, config, store, SecretsManager().after_variables, local=True)
    table, bucket = os.environ["TABLEWATCH_TABLE"], os.environ["TABLEWATCH_BUCKET"]
    return Host(environment, config, AwsStore(table, bucket), SecretsManager())


def _trust(bundle: Path) -> None:
    """The template cannot set these: clients disagree on what an empty value means."""
    if not bundle.is_file():
        raise BadInput(f"the stack's CaBundle, {bundle.name}, is not in the config folder")
    for variable in ("AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"):
        os.environ[variable] = str(bundle)
