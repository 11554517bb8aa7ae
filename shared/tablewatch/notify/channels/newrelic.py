from collections.abc import Iterator

from tablewatch.clients.newrelic import Account, Event, Region, as_json, batches, flat
from tablewatch.config.fields import Link
from tablewatch.credentials import Secret
from tablewatch.notify.channel import Channel
from tablewatch.notify.message import Message


class NewRelic(Channel):
    """An event for each incident that opens or closes, and for each run of a watch with changes."""

    takes_prose = takes_test_message = False

    account_id: int
    """The New Relic account's number."""
    region: Region = "us"
    """The account's data centre."""
    url: Link | None = None
    """An address to use in place of the region's own."""

    def send(self, message: Message, secret: Secret) -> None:
        account = self._account(secret)
        unsent = {step: event for step, event in _events(message) if step not in message.done}
        steps = iter(unsent)
        for batch in batches(map(as_json, unsent.values())):
            account.post(batch)
            message.done.update(next(steps) for _ in range(batch.events))

    def probe(self, secret: Secret) -> str:
        account = self._account(secret)
        account.try_key()
        queried = account.query("SELECT uniques(run_id) FROM dbt_job_run") is not None
        return f"account {self.account_id} accepts the licence key{' and the query key' * queried}"

    def _account(self, secret: Secret) -> Account:
        return Account(self.account_id, self.region, self.url, secret)


def _events(message: Message) -> Iterator[tuple[str, Event]]:
    """They carry no timestamp: an alert condition would ignore one that arrived late."""
    context = flat(
        {
            "eventType": "tablewatch_change" if message.changes else "tablewatch_incident",
            "environment": message.environment.upper(),
            "monitor": message.unit.monitor,
            "unit": message.unit.name,
            "catalog_name": message.catalog,
        }
    )
    for fields in message.transitions():
        yield f"{fields['incident_id']}/{fields['state']}", context | flat(fields)
    if changes := message.changes:
        about = {"title": changes.title, "table_name": changes.table, "team": changes.owner.team}
        counts = {"changes": sum(changes.counts.values()), **changes.counts}
        yield message.id, context | flat(about | counts)
