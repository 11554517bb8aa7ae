from datetime import timedelta

from msgspec.structs import replace

from tablewatch.incidents.causes import Causes
from tablewatch.model.findings import Finding, Key, Severity, Status
from tablewatch.model.incidents import Incident
from tablewatch.model.lineage import Lineage
from tablewatch.model.log import Entry, UnitId
from tests.support import NOW

SUITE, DBT = UnitId("checks", "lake"), UnitId("dbt", "cloud")


def failing(relation, check="freshness"):
    finding = Finding(
        key=Key(relation, check),
        status=Status.FAILED,
        severity=Severity.CRITICAL,
        summary="",
        relation=relation,
    )
    return Incident(id=relation + check, opened_at=NOW, opened_in=1, seen_in=1, finding=finding)


def causes(lineage, suite=(), dbt=()):
    entries = [
        Entry(unit=unit, number=1, time=NOW, run_id="", environment="dev", open=list(incidents))
        for unit, incidents in ((SUITE, suite), (DBT, dbt))
    ]
    return Causes(entries, [lineage])


def named(found):
    return [cause.incident.finding.relation for cause in found]


def test_the_farthest_upstream_comes_first_and_a_cycle_ends():
    lineage = Lineage(parents={"c.s.c": ["c.s.b"], "c.s.b": ["c.s.a"], "c.s.a": ["c.s.c"]})
    a, b, c = map(failing, ("c.s.a", "c.s.b", "c.s.c"))
    assert named(causes(lineage, [a, b, c]).of(SUITE, c)) == ["c.s.a", "c.s.b"]


def test_a_table_of_the_same_name_in_another_catalog_is_no_cause():
    lineage = Lineage(parents={"one.silver.t": ["one.bronze.t"]})
    stale = failing("one.silver.t")
    assert causes(lineage, [failing("two.bronze.t"), stale]).of(SUITE, stale) == []


def test_the_model_that_builds_a_table_explains_it_but_not_the_other_way_round():
    stale, duplicated, model = failing(".s.t"), failing(".s.t", "unique"), failing("c.s.t", "dbt")
    related = causes(Lineage(), [stale, duplicated], [model])
    assert named(related.of(SUITE, stale)) == ["c.s.t"]
    assert related.of(DBT, model) == []


def test_what_is_affected_includes_exposures():
    lineage = Lineage(parents={"c.s.b": ["c.s.a"]}, exposures={"Sales": ["c.s.b"], "HR": ["c.s.x"]})
    broken = failing(".s.a")
    assert causes(lineage, [broken]).affected(SUITE, broken) == ["Sales (exposure)", "s.b"]


def test_a_cause_never_began_after_its_effect():
    lineage = Lineage(parents={"c.s.c": ["c.s.b"], "c.s.b": ["c.s.a"]})
    later = replace(failing("c.s.a"), opened_at=NOW + timedelta(seconds=1))
    b, c = failing("c.s.b"), failing("c.s.c")
    related = causes(lineage, [later, b, c])
    assert (related.of(SUITE, b), named(related.of(SUITE, c))) == ([], ["c.s.b"])


def test_of_a_checks_segments_the_one_that_began_in_time_is_the_cause():
    early, effect = failing("c.s.a"), failing("c.s.b")
    late = replace(early, id="late", opened_at=NOW + timedelta(hours=1))
    related = causes(Lineage(parents={"c.s.b": ["c.s.a"]}), [late, early, effect])
    assert [cause.incident for cause in related.of(SUITE, effect)] == [early]


def test_an_incident_that_has_lingered_for_days_explains_nothing_new():
    old = replace(failing("c.s.a"), lingering_since=NOW + timedelta(hours=1))
    soon, much_later = (
        replace(failing("c.s.b", str(days)), opened_at=NOW + timedelta(days)) for days in (1, 5)
    )
    related = causes(Lineage(parents={"c.s.b": ["c.s.a"]}), [old, soon, much_later])
    assert (named(related.of(SUITE, soon)), related.of(SUITE, much_later)) == (["c.s.a"], [])
