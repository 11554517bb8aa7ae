import pytest

from tablewatch.model.events import events_of
from tablewatch.model.findings import Key, Severity
from tablewatch.model.lineage import Lineage
from tablewatch.notify.writing.text import plain_text
from tests.notify.world import erring, failing, passing, skipped

TEN = [f"bronze.t{n}" for n in range(10)]


def test_ten_fail_and_seven_recover(world):
    world.run(*map(failing, TEN))
    assert world.titles() == ["row_count: 10 tables failing"]
    world.run(*map(failing, TEN))
    assert world.titles() == []
    world.run(*map(passing, TEN[:7]), *map(failing, TEN[7:]))
    rest, recovery = world.take()
    assert ([line.subject for line in rest.lines], rest.quiet) == (TEN[7:], True)
    assert [line.subject for line in recovery.lines] == TEN[:7]
    assert not world.behind()


def test_fail_recover_fail_is_three_messages_even_when_delivered_late(world):
    for finding in (failing, passing, failing):
        world.commit(finding("a"))
    world.deliver()
    world.deliver()
    assert world.titles() == ["row_count: a failing", "a recovered", "row_count: a failing"]


def test_a_newcomer_to_a_group_is_listed_first(world):
    world.run(failing("a"))
    world.run(failing("a"), failing("b"))
    message = world.take()[1]
    assert "2 tables failing, 1 new" in message.title
    assert [line.subject for line in message.lines] == ["b", "a"]
    assert "failing since 2026-03-10 12:15 UTC" in message.lines[1].text


def test_only_getting_worse_is_news(world):
    mild = {"severity": Severity.WARNING}
    steps = [("x", mild), ("xy", mild), ("y", mild), ("y", {}), ("y", mild)]
    sent = []
    for parts, severity in steps:
        world.run(failing("a", parts=tuple(parts), **severity))
        sent.append(len(world.take()))
    assert sent == [1, 1, 0, 1, 0]


def test_a_reminder_needs_a_run_that_fails_again(world):
    world.run(failing("a"))
    world.run(failing("a"), minutes=239)
    world.run(skipped("a"), minutes=1)
    assert len(world.take()) == 1
    world.run(failing("a"), minutes=1)
    world.run(failing("a"), minutes=1)
    assert world.titles() == ["row_count: a still failing, a reminder"]


@pytest.mark.parametrize("runs", [2, 12])
def test_a_reminder_is_not_lost_among_runs_about_other_things(world, runs):
    world.run(failing("a"))
    world.commit(failing("a"), minutes=300)
    for _ in range(runs):
        world.commit(passing("b"), minutes=300)
    world.deliver()
    assert len(world.take()) == 2


def test_catching_up_sends_only_the_latest_reminder(world):
    world.run(failing("a"))
    for _ in range(5):
        world.commit(failing("a"), minutes=24 * 60)
    world.deliver()
    assert len(world.take()) == 2


def test_an_error_over_a_failure_is_no_recovery(world):
    for finding in (failing, erring, skipped, passing):
        world.run(finding("a"))
    assert [message.kind for message in world.take()] == ["failure", "error", "resolved"]


def test_a_removal_is_not_called_a_recovery(world):
    world.run(failing("a"), failing("b"))
    world.run(passing("a"), removed=[Key("b", "row_count")])
    assert world.titles()[1] == "a recovered; b no longer monitored for row_count"


def test_a_long_backlog_of_flapping_is_one_summary(world):
    for _ in range(15):
        world.commit(failing("a"))
        world.commit(passing("a"))
    world.deliver()
    (summary,) = world.take()
    assert "failed 15 times" in summary.lines[0].text
    assert len(list(summary.transitions())) == 30


def test_after_a_long_backlog_the_last_word_is_the_present_state(world):
    world.run(failing("a"))
    for _ in range(6):
        world.commit(passing("a"))
        world.commit(failing("a"))
    world.deliver()
    assert [m.kind for m in world.take()] == ["failure", "resolved", "resolved", "failure"]


def test_all_of_many_failures_are_one_message_with_the_rest_counted(world):
    world.run(*(failing(f"t{n}") for n in range(500)))
    (message,) = world.take()
    assert "... and 450 more" in plain_text(message)
    assert len(list(message.transitions())) == 500


def test_a_failure_names_its_likely_cause_and_what_it_affects(world):
    findings = [failing(table, relation=f".{table}") for table in ("bronze.a", "silver.a")]
    world.run(*findings, lineage=Lineage(parents={".silver.a": [".bronze.a"]}))
    assert [line.notes for line in world.take()[0].lines] == [
        ("Affects: silver.a",),
        ("Likely cause: bronze.a is failing (row_count)",),
    ]


def test_lineage_that_cannot_be_read_costs_only_the_hint(world):
    world.commit(failing("a", relation=".a"), lineage=Lineage(parents={".b": [".a"]}))
    (blob,) = world.journal.heads()[0].lineage.values()
    world.store.write_blob(blob, b"damaged")
    assert world.deliver() == {}
    assert world.take()[0].lines[0].notes == ()


def test_only_what_fails_on_the_same_table_shares_a_message_with_volume(world):
    world.run(failing("a", "volume"), failing("b", "volume"), failing("a"), failing("c"))
    assert world.titles() == ["volume and row_count: 2 tables failing", "row_count: c failing"]


def test_a_silence_on_one_check_of_a_shared_message_leaves_the_other(world):
    world.silence(60, check="schema")
    world.run(failing("a", "schema"), erring("a"))
    assert world.titles() == ["a could not be checked"]
    world.run(failing("a", "schema"), erring("a"), minutes=60)
    assert world.titles() == ["schema: a failing, and 1 check could not be run, 1 new"]


def test_a_recovery_that_says_its_table_has_more_open_is_the_only_message(world):
    world.run(failing("a", segment="EU"), failing("a", segment="US"))
    world.run(passing("a", segment="EU"), failing("a", segment="US"))
    assert world.titles()[1:] == ["1 incident over in a, with others still open"]


@pytest.mark.parametrize(("parts", "is_news"), [(("x",), False), (("x", "y"), True)])
def test_a_failure_that_an_error_hid_is_news_again_only_if_it_is_worse(world, parts, is_news):
    world.run(failing("a", parts=("x",), ping=("ana",)))
    world.run(erring("a"))
    for _ in range(2):
        world.run(failing("a", parts=parts, ping=("ana",)))
    *_, back = messages = world.take()
    assert (len(messages), back.quiet, bool(back.mentions)) == (3, not is_news, is_news)
    assert ("a still failing, after an error" in back.title) != is_news


def test_a_failure_that_an_error_hid_from_the_start_is_news(world):
    world.run(failing("b"))
    world.silence(20, table="a")
    world.run(failing("a"))
    world.run(erring("a"))
    world.run(failing("a"))
    assert world.titles()[2:] == ["row_count: 2 tables failing, 1 new"]


def test_a_team_that_is_given_an_incident_is_told(world):
    world.run(failing("a", team="Platform"))
    for _ in range(2):
        world.run(failing("a", team="Finance", ping=("finance",)))
    assert [len(message.mentions) for message in world.take()] == [0, 1]


def test_a_suite_has_not_recovered_while_its_tables_fail(world):
    world.run(failing("a"))
    world.run(erring("lake", "run", noun="suite"))
    world.run(failing("a"))
    assert world.titles()[2:] == ["1 incident over in 1 suite, with others still open"]


def test_an_error_does_not_recover_outside_its_checks_hours(laptop):
    laptop.sql("CREATE TABLE silver.orders AS SELECT 'one' AS amount")
    suite = """
        active_hours: "09:00-17:00"
        tables: {silver.orders: {time_column: null, checks: [expression: amount::INT > 0]}}
    """
    kinds = [laptop.check(suite, minutes=hours * 60).kinds for hours in (0, 8)]
    assert kinds == [["error"], []]


@pytest.mark.parametrize(("first", "then"), [(failing, erring), (erring, failing)])
def test_subscribers_hear_once_of_a_turn_to_critical_of_either_kind(world, first, then):
    changes = []
    for finding in (first("a", severity=Severity.WARNING), then("a"), then("a")):
        world.commit(finding)
        changes += [event.state_change for event in events_of(world.latest())]
    assert changes == ["NEW_FAILURE", "NEW_FAILURE", "STILL_FAILING"]
