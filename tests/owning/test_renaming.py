"""`renamed_from` carries a unit's state to its new name."""

import shutil
from itertools import count

import pytest

from tablewatch.api.options import Options
from tablewatch.model.errors import Failure
from tablewatch.model.log import UnitId
from tablewatch.notify.destinations import destinations
from tablewatch.notify.notifier import Notifier
from tablewatch.store.local import LocalStore
from tests.owning.conftest import SUITE
from tests.standins.server import Reply
from tests.support import NOW


def fix(team):
    team.laptop.sql("UPDATE silver.orders SET amount = 1")


def promote(team, role):
    team.laptop.sql(f"UPDATE silver.staff SET role = '{role}'")


def test_an_incident_carries_on_and_its_page_is_resolved(team):
    assert team.send() == [("failure", "lake")]
    (incident,) = team.incidents()
    team.rename("suites", "lake", "sales")
    assert team.send() == []
    assert team.incidents() == {incident: "checks/sales"}
    team.laptop.write("config/suites/sales.yml", SUITE)
    fix(team)
    assert team.send() == [("resolved", "sales")]
    assert (len(team.pager.events), team.pager.open) == (2, {})
    assert len(team.run("history").results) == 3
    assert team.run("repair").json["repaired"] == {}


def test_a_watch_misses_no_change_and_keeps_its_monitors(team):
    team.send()
    team.run("monitors", "add", "staff", "audit@example.com")
    team.rename("watches", "staff", "people")
    assert team.send() == []
    assert team.run("repair").json["repaired"] == {}
    promote(team, "chef")
    team.rename("watches", "people", "crew")
    assert team.send() == [("change", "crew", "chef")]
    assert team.run("monitors", "list").json["monitors"] == {"crew": ["audit@example.com"]}


def test_a_silence_follows_and_what_it_held_back_arrives_when_it_ends(team):
    team.run("silence", "add", "--unit", "la*", "--for", "1h", "--reason", "Backfill")
    assert team.send() == []
    team.rename("suites", "lake", "sales [eu]")
    assert team.send() == []
    team.minutes += 60
    assert team.send() == [("failure", "sales [eu]")]


def test_the_old_name_takes_its_state_back(team):
    team.send()
    before = team.incidents()
    for old, new, key in (("lake", "sales", True), ("sales", "eu", True), ("eu", "lake", False)):
        team.rename("suites", old, new, key)
        assert team.send() == []
    assert team.incidents() == before
    fix(team)
    assert (team.send(), team.pager.open) == ([("resolved", "lake")], {})


def test_a_new_unit_may_take_the_old_name_and_starts_afresh(team):
    team.send()
    team.rename("suites", "lake", "sales")
    team.send()
    team.laptop.write("config/suites/lake.yml", SUITE)
    refused = team.run("validate")
    assert (refused.status, "`renamed_from` names `lake`" in refused.stderr) == (2, True)
    team.laptop.write("config/suites/sales.yml", SUITE)
    assert team.run("check", "config/suites/lake.yml", "--send").kinds == ["failure"]
    assert sorted(team.incidents().values()) == ["checks/lake", "checks/sales"]


def test_a_name_that_was_retired_can_be_renamed_to(team):
    team.laptop.write("config/suites/sales.yml", SUITE)
    team.laptop.write("config/suites/lake.yml", SUITE + "environments: [prod]")
    for _ in range(4):
        team.send()
    (team.laptop.folder / "config/suites/sales.yml").unlink()
    team.laptop.write("config/suites/lake.yml", SUITE)
    assert sorted(team.send()) == [("failure", "lake"), ("resolved", "sales")]
    team.rename("suites", "lake", "sales")
    assert team.send() == []
    fix(team)
    assert (team.send(), team.pager.open) == ([("resolved", "sales")], {})


def test_an_error_about_the_whole_unit_ends_under_the_new_name(team):
    team.send()
    team.laptop.sql("ALTER TABLE silver.staff RENAME TO away")
    assert team.run("watch", "--send").kinds == ["error"]
    team.heard()
    team.laptop.sql("ALTER TABLE silver.away RENAME TO staff")
    team.rename("watches", "staff", "people")
    assert team.send() == [("resolved", "people")]


def undelivered_change(team):
    team.send()
    promote(team, "chef")
    team.hook.next(Reply(503))
    assert team.run("watch", "--send").status == 3
    team.heard()


def test_a_notifier_that_began_under_the_old_name_repeats_nothing(team):
    undelivered_change(team)
    at = Options().deployment
    notifier = Notifier(at.journal, at.settings, at.secrets, destinations(at.settings, at.secrets))
    late = notifier.prepare(UnitId("watches", "staff"), NOW)
    team.rename("watches", "staff", "people")
    assert team.send() == [("change", "people", "chef")]
    for destination in late.destinations:
        late.serve(destination)
    late.finish()
    assert (team.heard(), late.troubles) == ([], {})


@pytest.mark.slow
def test_a_move_that_is_cut_short_at_any_write_is_finished_by_the_next_run(team):
    undelivered_change(team)
    team.rename("watches", "staff", "people")
    promote(team, "owner")
    state = team.laptop.folder / ".tablewatch"
    saved = shutil.copytree(state, team.laptop.folder / "saved")
    for survived in count():
        shutil.rmtree(state)
        shutil.copytree(saved, state)
        with pytest.MonkeyPatch.context() as patch:
            fail_writes_after(survived, patch)
            cut_short = team.run("watch", "--send")
        assert team.run("status").stderr == ""
        assert team.run("watch", "--send").status in (0, 1)
        assert team.heard() == [("change", "people", "chef"), ("change", "people", "owner")]
        assert team.run("repair").json["repaired"] == {}
        assert [u["unit"] for u in team.run("status").json["units"]][1:] == ["watches/people"]
        if "carries on" in cut_short.stderr:
            break
    assert survived > 15


def fail_writes_after(number, patch):
    writes = count()

    def failing(write):
        def attempt(*arguments):
            if next(writes) >= number:
                raise Failure("the disk is full")
            write(*arguments)

        return attempt

    for name in ("put", "delete", "write_blob", "delete_blobs"):
        patch.setattr(LocalStore, name, failing(getattr(LocalStore, name)))


def test_the_summary_counts_a_renamed_units_tables_once(team):
    team.send()
    for old, new in (("lake", "sales"), ("sales", "eu")):
        team.rename("suites", old, new)
        team.send()
    (summary,) = team.run("summary").json["summary"]["teams"]
    assert (summary["tables_checked"], summary["opened"]) == (2, 1)
