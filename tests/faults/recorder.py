"""Notes what the schedule does and what the product does, for the oracle to judge at the end.

What must never happen, even for a moment, is reported at once.
"""

import gzip
import re
import zlib
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from hashlib import sha1
from typing import NamedTuple

from greenlet import getcurrent

from tests.faults.faults import faults
from tests.faults.scheduler import Process, Progress, clock
from tests.faults.settings import WEBHOOKS
from tests.faults.worlds import DBT, Run

EXPORTS = {"relic": DBT, "dq_results": "lake"}
"""Each with the one unit that feeds it."""

_KEY = re.compile(r'"((?:state|spilled)/[^"]+)"')
_SLOW_SECONDS = 60
_DAY = 86_400


@dataclass(eq=False)
class Receipt:
    """Something that a destination took."""

    body: object
    message: object
    """What its steps share, where a message is sent in several."""
    sender: Process
    time: float
    sent_overdue: bool
    """A request that outlives its function's timeout can arrive after any other."""
    recorded: bool = False
    interrupted: bool = False

    @property
    def in_doubt(self):
        """Whether its sender was cut off between sending it and writing a record."""
        return not self.recorded and (self.interrupted or self.sender.dead or self.sender.overdue)


class Silence(NamedTuple):
    glob: str
    added: float
    starts: datetime
    ends: datetime


class Contact(NamedTuple):
    """A run reached the warehouse or failed to, whether or not it went on to commit."""

    unit: str
    time: datetime
    """The time that the run is for."""
    at: float
    worked: bool


class Acknowledgement(NamedTuple):
    world: object
    tables: set
    runs: int
    """How many runs the unit had committed."""
    made: float
    sure: bool


class Alert(NamedTuple):
    """Identifies an alert at a pager."""

    address: str
    routing_key: str
    dedup_key: str


class Recorder:
    def __init__(self, memory, settings, on_laptop):
        self.memory, self.on_laptop = memory, on_laptop
        self.violations = []

        # What the schedule does.
        self.worlds = {}
        self.deployed = [settings]
        self.edited = 0
        """The last moment at which anything ran with settings that have since been replaced."""
        self.secrets = {}
        self.refused_address = None
        self.broken_unit = None
        """A watch whose queries fail, though its connection works."""
        self.silences = []
        self.acknowledgements = []
        self.contacts = []
        self.random_faults = True
        self.had_outage = set()
        self.had_wrong_clock = False
        self.ticks = []
        self.damage = None
        self.state_lost = False
        """Whether the damage, and the way it was cured, has lost something for good."""
        self.last_repair = 0

        # What the product does.
        self.receipts = defaultdict(list)
        """By destination, without those that only repeat an earlier one."""
        self.events = []
        self.warnings = []
        """Alarms, and the errors and notes that commands print."""
        self.alerts = {}
        """What each open alert has said. None if a request about it came late."""
        self.last_pages, self.acknowledged_alerts = {}, set()
        self.slack_labels = {}
        """By a message's `ts`: its label's text, and whether that says that it has ended."""
        self.had_late_slack_call = False
        self._copies = defaultdict(list)

    @property
    def settings(self):
        return self.deployed[-1]

    def violation(self, rule, about):
        faults.note("VIOLATION", rule, about)
        self.violations.append((rule, about))

    def world_named(self, record):
        return next(
            (w for w in self.worlds.values() if record.startswith(f"{w.monitor}-{w.unit}-")), None
        )

    def bodies(self, to):
        return [receipt.body for receipt in self.receipts[to]]

    def receipts_about(self, to, world):
        return [receipt for receipt in self.receipts[to] if receipt.body["unit"] == world.unit]

    def receipts_about_outages(self, to):
        """All units share one connection, and these messages are about none of them alone."""
        return [receipt for receipt in self.receipts[to] if receipt.body["unit"] not in self.worlds]

    def contacted(self, thread, unit, worked):
        thread.progress.cut_off |= not worked
        self.contacts.append(Contact(unit, thread.process.time, clock.now, worked))

    def edited_in_slack(self, body):
        faults.note("  slack edits", body["ts"], body["label"])
        self.slack_labels[body["ts"]] = body["label"] or (None, False)
        self.had_late_slack_call |= getcurrent().process.overdue

    def committed(self, thread, record):
        process, progress, world = thread.process, thread.progress, self.world_named(record)
        if not process.time:  # a repair
            self.last_repair = clock.now
            return
        time, retires = process.time, world.unit not in process.settings.units
        last = world.runs[-1] if world.runs else None
        last_is_right = last and last.time.timestamp() <= clock.shown() + 60
        if last_is_right and time <= last.time and not retires and world.monitor != "dbt":
            self.violation("a late run overwrote a newer one", str(time))
        if time.timestamp() > clock.shown() + _DAY:
            self.violation("a run from the future was stored", str(time))
        if retires:
            self._retired(world, process.settings)
        run = Run(
            time=time,
            started=process.started,
            committed=clock.now,
            seen=None if progress.failed or retires else progress.seen,
            slow=clock.now - process.started > _SLOW_SECONDS and not self.on_laptop,
            met_damage=progress.met_damage,
            cut_off=progress.cut_off,
            undisturbed=not (process.disturbed or progress.met_damage),
            retires=retires,
            sends=process.sends,
        )
        world.runs.append(run)
        progress.committed = True
        faults.note(f"  commit {len(world.runs)} of {world.unit} saw", run.seen)

    def leased(self, process, name, expiry):
        process.leases.add(name)
        if expiry > clock.shown() + process.timeout:
            self.violation("a lease outlasts its function's timeout", name)

    def run_ended(self, thread):
        progress, thread.progress = thread.progress, Progress()
        if progress.seen and not (progress.committed or thread.process.disturbed):
            self.violation("a run threw away what it saw", progress.seen)

    def ended(self, process):
        if process.leases and not process.disturbed:
            self.violation("a lease was left behind", sorted(process.leases))
        if process.settings is not self.settings:
            self.edited = clock.now
        if process.name.startswith("repair") and process.disturbed:
            self.last_repair = clock.now

    def published(self, event):
        self.events.append(event)
        if event["commit"] > len(self.worlds[event["unit"]].runs) and not self.state_lost:
            self.violation("published before its commit", event["commit"])

    def warned(self, text):
        faults.note("  warns:", " ".join(text.split()))
        self.warnings.append(text)
        process = getcurrent().process
        # A run that outlives its lease can find its files replaced, which Lambda rules out.
        excused = self.damage or (process.overdue and process.function_name != "notifier")
        if "damaged" in text and not excused:
            self.violation("a false alarm about damage", text)

    def repaired(self, done):
        faults.note("  repaired", done)
        if done:
            self.last_repair = clock.now
        damaged = f"{self.damage.world.monitor}.{self.damage.world.unit}"
        for unit, steps in done.items():
            if not re.match(damaged, unit) and "is running" not in steps[0]:
                self.violation("a repair changed a healthy unit", (unit, steps))

    def received(self, to, body):
        thread = getcurrent()
        process = thread.process
        if not process.sends and to != "dq_results":
            self.violation("sent without --send", (to, body))
        message = body["id"] if to in ("slack", "mail") else object()
        for earlier in thread.unrecorded:
            # It had the chance to record those, so only one message is ever in doubt.
            earlier.recorded |= earlier.message != message and not process.overdue
        receipt = Receipt(body, message, process, clock.now, process.overdue)
        thread.unrecorded.append(receipt)
        faults.note(f"  {to} receives", _summary(body))
        if "dedup_key" in body:
            self._paged(Alert(to, body["routing_key"], body["dedup_key"]), receipt)
        earlier = [self._copies[to, fact] for fact in _facts(to, body)]
        for copies in filter(None, earlier):
            faults.reach(to, "repeated")
            timely = [copy for copy in copies if not copy.sent_overdue]
            excused = receipt.sent_overdue or not timely or timely[-1].in_doubt
            if not (excused or self._may_repeat(to, body)):
                self.violation("sent twice", (to, body))
        if not (earlier and earlier[0]) or self._lost_state(to, body):
            self.receipts[to].append(receipt)
        for copies in earlier:
            copies.append(receipt)

    def references(self):
        """Every key that a record names, found without knowing the records' shapes."""
        memory, keys = self.memory, set()
        for (kind, _), record in memory.records.items():
            if record.version.startswith("spilled/"):
                keys.add(record.version)
            if kind == "commit" and (data := record.value or memory.blobs.get(record.version)):
                keys.update(_keys_in(data))
        return keys

    def spare_blobs(self):
        """Only units' runs tidy up. No record of anything else is large enough to need a blob."""
        units = (name for kind, name in self.memory.records if kind == "commit")
        folders = ("state/", *(f"spilled/{sha1(u.encode()).hexdigest()[:16]}/" for u in units))
        kept = {key for key in self.memory.blobs if key.startswith(folders)}
        return kept - self.references()

    def check_references(self):
        lost = self.references() - self.memory.blobs.keys() - {self.damage and self.damage.place}
        if lost and not self.state_lost:
            self.violation("a blob in use is gone", sorted(lost))

    def _retired(self, world, settings):
        faults.reach(world.monitor, "retired")
        remaining = [u for u in settings.units if self.worlds[u].monitor == world.monitor]
        alarms = [text for text in self.warnings if "left the config" in text]
        if not remaining and not any(world.unit in text for text in alarms):
            self.violation("all units were retired without an alarm", world.unit)

    def _lost_state(self, to, body):
        """Whether it is about a unit that has lost some of its state."""
        if not self.state_lost:
            return False
        source = body.get("payload", {}).get("source", "") if "pager" in to else ""
        unit = EXPORTS.get(to) or body.get("unit") or source.rpartition("/")[2]
        return unit == self.damage.world.unit

    def _may_repeat(self, to, body):
        """Only the record of a send keeps it from being repeated."""
        if self.damage and self.damage.kind == "cursor" and to in EXPORTS:
            return True
        # A pager that is taken out and put back is paged anew.
        return self._lost_state(to, body) or (
            "pager" in to and len({s.pager for s in self.deployed}) > 1
        )

    def _paged(self, alert, receipt):
        payload = receipt.body.get("payload")
        if receipt.sent_overdue:
            self.alerts[alert] = None
        elif receipt.body["event_action"] == "acknowledge":
            self.acknowledged_alerts |= {alert} & self.alerts.keys()
        elif not payload:
            self.alerts.pop(alert, None)
            self.acknowledged_alerts.discard(alert)
        elif (said := self.alerts.get(alert, "")) is not None:
            self.last_pages[alert] = payload["summary"], payload["custom_details"]["details"]
            self.alerts[alert] = (
                f"{said}{payload['source']}\n{payload['custom_details']['details']}"
            )


@lru_cache(16)
def _keys_in(data):
    try:
        return _KEY.findall(gzip.decompress(data).decode())
    except (EOFError, zlib.error):  # the schedule has damaged it
        return []


def _summary(body):
    if "blocks" in body:
        return body["text"], body.get("thread_ts")
    return body.get("title", body) if isinstance(body, dict) else body


def _facts(to, body):
    """What must not arrive twice: the whole, then each piece of news in it."""
    if to in WEBHOOKS:
        return [body["id"], *((i["incident_id"], i["state"]) for i in body["incidents"])]
    if to == "slack":
        return [(body["id"], body.get("thread_ts"))]
    if to == "mail":
        return [(body["id"], address) for address in body["to"]]
    if to == "relic":
        return [(event["run_id"], event.get("unique_id")) for event in body]
    if to == "dq_results":
        return [id for id, _ in body["rows"]]
    if not (payload := body.get("payload")):  # these mean the same however often they come
        return []
    return [(body["routing_key"], body.get("dedup_key"), payload["timestamp"], payload["summary"])]
