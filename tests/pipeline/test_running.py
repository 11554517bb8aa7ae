"""Commits, queues and dispatch, with a unit that reports whatever it is told to."""

from datetime import timedelta
from time import sleep

import pytest

from tablewatch.model.errors import BadInput, Failure, TransientError
from tablewatch.model.findings import Finding, Key, Severity, Status
from tablewatch.model.log import NOTIFIER, Cursor, UnitId
from tablewatch.model.schedule import Schedule
from tablewatch.model.units import Export, Listing, Observation, Unit
from tablewatch.pipeline.dispatch import agenda
from tablewatch.pipeline.repair import repair_all
from tablewatch.pipeline.running import Pipeline
from tablewatch.store.base import Conflict
from tablewatch.store.formats import pack
from tablewatch.store.journal import Journal
from tablewatch.store.local import LocalStore
from tests.support import NOW

STEP = timedelta(minutes=15)


class Scripted(Unit):
    id = UnitId("checks", "scripted")
    schedule = Schedule(STEP)
    status = Status.PASSED
    export_down = False
    during = None

    def __init__(self):
        self.shipped = []

    def observe(self, run):
        if self.during:
            self.during()
        finding = Finding(
            key=Key("s.t", "c"), status=self.status, severity=Severity.WARNING, summary=""
        )
        blob = run.write("cargo", pack(run.time))
        yield Observation([finding], attachments={"cargo": blob})

    def exports(self):
        return [Export("outside", "cargo", self._send, delivery=True)]

    def _send(self, batch):
        if self.export_down:
            raise Failure("down")
        self.shipped.append(batch.number)


class Topic:
    down = False

    def __init__(self, journal):
        self.journal, self.published = journal, []

    def publish(self, entry):
        if self.down:
            raise Failure("down")
        self.published.append(entry.number)
        self.journal.advance(entry.unit, NOTIFIER, Cursor(entry.number))

    def wake(self, unit):
        raise AssertionError("the notifier is never behind")


@pytest.fixture
def journal(tmp_path):
    return Journal(LocalStore(tmp_path, patience=0))


@pytest.fixture
def pipeline(journal):
    return Pipeline(journal, Topic(journal), "dev")


@pytest.fixture
def unit():
    return Scripted()


def test_only_commits_with_something_to_say_are_published(pipeline, unit):
    for step, unit.status in enumerate(
        [Status.PASSED, Status.FAILED, Status.PASSED, Status.PASSED]
    ):
        pipeline.run(unit, NOW + step * STEP)
    assert pipeline.topic.published == [2, 3]


def test_a_failed_export_blocks_no_alert_and_catches_up_in_order(pipeline, unit):
    unit.status, unit.export_down = Status.FAILED, True
    reports = [pipeline.run(unit, NOW + step * STEP) for step in range(3)]
    assert [len(report.troubles) for report in reports] == [1, 1, 1]
    assert pipeline.topic.published == [1, 2, 3]
    unit.export_down = False
    assert pipeline.run(unit, NOW).superseded
    assert unit.shipped == [1, 2, 3]


def test_a_run_that_may_not_deliver_holds_a_days_deliveries(journal, pipeline, unit, monkeypatch):
    monkeypatch.setattr("tablewatch.pipeline.queues._ALWAYS_HELD", 1)
    quiet = Pipeline(journal, pipeline.topic, "dev", delivers=False)
    for hours in (0, 20, 30):
        quiet.run(unit, NOW + timedelta(hours=hours))
    assert unit.shipped == []
    pipeline.run(unit, NOW)
    assert unit.shipped == [2, 3]


def test_state_does_not_grow_with_history(journal, pipeline, unit):
    sizes = []
    for step in range(6):
        pipeline.run(unit, NOW + step * STEP)
        sizes.append(len(journal.store.list_blobs("state/")))
    assert len(set(sizes)) == 1
    assert len(journal.store.list_blobs("runs/")) == 6


def test_an_overlapping_run_is_turned_away(pipeline, unit):
    def overlap():
        with pytest.raises(Conflict):
            pipeline.run(Scripted(), NOW + STEP)

    unit.during = overlap
    pipeline.run(unit, NOW)
    assert pipeline.journal.head(unit.id).value.time == NOW


def test_a_tick_starts_what_is_due_or_unfinished(journal, pipeline, unit):
    def started(now):
        starts = agenda(journal, "checks", Listing([unit]), now).start
        return {unit: start.time for unit, start in starts.items()}

    assert started(NOW + STEP / 5) == {unit.id: NOW}
    unit.status, pipeline.topic.down = Status.FAILED, True
    pipeline.run(unit, NOW)
    assert started(NOW) == {unit.id: NOW}
    pipeline.topic.down = False
    pipeline.run(unit, NOW)
    assert (started(NOW), pipeline.topic.published) == ({}, [1])
    assert started(NOW + 10 * STEP) == {unit.id: NOW + 10 * STEP}


@pytest.mark.parametrize(
    ("scheduled", "problems", "retired"),
    [(True, [], True), (True, [BadInput("unreadable")], False), (False, [], False)],
)
def test_a_unit_is_retired_only_when_known_to_be_gone(
    journal, pipeline, unit, scheduled, problems, retired
):
    unit.scheduled = scheduled
    pipeline.run(unit, NOW)
    assert agenda(journal, "checks", Listing([], problems), NOW).retire == [unit.id] * retired


def tick(pipeline, units, now):
    """As a monitor's function does. Returns the times of the runs that committed."""
    due, by_id = agenda(pipeline.journal, "checks", Listing(units), now), {u.id: u for u in units}
    for unit in due.retire:
        pipeline.retire(unit, now)
    return [s.time for u, s in due.start.items() if pipeline.run(by_id[u], s.time, s.due).commits]


def failing_with(failure):
    def fail():
        raise failure

    return fail


@pytest.mark.parametrize(
    ("failure", "minutes"),
    [
        (TransientError("down"), [0, 1, 3, 7, 15, 31, 63, 123, 183, 243]),
        (Failure("no such role"), [0, 1, 3, 7, 15, 31, 63, 127, 255]),
    ],
)
def test_a_daily_unit_that_cannot_run_is_retried_with_backoff(pipeline, unit, failure, minutes):
    unit.schedule, unit.during = Schedule(timedelta(days=1), NOW.time()), failing_with(failure)
    minute = timedelta(minutes=1)
    runs = [time for n in range(300) for time in tick(pipeline, [unit], NOW + n * minute)]
    assert [(time - NOW) / minute for time in runs] == minutes
    unit.during = None
    assert sum(len(tick(pipeline, [unit], NOW + n * minute)) for n in range(300, 1400, 5)) == 1
    assert not pipeline.journal.latest(pipeline.journal.head(unit.id).value).open


def test_a_late_run_is_dated_when_it_happens_and_still_runs_once(pipeline, unit):
    unit.schedule, late = Schedule(timedelta(days=1)), NOW + timedelta(minutes=1)
    (start,) = agenda(pipeline.journal, "checks", Listing([unit]), late + STEP).start.values()
    assert tick(pipeline, [unit], late) == [late]
    assert pipeline.run(unit, start.time, start.due).superseded


class Remembering(Scripted):
    def observe(self, run):
        self.remembered = run.memory
        yield Observation(memory=b"snapshot")


@pytest.mark.parametrize(
    ("days", "remembered"), [(0.001, b"snapshot"), (30, b"snapshot"), (40, None)]
)
def test_a_retired_unit_resumes_with_its_memory_for_five_weeks(pipeline, days, remembered):
    unit, back = Remembering(), NOW + timedelta(days=days)
    unit.schedule = Schedule(timedelta(days=1))
    tick(pipeline, [unit], NOW)
    for now in (NOW + timedelta(seconds=30), back - timedelta(seconds=10)):
        tick(pipeline, [], now)
    assert len(tick(pipeline, [unit], back)) == 1
    assert unit.remembered == remembered


@pytest.mark.parametrize(("before", "after", "lost"), [(1, 0, 1), (9, 6, 3), (9, 7, 0), (2, 1, 0)])
def test_losing_many_units_or_all_is_called_out_once(pipeline, before, after, lost):
    units = [Scripted() for _ in range(before)]
    for number, unit in enumerate(units):
        unit.id = UnitId("checks", str(number))
    tick(pipeline, units, NOW)
    for expected in (lost, 0):
        due = agenda(pipeline.journal, "checks", Listing(units[:after]), NOW + STEP)
        assert len(due.lost) == expected
        tick(pipeline, units[:after], NOW + STEP)


def test_a_rebuilt_record_takes_the_later_of_two_attempts(journal, pipeline, unit, monkeypatch):
    def lost(*_):
        raise Failure("the store is down")

    monkeypatch.setattr(journal, "commit", lost)
    with pytest.raises(Failure):
        pipeline.run(unit, NOW + STEP)
    monkeypatch.undo()
    sleep(0.002)  # attempts are ordered by the millisecond in which they began
    monkeypatch.setattr(journal, "sweep", lambda commit: None)
    pipeline.run(unit, NOW)
    ((name, record),) = journal.store.scan("commit").items()
    journal.store.delete("commit", name, record.version)
    repair_all(journal, "", "dev")
    assert journal.head(unit.id).value.time == NOW
