import pytest

from tablewatch.model.log import UnitId
from tablewatch.store.base import Store
from tests.notify.world import WATCH, change, erring, failing, passing
from tests.support import NOW


def test_what_begins_and_ends_within_a_silence_is_never_told(world):
    world.silence(60, table="a")
    world.run(failing("a"))
    world.run(passing("a"))
    world.deliver(minutes=60)
    assert (world.take(), world.behind()) == ([], False)


def test_a_recovery_still_reaches_those_told_but_reminders_do_not(world):
    world.run(failing("a"))
    world.silence(600, table="a")
    world.run(failing("a"), minutes=300)
    assert not world.behind()
    world.run(passing("a"))
    assert world.titles() == ["row_count: a failing", "a recovered"]


def test_a_failure_that_outlasts_its_silence_is_announced_without_another_run(world):
    world.silence(60, table="a")
    world.run(failing("a"), failing("b"))
    world.deliver(minutes=30)
    assert world.behind()
    world.deliver(minutes=30)
    world.deliver()
    first, second = world.take()
    assert [[line.subject for line in m.lines] for m in (first, second)] == [["b"], ["a", "b"]]
    assert first.id != second.id
    assert not world.behind()


def test_a_failure_that_worsened_during_its_silence_is_announced_after(world):
    world.run(failing("a", parts=("x",)))
    world.silence(60, table="a")
    world.run(failing("a", parts=("x", "y")))
    assert len(world.take()) == 1
    world.deliver(minutes=60)
    assert len(world.take()) == 1


def test_an_error_that_became_a_failure_during_its_silence_is_announced_after(world):
    world.run(erring("a"), failing("b"))
    world.silence(60, table="a")
    world.run(failing("a"), failing("b"))
    world.deliver(minutes=60)
    assert world.titles()[2:] == ["row_count: 2 tables failing, 1 new"]


def test_a_watch_s_changes_wait_out_a_silence_and_errors_pass_them(world):
    world.silence(60, table="hr.*")
    world.watch([change("ann", {"role": "a"}, None)])
    world.watch([change("bo", {"role": "a"}, None), change("cy", {"role": "a"}, None)])
    world.run(failing("staff"), unit=WATCH)
    assert [message.kind for message in world.take()] == ["failure"]
    world.deliver(WATCH, minutes=60)
    world.deliver(WATCH)
    assert world.titles() == [f"Staff moves: {n} in hr.staff" for n in ("1 change", "2 changes")]
    assert not world.behind(WATCH)


SUITE = "tables: {silver.orders: {time_column: null, checks: [row_count]}}"
ADD = ("silence", "add", "--reason", "work", "--for", "2h", "--table")


@pytest.mark.parametrize("later", [("--from", "2026-04-10T12:00Z"), ()], ids=["--from", "--now"])
def test_a_silence_waits_for_its_start_and_ends_no_other(laptop, later, monkeypatch):
    monkeypatch.setattr(Store, "clock", staticmethod(NOW.timestamp))
    laptop.sql("CREATE TABLE silver.orders (id INT)")
    laptop.run(*ADD, "bronze.*")
    laptop.run(*ADD, "silver.*", *later, minutes=0 if later else 31 * 24 * 60)
    assert len(laptop.run("silence", "list").json["silences"]) == 2
    assert laptop.check(SUITE).kinds == ["failure"]
    assert laptop.run("status", minutes=31 * 24 * 60).json["incidents"][0]["silenced"]


@pytest.mark.parametrize(
    ("glob", "silenced"),
    [
        ("sales.*", True),
        ("sales.customers", True),
        ("shop.sales.*", True),
        ("*.customers", True),
        ("other.sales.*", False),
        ("salesforce.*", False),
    ],
)
@pytest.mark.parametrize("monitor", ["checks", "watches", "dbt"])
def test_a_table_is_matched_alike_for_every_monitor(world, monitor, glob, silenced):
    world.silence(600, table=glob)
    if monitor == "watches":
        world.watch([change("ann", {"role": "a"}, None)], table="shop.sales.customers")
    else:
        name = "sales.customers" if monitor == "checks" else "stg_customers"
        world.run(failing(name, relation="shop.sales.customers"), unit=UnitId(monitor, "it"))
    assert bool(world.take()) != silenced


def test_a_schema_is_not_taken_for_a_catalog_of_the_same_name(world):
    world.silence(600, table="shop.*")
    world.run(failing("sales.customers", relation="shop.sales.customers"))
    assert world.take()
