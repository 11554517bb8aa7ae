"""For each unit: how its data changes, and what people must therefore be told.

A run that dies before its commit has seen nothing, so the truth is the data as it was for the runs
that did commit. Nothing here reads what tablewatch stored, or the SQL that it sent.
"""

from datetime import UTC, datetime, timedelta
from itertools import combinations, product
from typing import NamedTuple

from tests.faults.faults import faults
from tests.faults.scheduler import clock
from tests.standins.dbt_cloud import build

OK, EMPTY, BROKEN = "ok", "empty", "broken"
FAILURE, ERROR, RECOVERED, REMOVED = "failure", "error", "recovered", "removed"

SUITES = {
    "lake": ("silver.orders", "silver.refunds", "gold.revenue"),
    "mart": ("gold.open_orders",),
    "audit": ("silver.logins",),
    "nightly": ("silver.invoices",),
}
WATCHES = {"moves": "hr.staff", "temps": "hr.temps", "rota": "hr.rota"}
DBT = "cloud-42"
DAILY = ("nightly", "rota")
MONITORS_OF_MOVES = ("al@example.com", "bo@example.com", "cy@example.com")


class Run(NamedTuple):
    """A commit of a unit."""

    time: datetime
    """The time that it was for, which a wrong clock makes wrong."""
    started: float
    """When its invocation or command began."""
    committed: float
    seen: dict | None
    """The unit's tables. None where it could not read them."""
    slow: bool
    """Whether it may have run out of time, which is an error."""
    met_damage: bool
    cut_off: bool
    """Whether its connection failed."""
    undisturbed: bool
    retires: bool
    sends: bool


class Turn(NamedTuple):
    """A table's state changed."""

    time: datetime
    table: str
    state: str
    opens: bool
    run: Run | None

    @property
    def is_outage(self):
        """Whether the unit as a whole has just been stopped by its connection."""
        return bool(self.opens and self.run and self.run.cut_off and self.run.seen is None)


class Change(NamedTuple):
    time: datetime
    key: str
    before: str | None
    after: str | None
    run: Run
    earlier_run: Run
    """The run that it is compared with."""


class Truth:
    """What is owed: each turn in the state of each table, and each change of a row."""

    def __init__(self):
        self.turns, self.changes, self.failing = [], [], {}
        self.runs, self.runs_with_news = [], []

    def turn(self, time, table, state, run=None):
        ending = state in (RECOVERED, REMOVED)
        if self.failing.get(table) != (None if ending else state):
            self.turns.append(Turn(time, table, state, table not in self.failing, run))
        if ending:
            self.failing.pop(table, None)
        else:
            self.failing[table] = state

    def follow(self, run, unit, states=()):
        """`states` has each table's, for a run that could read them."""
        self.runs.append(run)
        before = len(self.turns)
        if run.retires:
            states = dict.fromkeys(self.failing, REMOVED)
        else:
            states = {unit: ERROR if run.seen is None else RECOVERED, **dict(states)}
        for table, state in states.items():
            self.turn(run.time, table, state, run)
        changed = self.changes and self.changes[-1].run is run
        if self.failing or changed or len(self.turns) > before:
            self.runs_with_news.append(run)


class World:
    def __init__(self, unit):
        self.unit = unit
        self.runs = []

    def names(self, table):
        """What a route or a silence can know it by."""
        return [table]

    def is_predictable(self, table):
        """Whether the truth says exactly when its incidents open and close."""
        return True

    def is_up_to_date(self, recorder):
        return bool(self.runs) and self.runs[-1].seen == self.tables

    def exports(self, truth, recorder):
        """What is due, and what arrived."""
        return [], []

    def _possible_runs(self):
        """A run that was slow or met damage may have ended in errors. The likeliest come first."""
        return product(*([run, *self._with_errors(run)] for run in self.runs))

    def _with_errors(self, run):
        if run.seen and (run.slow or run.met_damage):
            yield run._replace(seen=None)


class Suite(World):
    monitor, services = "checks", ("warehouse",)

    def __init__(self, unit):
        super().__init__(unit)
        self.tables = dict.fromkeys(SUITES[unit], OK)

    def change(self):
        random, tables = faults.random, dict(self.tables)
        for table in tables:
            if random.random() < (0.4 if len(tables) > 1 else 0.7):
                tables[table] = random.choice([OK, OK, OK, EMPTY, EMPTY, BROKEN])
        if random.random() < 0.15:  # one recovery then goes to several of Slack's threads
            tables = dict.fromkeys(tables, OK)
        self.tables = tables
        faults.given("the tables are", tables)

    def truths(self, recorder):
        verdicts = {OK: RECOVERED, EMPTY: FAILURE, BROKEN: ERROR}
        for runs in self._possible_runs():
            truth = Truth()
            for run in runs:
                states = {table: verdicts[state] for table, state in (run.seen or {}).items()}
                truth.follow(run, self.unit, states)
            yield truth

    def exports(self, truth, recorder):
        """A row for each table, and one for the suite when it fails as a whole or recovers."""
        if self.unit != "lake":
            return [], []
        due, failed = [], False
        for run in truth.runs:
            failed, failed_before = run.seen is None and not run.retires, failed
            if not run.retires:
                due += [(run.time, table) for table in run.seen or ()]
                due += [(run.time, self.unit)] * (failed or failed_before)
        arrived = [
            (datetime.fromisoformat(batch["time"]).replace(tzinfo=UTC), table)
            for batch in recorder.bodies("dq_results")
            for _, table in batch["rows"]
        ]
        return due, arrived

    def _with_errors(self, run):
        for size in range(len(run.seen), 0, -1) if run.seen and run.slow else ():
            for unread in combinations(run.seen, size):
                yield run._replace(seen=run.seen | dict.fromkeys(unread, BROKEN))
        yield from super()._with_errors(run)


class Watch(World):
    monitor, services = "watches", ("warehouse",)

    def __init__(self, unit):
        super().__init__(unit)
        self.table = WATCHES[unit]
        self._staff = {"ada": "red", "bob": "red", "eve": "red"}

    @property
    def tables(self):
        return {self.table: tuple(row for row in self._staff.items() if row[1])}

    def change(self):
        for name in ("ada", "bob"):
            if faults.random.random() < 0.5:
                self._staff[name] = faults.random.choice(["red", "green", "blue", None])
        faults.given("the tables are", self.tables)

    def names(self, table):
        return [table, self.table]

    def truths(self, recorder):
        for runs in self._possible_runs():
            truth, earlier = Truth(), None
            for run in runs:
                if run.seen and earlier:
                    before, after = dict(earlier.seen[self.table]), dict(run.seen[self.table])
                    truth.changes += [
                        Change(run.time, key, before.get(key), after.get(key), run, earlier)
                        for key in self._staff
                        if before.get(key) != after.get(key)
                    ]
                earlier = run if run.seen else earlier
                truth.follow(run, self.unit)
            yield truth


class Dbt(World):
    monitor, services = "dbt", ("dbt", "relic")
    _MODELS = ("orders", "revenue")

    def __init__(self, unit, cloud):
        super().__init__(unit)
        self._cloud, self._finished = cloud, {}

    def change(self):
        """Some runs are listed only after others that finished later."""
        random = faults.random
        for _ in range(13 if random.random() < 0.015 else random.choice([0, 1, 1, 2])):
            age = timedelta(seconds=random.uniform(1, random.choice([800, 800, 3000])))
            finished = datetime.fromtimestamp(clock.now, UTC) - age
            models = random.sample(self._MODELS, random.randint(1, 2))
            statuses = {model: random.choice(["success", "error"]) for model in models}
            files = build(
                {f"model.shop.{model}": status for model, status in statuses.items()},
                finished=finished,
                listed=[f"model.shop.{model}" for model in self._MODELS],
            )
            id = str(self._cloud.finish(finished, files))
            self._finished[id] = finished, statuses
            faults.note("dbt finished run", id, "at", finished)
            faults.given("  with", statuses)

    def is_predictable(self, table):
        """Errors about reading dbt Cloud depend on retries: they need only a cause and an end."""
        return table in self._MODELS or all(run.undisturbed for run in self.runs)

    def truths(self, recorder):
        """The latest finish has the last word. New Relic shows the order of collection."""
        truth, latest = Truth(), {}
        for id in dict.fromkeys(event["run_id"] for event in self._events(recorder)):
            finished, statuses = self._finished[id]
            for model, status in statuses.items():
                if finished >= latest.get(model, finished):
                    latest[model] = finished
                    truth.turn(finished, model, FAILURE if status == "error" else RECOVERED)
        yield truth

    def is_up_to_date(self, recorder):
        return {event["run_id"] for event in self._events(recorder)} == self._finished.keys()

    def exports(self, truth, recorder):
        due = [
            (id, *row)
            for id, (_, statuses) in self._finished.items()
            for row in [("", ""), *((m, statuses.get(m, "None")) for m in self._MODELS)]
        ]
        events = self._events(recorder)
        return due, [(e["run_id"], e.get("name", ""), e.get("status", "")) for e in events]

    def _events(self, recorder):
        return [event for batch in recorder.bodies("relic") for event in batch]


def world_of(unit, dbt_cloud):
    return Dbt(unit, dbt_cloud) if unit == DBT else Suite(unit) if unit in SUITES else Watch(unit)
