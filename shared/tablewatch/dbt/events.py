"""A run as New Relic events, under the names that its dbt integration uses."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from msgspec import Raw, Struct
from msgspec.json import Decoder, encode

from tablewatch.clients.newrelic import MAX_TEXT_BYTES, Account, Event, batches, flat
from tablewatch.dbt.error_classes import UNKNOWN, error_class
from tablewatch.dbt.failed_rows import Sample
from tablewatch.dbt.resource_event import ResourceEvent, resource_event
from tablewatch.dbt.runs import DbtRun
from tablewatch.model.errors import Failure
from tablewatch.model.units import ExportBatch
from tablewatch.store.formats import unpack

_MAX_RUN_ATTRIBUTES = 200
"""Leaves room for a resource's and a row's, within New Relic's limit."""
_ALWAYS_LISTED = ("model", "seed", "snapshot", "test")

_decode = Decoder(Event).decode


class RunEvents(Struct):
    """Every event has the run's attributes, which are kept once.

    None has a timestamp: New Relic drops one over a day old, and alert conditions skip a late one.
    """

    shared: Event
    finished: float
    own: list[Raw]
    """The other attributes of each event, as a JSON object."""

    def whole(self, events: Iterable[Raw]) -> Iterator[bytes]:
        """These `own` events as JSON, with the run's attributes."""
        start = encode(self.shared).removesuffix(b"}") + b","
        return (start + bytes(event)[1:] for event in events)

    def for_account(self, account: Account | None) -> "RunEvents":
        """Error text can quote rows, so its class replaces it unless rows may go there."""
        if account and account.rows:
            return self
        own = [_without_error_text(e) if b'"error":' in bytes(e) else e for e in self.own]
        return RunEvents(_with_error_class(self.shared, "run_status_message"), self.finished, own)


def _without_error_text(text: Raw) -> Raw:
    """A model inherits `alert_failed_test_rows` from a project-wide setting, but is no test."""
    event = _decode(text)
    if event.get("alert_failed_test_rows") == "true" and event["resource_type"] == "test":
        return text
    return Raw(encode(_with_error_class(event, "error")))


def _with_error_class(event: Event, attribute: str) -> Event:
    if attribute not in event:
        return event
    return event | {attribute: error_class(str(event[attribute])) or UNKNOWN}


def events_of(run: DbtRun, samples: Mapping[str, Sample]) -> RunEvents:
    project = run.project
    listed = [id for id, n in project.manifest.nodes.items() if n.resource_type in _ALWAYS_LISTED]
    ids = dict.fromkeys([*listed, *run.results])
    own = [encode({"eventType": "dbt_job_run"})]
    own += (_within_limits(resource_event(run, id)) for id in ids)
    for id, sample in samples.items():
        test = _decode(_within_limits(resource_event(run, id)))
        for row in [[_error_cell(sample)]] if isinstance(sample, Failure) else sample:
            cells = flat({f"field_{n}": cell for n, cell in enumerate(row, 1)})
            own.append(encode(test | {"eventType": "dbt_failed_test_row"} | cells))
    shared = {"collector": "tablewatch"} | dict(islice(run.attributes.items(), _MAX_RUN_ATTRIBUTES))
    return RunEvents(shared, run.finished.timestamp(), list(map(Raw, own)))


def _within_limits(event: ResourceEvent) -> bytes:
    """No text in a short event can be too long."""
    text = encode(event)
    return text if len(text) <= MAX_TEXT_BYTES else encode(flat(_decode(text)))


def _error_cell(failure: Failure) -> str:
    return ": ".join(filter(None, ("error", failure.cause, failure.detail)))


def upload(account: Account, export: ExportBatch) -> None:
    """Progress is counted in events, so an interrupted upload goes on after its last batch."""
    events = unpack(export.data, RunEvents).for_account(account)
    unsent = enumerate(events.own[export.position :], export.position)
    types = {step: str(_decode(event)["eventType"]) for step, event in unsent}
    kinds = dict.fromkeys(types.values())
    known = {kind for kind in kinds if _sent_by_another_collector(account, kind, events)}
    steps = [step for step, kind in types.items() if kind not in known]
    sent = 0
    for batch in batches(events.whole(events.own[step] for step in steps)):
        account.post(batch)
        sent += batch.events
        export.advance(steps[sent - 1] + 1)


def _sent_by_another_collector(account: Account, kind: str, events: RunEvents) -> bool:
    """Our own events do not count: they may be the first half of this very upload."""
    run_id = str(events.shared["run_id"]).replace("\\", "\\\\").replace("'", "\\'")
    rows = account.query(
        f"SELECT uniques(run_id) FROM {kind} WHERE run_id IN ('{run_id}') AND collector IS NULL"
        f" SINCE {int(events.finished - 3600) * 1000}"
    )
    return any(row.get("uniques.run_id") or row.get("members") for row in rows or ())
