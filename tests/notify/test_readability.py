"""What a message says can be read, and used as it stands."""

import json
import resource
import subprocess
import sys

import pytest

from tablewatch.model.words import minutes_in_words
from tests.notify.test_slack import by_webhook
from tests.notify.world import failing
from tests.standins.slack import code_blocks, pinged, shown
from tests.support import NOW

ORDERS = f"""
    CREATE TABLE silver.orders AS SELECT range AS id, if(range < 3, 'north', 'south') AS region,
      if(range < 3, -1, 1) AS amount, TIMESTAMP '{NOW:%F %T}' - INTERVAL 37 HOUR AS sent,
      TIMESTAMP '{NOW:%F %T}' AS silver_processed_timestamp FROM range(1000)
"""


def suite(check, **table):
    return json.dumps({"tables": {"silver.orders": {"checks": [check], **table}}})


@pytest.mark.parametrize(
    "condition",
    [
        "amount * 2 > 0 AND region <> '<a> & ~b~ :x: _c_'",
        "amount > 0 -- must be positive\nAND id >= 0",
        " AND ".join(f"amount > {-n}" for n in range(60)),
    ],
    ids=["markup", "comment", "long"],
)
def test_the_query_in_slack_runs_as_copied(laptop, slack, monkeypatch, condition):
    monkeypatch.setenv("TABLEWATCH_SECRET_CHAT", slack.webhook)
    laptop.write("config/settings.yml", "destinations: {chat: {type: slack}}")
    laptop.sql(ORDERS)
    ran = laptop.check(suite({"expression": condition}), "--send")
    (query,) = code_blocks(*slack.messages)
    printed = ran.messages[0]["text"].partition("\n")[2].rpartition("\n")[0]
    assert len(laptop.sql(query)) == len(laptop.sql(printed)) == 3


def test_quoted_names_keep_their_backticks(world, slack):
    by_webhook(world, slack)
    query = "SELECT * FROM `p`.`d`.`t` WHERE '<!channel>' > `a`"
    world.run(failing("a", notes=(query,)))
    assert (code_blocks(*slack.messages), pinged(*slack.messages)) == ([query], set())


@pytest.mark.parametrize("rest", ["'```'", "1 + " * 700, "'<' || " * 350], ids=len)
def test_a_query_that_cannot_be_shown_whole_is_not_shown_in_part(world, slack, rest):
    by_webhook(world, slack)
    world.run(failing("a", notes=(f"SELECT {rest}",)))
    assert "SELECT" not in shown(*slack.messages)
    assert "status --json has it" in shown(*slack.messages)


def test_a_failing_segment_is_said_to_be_one_even_without_its_value(laptop, slack, monkeypatch):
    monkeypatch.setenv("TABLEWATCH_SECRET_CHAT", slack.webhook)
    laptop.write("config/settings.yml", "destinations: {chat: {type: slack}}")
    laptop.sql(ORDERS)
    laptop.check(suite({"range": {"column": "amount", "min": 0, "by": "region"}}), "--send")
    assert "in one `region`, " in shown(*slack.messages).replace("\u02cb", "`")
    assert "north" not in shown(*slack.messages)


@pytest.mark.parametrize(
    ("check", "table", "words"),
    [
        ({"freshness": 60}, {"time_column": "sent"}, "is 1d 13h old (limit 1h)"),
        ({"latency": {"from": "sent", "max_minutes": 90}}, {}, "is 1d 13h in"),
    ],
    ids=["freshness", "latency"],
)
def test_a_long_time_is_in_days_and_hours(laptop, check, table, words):
    laptop.sql(ORDERS)
    (message,) = laptop.check(suite(check, **table)).messages
    assert words in message["text"]


def test_a_time_just_over_its_limit_gets_more_units():
    assert minutes_in_words(2260.27, 37 * 60) == "1d 13h 40m"
    assert minutes_in_words(60.001, 60) == "60.001 minutes"


def test_huge_segment_values_are_cut_and_stay_distinct(laptop):
    laptop.sql("""
        CREATE TABLE silver.orders AS
        SELECT repeat('x', 2000000) || range AS region, -1 AS amount FROM range(3)
    """)
    check = {"range": {"column": "amount", "min": 0, "by": "region"}}
    ran = laptop.check(suite(check, time_column=None))
    segments = {incident["segment"] for incident in laptop.run("status").json["incidents"]}
    stored = sum(
        f.stat().st_size for f in (laptop.folder / ".tablewatch").rglob("*") if f.is_file()
    )
    assert (len(segments), len(ran.stdout) < 20_000, stored < 100_000) == (3, True, True)


@pytest.mark.parametrize("room", [0, 2000])
def test_a_full_disk_is_named_as_the_cause(laptop, room):
    """A limit on the size of files makes writes fail as they do on a full disk."""
    laptop.sql(ORDERS)
    laptop.write("suite.yml", suite("row_count"))
    command = [
        sys.executable,
        "-B",
        "-m",
        "tablewatch",
        "check",
        "suite.yml",
        "--duckdb",
        laptop.lake,
    ]
    ran = subprocess.run(
        command,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 3
    assert "cannot use the state in" in ran.stderr
    assert "another run" not in ran.stderr
    assert laptop.check().status == 0


@pytest.mark.parametrize(
    "command",
    [
        "plan",
        "status",
        "summary",
        "report",
        "history",
        "ack abc",
        "silence add --unit a --for 1h --reason b",
    ],
)
def test_a_misspelt_environment_is_refused(laptop, command):
    laptop.sql(ORDERS)
    laptop.write(
        "config/suites/a.yml",
        json.dumps(json.loads(suite("row_count")) | {"environments": ["prod"]}),
    )
    ran = laptop.run(*command.split(), "--env", "prdo")
    assert (ran.status, "did you mean `prod`" in ran.stderr) == (2, True)
