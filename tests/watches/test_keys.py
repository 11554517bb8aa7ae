import csv
import json
import os
from pathlib import Path

import pytest

MOVE = "UPDATE hr.people SET project = '{1}' WHERE email = '{0}';".format
DELETE = "DELETE FROM hr.people WHERE email = '{}';".format
HIRE = "INSERT INTO hr.people VALUES ('{}', 'apollo', 'intern', 'Lisbon');".format


def test_the_first_run_reports_nothing_and_notes_listed_keys_that_it_did_not_find(watch):
    ran = watch.keys(email=["ana", "zed"]).run()
    assert (ran.status, ran.json["changes"], ran.messages) == (0, [], [])
    assert "not found in `email`: zed" in ran.stderr
    assert watch.seen(HIRE("zed")) == ["new zed"]
    assert watch.facts["not_found"] == {}


def test_each_change_is_reported_once(watch):
    watch.set(other_reported_conditions=["city"]).start()
    ran = watch.run(MOVE("ana", "gemini") + DELETE("bo") + HIRE("ed"))
    missing, modified, new = ran.json["changes"]
    assert (ran.status, ran.kinds) == (1, ["change"])
    assert modified == {
        "watch": "watch",
        "kind": "modified_keys",
        "key": ["ana"],
        "before": {"project": "apollo", "job": "intern", "city": "Lisbon"},
        "after": {"project": "gemini", "job": "intern", "city": "Lisbon"},
        "rows_before": 1,
        "rows_after": 1,
    }
    assert (missing["key"], missing["before"]["city"], missing["after"]) == (["bo"], "Oslo", None)
    assert (new["key"], new["before"], new["after"]["job"]) == (["ed"], None, "intern")
    again = watch.run()
    assert (again.status, again.json["changes"], again.messages) == (0, [], [])


def test_only_listed_keys_and_monitored_kinds_are_reported(watch):
    watch.keys(email=["ana", "bo"]).set(monitored_changes=["missing_keys"]).start()
    assert watch.seen(MOVE("ana", "gemini") + DELETE("bo") + DELETE("cy")) == ["missing bo"]


def test_an_empty_list_of_keys_watches_nothing(watch):
    assert watch.keys(email=[]).start().seen(DELETE("bo")) == []


def test_another_column_is_kept_current_without_being_a_change(watch):
    watch.set(other_reported_conditions=["city"]).start()
    assert watch.seen("UPDATE hr.people SET city = 'Rome'") == []
    (change,) = watch.changes(MOVE("ana", "gemini") + "UPDATE hr.people SET city = 'Bern'")
    assert (change["before"]["city"], change["after"]["city"]) == ("Rome", "Bern")


def test_a_null_in_a_composite_key_pairs_with_itself(watch):
    watch.keys(email=None, city=None).start("UPDATE hr.people SET city = NULL WHERE email < 'c'")
    assert watch.seen(MOVE("ana", "gemini")) == ["modified ana None"]
    assert watch.seen("UPDATE hr.people SET city = '' WHERE email = 'bo'") == [
        "missing bo None",
        "new bo ",
    ]


def test_a_keys_rows_are_a_multiset(watch):
    watch.start()
    (change,) = watch.changes(HIRE("ana") * 2)
    assert (change["kind"], change["rows_before"], change["rows_after"]) == ("modified_keys", 1, 3)
    watch.changes("INSERT INTO hr.people VALUES ('ana', 'zeta', 'intern', 'Lisbon')")
    assert watch.seen("CREATE OR REPLACE TABLE hr.people AS FROM hr.people ORDER BY ALL DESC") == []
    (change,) = watch.changes("UPDATE hr.people SET job = 'lead' WHERE project = 'zeta'")
    assert change["before"] == {"project": "zeta", "job": "intern"}
    assert change["after"] == {"project": "zeta", "job": "lead"}


def test_a_key_that_gains_or_loses_one_of_several_rows_is_neither_new_nor_missing(watch):
    watch.start()
    hire = "INSERT INTO hr.people VALUES ('ana', 'zeta', 'intern', 'Lisbon')"
    for sql, rows in (hire, (1, 2)), ("DELETE FROM hr.people WHERE project = 'zeta'", (2, 1)):
        (change,) = watch.changes(sql)
        assert change["kind"] == "modified_keys"
        assert (change["rows_before"], change["rows_after"]) == rows


def test_remove_actions_stop_watching_a_key_and_leave_the_file_alone(watch):
    watch.keys(email=["ana", "bo", "cy"])
    watch.set(condition_change_action="remove", key_removal_action="remove").start()
    assert watch.seen(MOVE("ana", "gemini") + DELETE("bo")) == ["missing bo", "modified ana"]
    assert json.loads(Path("watch.json").read_text()) == watch.settings
    assert watch.seen(DELETE("ana") + HIRE("bo") + MOVE("cy", "x")) == ["modified cy"]


def test_a_removed_key_that_is_listed_anew_is_watched_again(watch):
    watch.keys(email=["ana", "bo"]).set(condition_change_action="remove").start()
    assert watch.seen(MOVE("ana", "gemini")) == ["modified ana"]
    assert watch.keys(email=["ana", "bo", "cy"]).seen(MOVE("ana", "x")) == []
    watch.keys(email=["bo"]).start().keys(email=["ana", "bo"]).start()
    assert watch.seen(MOVE("ana", "y")) == ["modified ana"]


@pytest.mark.parametrize("action", ["keep", "", None, False, []])
def test_any_other_action_does_nothing(watch, action):
    watch.set(condition_change_action=action).start()
    assert watch.seen(MOVE("ana", "x")) == watch.seen(MOVE("ana", "y")) == ["modified ana"]


def test_the_history_of_the_sp500_replays_exactly(watch):
    if "TABLEWATCH_CORPUS" not in os.environ:
        pytest.skip("TABLEWATCH_CORPUS is not set")
    folder = Path(os.environ["TABLEWATCH_CORPUS"], "history", "sp500")
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))

    def load(name):
        options = "header = true, all_varchar = true, nullstr = '\\N'"
        return f"CREATE OR REPLACE TABLE hr.people AS FROM read_csv('{folder / name}', {options})"

    with (folder / "01.csv").open(encoding="utf-8") as file:
        key, *conditions = next(csv.reader(file))
    watch.keys(**{key: None}).set(conditions=conditions).start(load("01.csv"))
    assert len(expected["diffs"]) == 12
    for step in expected["diffs"]:
        changes = watch.changes(load(step["to"]))
        kinds = {"added": "new_keys", "removed": "missing_keys", "modified": "modified_keys"}
        for word, kind in kinds.items():
            assert sorted(c["key"][0] for c in changes if c["kind"] == kind) == step[word]
        assert step["changes"] == {
            c["key"][0]: {n: [old, c["after"][n]] for n, old in cells if old != c["after"][n]}
            for c in changes
            if c["kind"] == "modified_keys" and (cells := c["before"].items())
        }
