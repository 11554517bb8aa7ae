"""A dbt Cloud account as a unit of work."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tablewatch.dbt.cloud.api import CloudApi
from tablewatch.dbt.cloud.collection import CloudCollection
from tablewatch.dbt.collector import Collector, Services
from tablewatch.dbt.settings import Cloud, RunSettings, dbt_settings
from tablewatch.deployment import Deployment
from tablewatch.model.errors import BadInput, Failure, Unauthorized
from tablewatch.model.schedule import Schedule
from tablewatch.model.units import Listing, Observation, Run
from tablewatch.model.words import count


class Account(Collector):
    def __init__(self, cloud: Cloud, run_settings: RunSettings, deployment: Deployment) -> None:
        super().__init__(f"cloud-{cloud.account_id}", run_settings, deployment)
        self.schedule = Schedule(cloud.every)
        self.cloud = cloud
        self.secret = deployment.secrets.of("dbt", cloud.secret)

    def observe(self, run: Run) -> Iterator[Observation]:
        return CloudCollection(
            self, self.cloud, CloudApi(self.cloud, self.secret), run
        ).observations()

    def probe(self) -> str:
        api = CloudApi(self.cloud, self.secret)
        try:
            return (
                f"sees {count(api.count_runs(), 'run')} and {count(len(api.projects()), 'project')}"
            )
        except Unauthorized as failure:
            advice = f"secret `{self.secret.name}` needs a token that can read this account's jobs"
            raise Failure(f"{failure.cause}; {advice}", failure.detail) from None


def units(deployment: Deployment, files: Sequence[Path] = ()) -> Listing:
    """The account in the settings, if there is one. Accounts have no files of their own."""
    try:
        settings = dbt_settings(deployment.settings)
        if cloud := settings.cloud:
            return Listing([Account(cloud, cloud.over(settings), deployment)])
        Services.named_in(settings, deployment)  # so that `validate` finds mistakes for `ingest`
    except BadInput as problem:
        return Listing(problems=[problem])
    return Listing()
