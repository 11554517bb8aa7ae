"""The report's memory of past runs."""

import random
import zlib
from array import array
from datetime import timedelta
from math import nan

from tablewatch.dbt.summary import RunSummary
from tablewatch.model.findings import Key
from tablewatch.model.lineage import Lineage
from tablewatch.model.log import UnitId
from tablewatch.report import build, refresh
from tablewatch.report.digest import Digest
from tablewatch.report.reader import Reader
from tablewatch.report.trends import Frame, Point, Series, Trends
from tablewatch.store.journal import Journal
from tablewatch.store.local import LocalStore
from tablewatch.store.memory import MemoryStore
from tests.notify.world import Scripted, World, erring, failing, passing, skipped
from tests.report.reading import contents
from tests.support import NOW

STEP = timedelta(minutes=15)


def point(table, value, status="PASSED"):
    return Point(table, "unique", status, "rows", value, 0, "{}")


def values(trends, slot):
    return [array("d", zlib.decompress(f.data)[slot * 48 :][:8])[0] for f in trends.frames]


def test_old_runs_are_thinned_without_hiding_a_failure():
    trends = Trends()
    for run in range(30 * 96):
        trends.add(NOW + run * STEP, [point("t", run, "FAILED" if run == 3 else "PASSED")])
    assert len(trends.frames) == 96 + 29 * 6
    assert values(trends, 0)[:2] == [3, 31]
    assert values(trends, 0)[-96:] == list(range(29 * 96, 30 * 96))


def test_thinning_keeps_the_one_value_of_a_night_among_empty_windows():
    trends = Trends()
    for run in range(200):
        trends.add(NOW + run * STEP, [point("t", 7) if run == 3 else point("t", None, "SKIPPED")])
    assert values(trends, 0)[0] == 7


def test_a_slot_is_reused_only_once_its_series_has_left_every_frame():
    trends = Trends()
    for run, table in enumerate("abc"):
        trends.add(time := NOW + timedelta(days=3 * run), [point(table, run)])
        trends.forget(time)
    assert [series.key.table for series in trends.series] == ["c", "b"]


def test_a_build_reads_only_new_runs_and_none_is_made_for_nothing(laptop, monkeypatch):
    laptop.sql("CREATE TABLE silver.t (id INT)")
    journal, pages, read = Journal(LocalStore(laptop.folder / ".tablewatch/dev")), [], []
    read_blob = journal.store.read_blob
    monkeypatch.setattr(journal.store, "read_blob", lambda key: read.append(key) or read_blob(key))

    def history_read():
        read.clear()
        refresh(journal, "dev", NOW, pages.append)
        return sum(key.startswith(("runs/", "results/")) for key in read)

    for days in range(3):
        laptop.check("silver_tables: [t]\ntime_column: null", minutes=days * 1440)
    assert history_read() == 2 * 3
    laptop.check(minutes=3 * 1440)
    assert history_read() == 2
    assert (history_read(), len(pages)) == (0, 2)


def test_catching_up_reads_few_results_and_gives_the_same_charts(tmp_path, monkeypatch):
    monkeypatch.setattr(Scripted, "bundle", "lake")
    monkeypatch.setattr("tests.notify.world.LocalStore", lambda folder: MemoryStore())
    world, chance, states = World(tmp_path), random.Random(1), dict.fromkeys("abc", passing)

    def brought_up_to_date(digest):
        reader, (commit,) = Reader(world.journal), world.journal.heads()
        list(reader.feed(digest, reader.unread(commit, digest), {"": 3}))
        return digest

    run_by_run = Digest()
    for run in range(400):
        if chance.random() < 0.2:
            states[chance.choice("abc")] = chance.choice([passing, failing, erring, skipped])
        findings = {table: state(table) for table, state in states.items()}
        for table in (table for table in "abc" if states[table] in (passing, failing)):
            findings[table].metric_value = run
        findings["c"].patience = 3
        world.commit(*findings.values())
        brought_up_to_date(run_by_run)

    read, read_blob = [], world.store.read_blob
    monkeypatch.setattr(world.store, "read_blob", lambda key: read.append(key) or read_blob(key))
    assert brought_up_to_date(Digest()) == run_by_run
    assert 96 < sum(key.startswith("results/") for key in read) < 200


def test_a_failure_keeps_its_time_when_its_frame_is_joined_with_one_of_version_0_1_0():
    old = Frame(NOW, zlib.compress(array("d", [7, 0, nan, nan]).tobytes() + b"F"))
    trends = Trends([Series(Key("t", "unique"), NOW, "F", "", "rows")], [old])
    for run in range(1, 99):
        trends.add(NOW + run * STEP, [point("t", 0)])
    data = zlib.decompress(trends.frames[0].data)
    value, *_, time = array("d", data[:-1])
    assert (value, time, data[-1:]) == (7, NOW.timestamp(), b"F")
    assert trends.frames[0].time > NOW


def test_old_dbt_runs_are_cut_with_a_notice_but_not_one_whose_incident_is_open(
    tmp_path, monkeypatch
):
    for module in ("digest", "contents"):
        monkeypatch.setattr(f"tablewatch.report.{module}.MAX_LISTED", 3)
    world, names = World(tmp_path), dict.fromkeys(("project", "environment", "job", "team"), "x")
    for number in range(6):
        empty = {"link": None, "seconds": None, "counts": {}, "failed": [], "slowest": []}
        summary = RunSummary(id=str(number), status="error", **names, **empty)
        failures = [failing("model", details={"run_id": "1"})] * (number == 1)
        world.commit(*failures, unit=UnitId("dbt", "shop"), facts=summary.facts())
    shown = contents(build(world.journal, "prod", world.now).html)
    reasons = {run["summary"]["id"]: [why for *_, why in run["reasons"]] for run in shown["runs"]}
    assert reasons == {"5": [], "4": [], "3": [], "1": ["0 rows"]}
    assert shown["areRunsCut"]


def test_causes_in_a_circle_have_one_root(tmp_path):
    world, lineage = World(tmp_path), Lineage(parents={".s.a": [".s.b"], ".s.b": [".s.a"]})
    world.commit(*(failing(name, relation=f".{name}") for name in ("s.a", "s.b")), lineage=lineage)
    first, second = contents(build(world.journal, "prod", world.now).html)["open"]
    assert (first.get("root"), second["root"]) == (None, first["id"])


def test_weeks_outlast_the_30_days_and_keep_unknown_time_apart(tmp_path):
    world, lineage = World(tmp_path), Lineage(teams={".s.a": "Sales", ".s.b": "Sales"})
    about = {"relation": ".s.a", "team": "Sales"}
    for days in range(50):
        state = {2: failing, 3: erring}.get(days, passing)
        world.commit(state("s.a", **about), minutes=24 * 60, lineage=lineage)
        page = build(world.journal, "prod", world.now).html
    monday, team, week = contents(page)["units"][0]["weeks"][0]
    assert (monday, team, contents(page)["past"]) == ("2026-03-09", "Sales", [])
    assert (week["opened"], week["recoveries"]) == (1, {str(2 * 24 * 60): 1})
    # The unit is due at midnight but runs at noon, so it is overdue for 11.5 hours a day.
    hours = {name: week[name] / 3600 for name in ("covered", "failing", "unknown")}
    assert hours == {"covered": 2 * 108, "failing": 24, "unknown": 4 * 2 * 11.5 - 11.5 + 12.5}
