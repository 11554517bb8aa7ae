"""Under `sam local invoke` there is no topic or queue, and messages are only printed."""

import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from msgspec import json

from tablewatch.deployment import Deployment
from tablewatch.model.events import Event
from tablewatch.model.findings import Finding, Key, Owner
from tablewatch.model.log import UnitId
from tablewatch.model.schedule import Schedule
from tablewatch.model.units import Observation, Run, Unit
from tablewatch.notify.channels.console import Console
from tablewatch.notify.destinations import terminal
from tablewatch.notify.direct import DirectTopic
from tablewatch.notify.notifier import Notifier
from tablewatch.pipeline.running import Pipeline


def printer(deployment: Deployment, now: datetime) -> DirectTopic:
    send = partial(Console().send, secret=deployment.secrets.of("terminal"))
    journal, settings, secrets = deployment.journal, deployment.settings, deployment.secrets
    return DirectTopic(Notifier(journal, settings, secrets, [terminal(send)]), now)


def failed_dbt_build(deployment: Deployment, time: datetime) -> Unit:
    """The demo's, in place of a dbt Cloud account where the settings name none."""
    from tablewatch.dbt.core.target_folder import TargetFolder
    from tablewatch.demo.revenue import write_target

    write_target(folder := Path(tempfile.mkdtemp(), "target"), time, broken=True)
    unit = TargetFolder(folder, deployment)
    unit.schedule = Schedule(timedelta(minutes=1))
    return unit


def print_messages(deployment: Deployment, bodies: list[str]) -> None:
    """The local store has no log for an event to point at, so its failures are committed first."""
    for event in (json.decode(body, type=Event) for body in bodies):
        topic = printer(deployment, event.time)
        Pipeline(deployment.journal, topic, deployment.environment).run(
            _EventAsUnit(event), event.time
        )


class _EventAsUnit(Unit):
    def __init__(self, event: Event) -> None:
        self.id = UnitId(event.monitor, event.unit)
        self.catalog = event.catalog
        self._event = event

    def observe(self, run: Run) -> Iterator[Observation]:
        findings = [
            Finding(
                key=Key(incident.table, incident.check, incident.name or ""),
                status=incident.status,
                severity=self._event.severity,
                summary=incident.summary,
                owner=Owner(self._event.team, incident.runbook),
            )
            for incident in self._event.incidents
            if not incident.ending
        ]
        yield Observation(findings=findings)
