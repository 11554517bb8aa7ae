"""The real pipeline, store and notifier, around a unit that observes whatever a test says."""

from collections import Counter, defaultdict
from dataclasses import replace
from datetime import timedelta
from textwrap import dedent

from tablewatch.config.matching import Match
from tablewatch.config.settings import load_settings
from tablewatch.credentials import Secrets
from tablewatch.model.changes import Change, ChangeSet
from tablewatch.model.findings import Finding, Key, Owner, Severity, Status
from tablewatch.model.log import NOTIFIER, UnitId
from tablewatch.model.units import Observation, Unit
from tablewatch.notify.destinations import channels, destinations
from tablewatch.notify.notifier import Notifier
from tablewatch.oncall.acknowledgements import Acknowledgement, acknowledge
from tablewatch.oncall.silences import Silence, stored_silences
from tablewatch.pipeline.running import Pipeline
from tablewatch.store.formats import pack_lines
from tablewatch.store.journal import Journal, pending
from tablewatch.store.local import LocalStore
from tests.support import NOW

SUITE = UnitId("checks", "lake")
WATCH = UnitId("watches", "staff")


def failing(table, check="row_count", status=Status.FAILED, **fields):
    owner = Owner(*(fields.pop(name, None) for name in ("team", "runbook")), fields.pop("ping", ()))
    key = Key(table, check, segment=fields.pop("segment", None))
    defaults = {"severity": Severity.CRITICAL, "summary": "0 rows", "owner": owner}
    return Finding(key=key, status=status, **defaults | fields)


def passing(table, check="row_count", **fields):
    return failing(table, check, Status.PASSED, **{"summary": "9 rows"} | fields)


def erring(table, check="row_count", **fields):
    return failing(table, check, Status.ERROR, **{"summary": "the query failed"} | fields)


def skipped(table, check="row_count"):
    return failing(table, check, Status.SKIPPED, summary="no rows")


def change(key, before, after, rows=None):
    kind = "modified_keys" if before and after else "missing_keys" if before else "new_keys"
    counts = rows or (int(bool(before)), int(bool(after)))
    return Change(
        kind=kind,
        key=[key],
        before=before,
        after=after,
        rows_before=counts[0],
        rows_after=counts[1],
    )


class Scripted(Unit):
    def __init__(self, unit, observe):
        self.id, self.catalog, self._observe = unit, "observability", observe

    def observe(self, run):
        yield self._observe(run)


class NoTopic:
    def publish(self, entry):
        pass

    wake = publish


class World:
    """Destinations of type console record what they are sent in `inbox`, unless `down`."""

    def __init__(self, folder):
        self.folder, self.now = folder, NOW
        self.store = LocalStore(folder / "state")
        self.store.clock = lambda: self.now.timestamp()
        self.journal = Journal(self.store)
        self.inbox, self.down, self.secrets = defaultdict(list), {}, {}
        self.alarms = []
        self.configure("destinations: {team: {type: console}}")

    def configure(self, settings, **secrets):
        (self.folder / "settings.yml").write_text(dedent(settings))
        self.settings = load_settings(self.folder, "prod")
        self.secrets |= secrets
        self._secrets = Secrets("prod", lambda name, fresh: self.fetch(name, fresh))

    def fetch(self, name, fresh):
        return self.secrets[name.rpartition("/")[2]]

    def commit(self, *findings, minutes=15, unit=SUITE, observe=None, **observed):
        self.now += timedelta(minutes=minutes)
        observe = observe or (lambda run: Observation(list(findings), **observed))
        report = Pipeline(self.journal, NoTopic(), "prod").run(Scripted(unit, observe), self.now)
        assert (report.commits, report.troubles) == (1, [])

    @property
    def notifier(self):
        served = list(map(self._recorded, destinations(self.settings, self._secrets)))
        return Notifier(
            self.journal, self.settings, self._secrets, served, report_left_open=self.alarm
        )

    def deliver(self, unit=SUITE, minutes=0, deadline=None, refresh=False):
        self.now += timedelta(minutes=minutes)
        return self.notifier.deliver(unit, self.now, deadline, refresh)

    def poll(self, minutes=1):
        """As the notifier function does at a tick."""
        self.now += timedelta(minutes=minutes)
        for unit in self.notifier.read_reactions(self.now):
            assert self.deliver(unit, refresh=True) == {}

    def alarm(self, unit, destination, alerts):
        self.alarms.append(alerts.cause)

    def run(self, *findings, **how):
        self.commit(*findings, **how)
        return self.deliver(how.get("unit", SUITE))

    def watch(self, changes, **fields):
        def observe(run):
            about = {
                "title": "Staff moves",
                "table": "hr.staff",
                "key_columns": ["email"],
                "columns": list(changes[0].after or changes[0].before),
                "counts": dict(Counter(change.kind for change in changes)),
                "blob": run.write("changes", pack_lines(changes)),
            }
            return Observation(changes=ChangeSet(**about | fields))

        return self.run(unit=WATCH, observe=observe)

    def silence(self, minutes, **match):
        ends = self.now + timedelta(minutes=minutes)
        silence = Silence(id="s", match=Match(**match), reason="work", starts=self.now, ends=ends)
        stored_silences(self.store).update("s", lambda _: silence)

    def latest(self, unit=SUITE):
        return self.journal.latest(self.journal.head(unit).value)

    def acknowledge(self, *tables, by="ana", reason="", unit=SUITE):
        entry = self.latest(unit)
        chosen = {i.id: i.finding.status for i in entry.open if i.finding.key.table in tables}
        new = Acknowledgement(
            by=by, at=self.now, reason=reason, incidents=chosen, number=entry.number
        )
        acknowledge(self.store, unit, new, entry.open)

    def probe(self, name):
        return channels(self.settings)[name].probe(self._secrets.of(name))

    def take(self, name="team"):
        return self.inbox.pop(name, [])

    def titles(self, name="team"):
        return [m.title.removeprefix("[PROD] ").removesuffix(" (lake)") for m in self.take(name)]

    def behind(self, unit=SUITE):
        return bool(pending(self.journal.head(unit).value, self.journal.cursors(unit), NOTIFIER))

    def _recorded(self, destination):
        def send(message):
            if trouble := self.down.get(destination.name):
                trouble(message)
            self.inbox[destination.name].append(message)

        node = self.settings.destinations.get(destination.name)
        is_console = node and node.value["type"].value == "console"
        return replace(destination, send=send) if is_console else destination


def raising(failure, when=lambda message: True):
    def trouble(message):
        if when(message):
            raise failure

    return trouble
