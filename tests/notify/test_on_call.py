"""Acknowledgements, outages and summaries, through the command line on DuckDB."""

import pytest

from tests.standins.server import Reply
from tests.standins.slack import shown
from tests.support import NOW, tablewatch

SUITE = "{team: Sales, tables: {silver.orders: {time_column: null, checks: [row_count]}}}"
WATCH = "{table: silver.orders, key: id}"


@pytest.fixture
def shop(laptop, slack, monkeypatch):
    monkeypatch.setenv("TABLEWATCH_SECRET_CHAT", slack.token)
    chat = f"{{type: slack, channel: '#alerts-{{env}}', url: '{slack.url}'}}"
    laptop.write("config/settings.yml", f"destinations: {{chat: {chat}}}\nsummary: {{to: chat}}")
    laptop.write("config/suites/a.yml", SUITE)
    laptop.sql("CREATE TABLE silver.orders (id INT, amount INT)")
    return laptop


def incidents(shop, **when):
    return shop.run("status", **when).json["incidents"]


def test_ack_takes_the_id_from_the_message(shop, slack):
    shop.run("check", "--send")
    id = shown(*slack.messages).partition("Incident: ")[2][:16]
    assert shop.run("ack", id, "--by", "ana", "--reason", "reloading", "--send").status == 0
    assert "Acknowledged by ana (reloading)" in shown(*slack.edits)
    assert incidents(shop)[0]["acknowledged"]["by"] == "ana"
    assert "acknowledged by ana" in tablewatch("status").stdout
    assert shop.run("check", "--send", minutes=600).messages == []
    shop.run("ack", "--team", "sales", "--undo", minutes=610)
    assert "a reminder" in shop.run("check", "--send", minutes=620).messages[0]["title"]


def test_a_run_that_sends_reads_reactions_first(shop, slack):
    shop.run("check", "--send")
    slack.react(slack.messages[0], "U1")
    assert shop.run("check", "--send", minutes=600).messages == []
    assert (len(slack.messages), len(slack.edits)) == (1, 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "give either"),
        (("abc", "--team", "Sales"), "give either"),
        (("abc",), "no open incident has the id `abc`"),
        (("--team", "Finance"), "no open incident matches"),
        (("--severity", "critcal"), "did you mean `CRITICAL`"),
        (("--unit", "*", "--reason", "x" * 301), "at most 300"),
    ],
)
def test_ack_refuses_what_covers_nothing(shop, arguments, cause):
    shop.run("check")
    ran = shop.run("ack", *arguments)
    assert (ran.status, cause in ran.stderr) == (2, True)
    assert incidents(shop)[0]["acknowledged"] is None


def test_a_missing_database_is_one_incident_for_suites_and_watches(shop, slack):
    def run_all(minutes):
        return [shop.run(c, "--send", minutes=minutes).status for c in ("check", "watch")]

    shop.sql("INSERT INTO silver.orders VALUES (1, 1)")
    shop.write("config/suites/b.yml", SUITE)
    shop.write("config/watches/c.yml", WATCH)
    assert run_all(0) == [0, 0]
    away = shop.lake.rename(shop.folder / "away")
    assert run_all(15) == run_all(30) == [3, 3]
    (outage,) = incidents(shop, minutes=30)
    assert (outage["check"], outage["units"]) == (
        "connection",
        ["checks/a", "checks/b", "watches/c"],
    )
    assert "Used by 2 suites and 1 watch" in shown(*slack.messages)
    assert shop.run("ack", "--unit", "b", minutes=30).json["acknowledged"][0]["id"] == outage["id"]
    assert incidents(shop, minutes=30)[0]["acknowledged"]
    away.rename(shop.lake)
    assert run_all(45) == [0, 0]
    assert [m["text"] for m in slack.messages] == [
        "[DEV] connection duckdb is down",
        "[DEV] connection duckdb is back",
    ]


def test_status_says_which_destination_is_behind_and_why(shop, slack):
    def behind(minutes):
        return shop.run("status", minutes=minutes).json["units"][0]["destinations_behind"]

    slack.next(Reply(503))
    shop.run("check", "--send")
    assert behind(0) == {"chat": "Slack answered HTTP 503"}
    assert "chat: Slack answered HTTP 503" in tablewatch("status").stdout
    shop.run("silence", "add", "--unit", "*", "--for", "1h", "--reason", "work")
    shop.run("check", "--send", minutes=1)
    assert behind(1) == {"chat": "a silence holds its messages back"}
    shop.run("check", "--send", minutes=61)
    assert behind(61) == {}


def test_the_environment_expands_in_every_setting(shop, slack, receiver, monkeypatch):
    shop.run("check", "--send")
    assert slack.messages[0]["channel"] == "#alerts-dev"
    monkeypatch.setenv("TABLEWATCH_SECRET_HOOK", "key")
    hook = f"destinations: {{hook: {{type: webhook, url: '{receiver.url}/{{env}}'}}}}"
    shop.write("config/settings.yml", f"{hook}\nreport_url: https://example.com/{{env}}")
    shop.run("check", "--send", "--env", "prod")
    (request,) = receiver.requests
    assert request.path == "/prod"
    assert request.json["links"][0]["url"].startswith("https://example.com/prod#")


def test_summary_prints_at_any_time_and_sends_once_a_period(shop, slack):
    shop.run("check")
    (team,) = shop.run("summary", "--team", "sales", minutes=5).json["summary"]["teams"]
    assert (team["team"], team["opened"], team["tables_checked"]) == ("Sales", 1, 1)
    assert team["cost"]["statements"] > 0
    assert "Sales: 1 incident opened" in tablewatch("summary", "--now", NOW).stdout
    assert "did you mean `Sales`" in shop.run("summary", "--team", "Sale").stderr
    assert slack.messages == []
    sent = [shop.run("summary", "--send", minutes=m).json["summary"] for m in (5, 60, 7 * 24 * 60)]
    assert [summary and summary["runs"] for summary in sent] == [1, None, 0]
    assert len(slack.messages) == 2
