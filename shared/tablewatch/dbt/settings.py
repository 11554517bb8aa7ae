"""The `dbt:` section of the settings."""

import re
from datetime import timedelta
from typing import Annotated, Self

from pydantic import Field, model_validator

from tablewatch.clients.newrelic import Event
from tablewatch.config.decoding import Section, decode
from tablewatch.config.fields import Link, Name, fits, listed
from tablewatch.config.nodes import Node
from tablewatch.config.settings import Settings
from tablewatch.dbt.artifacts import instant
from tablewatch.model.errors import nearest

_BY_NAME_OR_ID = ("project", "environment", "job")
_PLAIN = ("project_id", "project_name", "environment_id", "environment_name")


class TeamRule(Section):
    """Each attribute takes a glob or several, in any letter case. All that are given must match."""

    match: Annotated[dict[str, str | list[str]], Field(min_length=1)]
    """Globs by `project`, `environment`, `job` or an attribute of the run. All must match."""
    team: Name
    """The team of a run that matches."""

    @model_validator(mode="after")
    def _check_attributes(self) -> Self:
        for key in self.match:
            if key not in (*_BY_NAME_OR_ID, *_PLAIN) and not key.startswith(("run_", "job_")):
                hint = nearest(key, (*_BY_NAME_OR_ID, *_PLAIN, "job_name"))
                raise ValueError(f"a run has no `{key}`{hint or f'; did you mean `run_{key}`?'}")
        return self

    def matches(self, attributes: Event) -> bool:
        for key, globs in self.match.items():
            names = (f"{key}_name", f"{key}_id") if key in _BY_NAME_OR_ID else (key,)
            values = [str(attributes[name]) for name in names if name in attributes]
            if not any(fits(value, [glob]) for value in values for glob in listed(globs)):
                return False
        return True


class RunSettings(Section):
    """What is done with a run. Each key may stand under `dbt` or under `cloud`."""

    connection: Node | None = None
    """The connection to read failed rows from. By default, the only one."""
    events_to: Node | None = None
    """A `newrelic` destination for the events of each run. By default, none are sent."""
    teams: list[TeamRule] | None = None
    """Rules that give a run its team. The first that matches wins."""
    default_team: Name | None = None
    """The team of a run that matches no rule. By default, `unassigned`."""
    runbook: Link | None = None
    """A link that every dbt alert carries."""

    def over(self, other: "RunSettings") -> "RunSettings":
        """These settings, with `other`'s where these have none."""
        given = {name: getattr(self, name) for name in RunSettings.model_fields}
        return other.model_copy(update={name: v for name, v in given.items() if v is not None})

    def team(self, attributes: Event) -> str:
        teams = (rule.team for rule in self.teams or () if rule.matches(attributes))
        return next(teams, self.default_team or "unassigned")


class Cloud(RunSettings):
    host: Name
    """The account's host, such as ab123.us1.dbt.com."""
    account_id: Annotated[int, Field(gt=0)]
    """The account's number."""
    secret: Name | None = None
    """The name of the secret with the token. By default, `tablewatch/{env}/dbt`."""
    discovery_url: Link | None = None
    """The Discovery API's address, where it does not follow from `host`."""
    since: str | None = None
    """The ISO time at which the first collection starts. By default, now."""
    every: timedelta = timedelta(minutes=10)
    """How often runs are collected. By default, 10m."""
    overlap: timedelta = timedelta(hours=2)
    """How late a finished run may appear in the API and still be found. By default, 2h."""
    parallel: Annotated[int, Field(ge=1, le=32)] = 8
    """How many runs are read at once."""
    requests_per_minute: Annotated[int, Field(ge=60, le=5000)] = 3000
    """tablewatch's share of the account's limit of 5,000."""
    alert_on_cancelled: bool = False
    """Whether cancelled runs open incidents."""
    alert_on_pull_requests: bool = False
    """Whether runs for pull requests open incidents."""

    @model_validator(mode="after")
    def _check_host_and_since(self) -> Self:
        # A token goes over plain HTTP only to this machine.
        if not re.fullmatch(r"(?i)((https://)?[\w.-]+|http://127\.0\.0\.1)(:\d+)?/?", self.host):
            raise ValueError("`host` must be a host name such as ab123.us1.dbt.com, with no path")
        try:
            instant(self.since or "2000-01-01")
        except ValueError:
            raise ValueError("`since` must be an ISO time such as 2026-01-15T12:00:00Z") from None
        return self

    @property
    def url(self) -> str:
        return (self.host if "://" in self.host else f"https://{self.host}").rstrip("/").lower()

    @property
    def discovery(self) -> str:
        scheme, _, host = self.url.partition("://")
        prefix, _, cell = host.partition(".")
        if scheme == "https":
            host = f"{prefix}.metadata.{cell}" if host.count(".") > 2 else f"metadata.{host}"
        return self.discovery_url or f"{scheme}://{host}/graphql"


class DbtSettings(RunSettings):
    cloud: Cloud | None = None
    """The dbt Cloud account to collect runs from."""


def dbt_settings(settings: Settings) -> DbtSettings:
    return decode(settings.dbt, DbtSettings, "`dbt`") if settings.dbt else DbtSettings()
