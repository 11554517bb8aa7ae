"""`table`, `key`, `columns`, `where` and `notify`, and their place beside the inherited keys."""

import json
import re

import pytest

from tests.watches.conftest import FILTERS, KEYS

PLAIN = {"table": "lake.hr.people", "key": "email"}
CHURN = """
    UPDATE hr.people SET job = 'pilot' WHERE email = 'ana';
    DELETE FROM hr.people WHERE email IN ('bo', 'di');
    INSERT INTO hr.people
    VALUES ('ed', 'apollo', 'intern', 'Rome'), ('fi', 'gemini', 'cook', 'Rome')
"""
IN_APOLLO = ["missing bo", "modified ana", "new ed"]


def plain(watch, **settings):
    watch.settings = PLAIN | settings
    return watch


def values(name, *listed):
    return {"controls": [{"control_name": name, "control_values": listed}]}


def test_a_table_and_a_key_are_enough(watch):
    plain(watch).start()
    ran = watch.run("UPDATE hr.people SET city = 'Rome' WHERE email = 'cy'")
    (change,) = ran.json["changes"]
    assert change["after"] == {"project": "gemini", "job": "intern", "city": "Rome"}
    assert ran.messages[0]["title"] == "[DEV] Changes in lake.hr.people: 1 change"
    assert watch.seen("ALTER TABLE hr.people ADD age INT DEFAULT 1") == []
    assert watch.seen("UPDATE hr.people SET age = 2 WHERE email = 'cy'") == ["modified cy"]


def test_columns_are_compared_and_others_only_shown(watch):
    plain(watch, columns="job", show="city", notify="lead@example.com").start()
    assert watch.seen("UPDATE hr.people SET city = 'Rome', project = 'x'") == []
    (change,) = watch.changes("UPDATE hr.people SET job = 'cook' WHERE email = 'cy'")
    assert change["after"] == {"job": "cook", "city": "Rome"}
    watch.laptop.write("config/watches/people.json", json.dumps(watch.settings))
    assert "lead@example.com" in watch.laptop.run("monitors", "list").stdout


@pytest.mark.parametrize(
    "where",
    [
        "project = 'apollo' OR FALSE -- only them",
        {"project": "apollo"},
        {"project": ["apollo", None]},
        [{"project": {"contains": "apo"}}, {"project": {"contains": ["llo", "x"]}}],
    ],
)
def test_where_chooses_the_rows(watch, where):
    plain(watch, columns=["job"], where=where, stop_after="modified").start()
    assert watch.seen(CHURN) == IN_APOLLO
    assert watch.seen("UPDATE hr.people SET project = 'gemini'") == ["missing ed"]


def test_an_edit_of_where_is_no_change_and_hides_none(watch):
    plain(watch, columns=["job"], where="project = 'apollo'", stop_after="removed").start()
    watch.set(where="project = 'apollo' OR city = 'Lima'")
    assert watch.seen(CHURN) == IN_APOLLO
    assert watch.set(where={"city": "Rome"}).seen() == []


@pytest.mark.parametrize(
    "where", [None, {"city": ["Oslo", "Lisbon"]}, {"job": "intern"}, "job <> 'developer'"]
)
def test_an_edit_of_where_does_not_modify_a_key_that_has_several_rows(watch, where):
    plain(watch, key="project", where={"city": "Oslo"}).start()
    assert watch.set(where=where).seen() == []
    watch.set(where="city <> 'Lisbon'")
    assert watch.seen() == []
    watch.set(where=None)
    assert watch.seen("UPDATE hr.people SET job = 'cook' WHERE email = 'bo'") == ["modified apollo"]


def test_where_can_be_mended_after_its_column_is_renamed(watch):
    plain(watch, columns=["job"], where="project = 'apollo'").start()
    assert watch.run("ALTER TABLE hr.people RENAME project TO team").status == 3
    watch.set(where="team = 'apollo'")
    assert watch.seen("UPDATE hr.people SET job = 'cook'") == ["modified ana", "modified bo"]


@pytest.mark.parametrize(
    ("inherited", "rewritten"),
    [
        (KEYS, {"columns": ["project", "job"]}),
        (
            KEYS | values("email", "ana", "bo") | {"other_reported_conditions": ["city"]},
            {"columns": ["project", "job"], "show": "city", "where": {"email": ["ana", "bo"]}},
        ),
        (
            FILTERS | values("project", "apollo"),
            {"where": {"project": "apollo"}, "changes": ["entered", "left"]},
        ),
    ],
)
def test_the_same_watch_in_plain_keys_fetches_nothing_again(watch, inherited, rewritten):
    watch.settings = inherited
    watch.start()
    assert plain(watch, **rewritten).seen() == []
    assert (watch.facts["first_snapshot"], watch.facts["rows_fetched"]) == (False, 0)
    assert "missing bo" in watch.seen(CHURN)


@pytest.mark.parametrize(
    ("inherited", "where", "seen"),
    [
        (KEYS, None, ["missing bo", "missing di", "modified ana", "new ed", "new fi"]),
        (KEYS | values("email", "ana", "bo", "ed"), "email IN ('ana', 'bo', 'ed')", IN_APOLLO),
        (FILTERS | values("project", "apollo"), "project = 'apollo'", ["missing bo", "new ed"]),
    ],
)
def test_a_freer_rewrite_still_reports_what_changed_meanwhile(watch, inherited, where, seen):
    watch.settings = inherited
    watch.start()
    assert plain(watch, where=where).seen(CHURN) == seen
    assert watch.seen() == []


def test_a_watch_can_go_from_rows_to_a_set_of_values(watch):
    plain(watch, where={"project": "apollo"}).start()
    gone, come = watch.set(changes=["entered", "left"]).changes(CHURN)
    assert (gone["key"], gone["rows_before"], come["key"]) == (["bo"], 1, ["ed"])


def test_the_two_kinds_of_key_can_be_mixed(watch):
    plain(watch, monitoring_title="Staff", monitored_changes=["missing_keys"]).start()
    ran = watch.run(CHURN)
    assert [change["key"] for change in ran.json["changes"]] == [["bo"], ["di"]]
    assert "Staff" in ran.messages[0]["title"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"full_table_name": "hr.people"}, "`full_table_name` and `table` say the same"),
        ({"colums": ["job"]}, "did you mean `columns`"),
        ({"key": []}, "`key` must not be empty"),
        ({"columns": []}, "nothing can be `modified`"),
        ({"changes": ["entered", "modified"]}, "cannot be mixed"),
        ({"where": "1 = 1; DROP TABLE hr.people"}, "one read-only expression"),
        ({"where": {"job": None}}, "to match null"),
        ({"where": {"job": {"like": "a"}}}, "or `contains`"),
        ({"where": ["job = 'a'"]}, "each item of `where` must be a mapping"),
        ({"notify": "lead"}, "not one email address"),
    ],
)
def test_a_mistake_is_named_with_its_line(watch, settings, cause):
    ran = plain(watch, **settings).run()
    assert (ran.status, cause in ran.stderr) == (2, True)
    assert re.match(r"error: watch.json:\d+: ", ran.stderr)


def test_it_is_told_from_a_suite(watch):
    plain(watch).start()
    assert watch.laptop.run("validate", "watch.json").json == {"units": {"dev": ["watches/watch"]}}
    assert "this is a watch" in watch.laptop.run("check", "watch.json").stderr
