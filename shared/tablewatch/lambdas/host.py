"""A function's environment, config and store: in a stack, or under `sam local invoke`.

What only the monitors need is imported on first use, to keep the notifier's cold start short.
"""

import os
import tempfile
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from tablewatch.config.settings import Settings, load_settings
from tablewatch.credentials import Fetch, Secrets
from tablewatch.credentials.aws import SecretsManager
from tablewatch.lambdas.alarms import Alarms
from tablewatch.model.errors import BadInput
from tablewatch.store.aws import AwsStore
from tablewatch.store.base import Store
from tablewatch.store.formats import DamagedState
from tablewatch.store.journal import Journal

if TYPE_CHECKING:
    from tablewatch.deployment import Deployment
    from tablewatch.lambdas.live_config import LiveConfig

_ALARMS_REPEAT = timedelta(hours=4)


@dataclass(frozen=True)
class Host:
    environment: str
    config: Path
    store: Store
    fetch: Fetch
    local: bool = False
    deploy: str | None = None
    """The ARN of the config layer. Without it, the units are always those in `config`."""

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.config, self.environment)

    @property
    def alarms(self) -> Alarms:
        topic = None if self.local else os.environ["TABLEWATCH_ALARMS_TOPIC"]
        stack = os.environ.get("TABLEWATCH_STACK", "")
        return Alarms(
            self.store, topic, self.environment, self.settings.repeat or _ALARMS_REPEAT, stack
        )

    @property
    def secrets(self) -> Secrets:
        return Secrets(self.environment, self.fetch)

    @cached_property
    def live_config(self) -> "LiveConfig | None":
        from tablewatch.lambdas.live_config import LiveConfig

        return LiveConfig(self.store, self.config, self.deploy) if self.deploy else None

    def deployment(self, *, drivers: bool = True) -> "Deployment":
        """A function without the drivers' layer can have no connections."""
        from tablewatch.deployment import Deployment
        from tablewatch.warehouses.connections import Connections

        secrets, journal = self.secrets, Journal(self.store)
        connections = Connections(self.settings.connections if drivers else {}, secrets, None)
        return Deployment(
            self.environment, self.config, self.settings, secrets, connections, journal
        )

    def live_deployment(self) -> "Deployment":
        """With the deployed settings, and the suites and watches that are live now."""
        from tablewatch.stack.config_files import DamagedConfig

        if not self.live_config:
            return self.deployment()
        try:
            folder = self.live_config.folder(self.live_config.version(self.alarms))
        except (DamagedConfig, DamagedState) as damage:
            self.alarms.sound("the stored state is damaged", damage.cause)
            raise
        return replace(self.deployment(), config=folder)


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
    in_aws = AwsStore(os.environ["TABLEWATCH_TABLE"], os.environ["TABLEWATCH_BUCKET"])
    deploy = os.environ["TABLEWATCH_CONFIG_LAYER"]
    return Host(environment, config, in_aws, SecretsManager(), deploy=deploy)


def _trust(bundle: Path) -> None:
    """The template cannot set these: clients disagree on what an empty value means."""
    if not bundle.is_file():
        raise BadInput(f"the stack's CaBundle, {bundle.name}, is not in the config folder")
    for variable in ("AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"):
        os.environ[variable] = str(bundle)
