"""A laptop with a suite that fails, a watch, a webhook and a pager."""

import json

import pytest

from tests.standins.pagerduty import ROUTING_KEY, PagerDuty
from tests.standins.server import StandIn

SUITE = (
    "tables: {silver.orders: {time_column: null, checks: [{range: {column: amount, min: 0}}]}}\n"
)
WATCH = """\
monitoring_title: Staff moves
full_table_name: silver.staff
controls_option: keys
controls: [{control_name: email}]
conditions: [role]
monitored_changes: [modified_keys]
"""


class Team:
    def __init__(self, laptop, hook, pager):
        self.laptop, self.hook, self.pager = laptop, hook, pager
        self.minutes = 0
        self._heard = 0

    def run(self, *arguments):
        self.minutes += 1
        return self.laptop.run(*arguments, minutes=self.minutes)

    def send(self, *arguments):
        """Runs everything, and gives what the webhook has got since the last time."""
        for command in ("check", "watch"):
            ran = self.run(command, "--send", *arguments)
            assert ran.status in (0, 1), ran.stderr
        return self.heard()

    def heard(self):
        bodies = [request.json for request in self.hook.requests[self._heard :]]
        self._heard = len(self.hook.requests)
        return [
            (body["kind"], body["unit"], *(c["after"]["role"] for c in body.get("changes") or ()))
            for body in bodies
        ]

    def incidents(self, *arguments):
        return {i["id"]: i["unit"] for i in self.run("status", *arguments).json["incidents"]}

    def rename(self, folder, old, new, key=True):
        path = self.laptop.folder / f"config/{folder}/{old}.yml"
        text = {"suites": SUITE, "watches": WATCH}[folder]
        path.unlink()
        path.with_stem(new).write_text(text + (f"renamed_from: {old}\n" if key else ""))


@pytest.fixture
def team(laptop, monkeypatch):
    laptop.sql("CREATE TABLE silver.orders AS SELECT -1 AS amount")
    laptop.sql("CREATE TABLE silver.staff AS SELECT 'ann' AS email, 'cook' AS role")
    laptop.write("config/suites/lake.yml", SUITE)
    laptop.write("config/watches/staff.yml", WATCH)
    monkeypatch.setenv("TABLEWATCH_SECRET_HOOK", "signing-key")
    monkeypatch.setenv("TABLEWATCH_SECRET_PAGER", ROUTING_KEY)
    with StandIn() as hook, PagerDuty() as pager:
        destinations = {
            "hook": {"type": "webhook", "url": hook.url, "rows": True},
            "pager": {"type": "pagerduty", "url": pager.url},
        }
        settings = {"destinations": destinations, "default": ["hook", "pager"]}
        laptop.write("config/settings.yml", json.dumps(settings))
        yield Team(laptop, hook, pager)
