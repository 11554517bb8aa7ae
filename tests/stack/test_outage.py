"""A warehouse goes down under 50 units, in a second stack with the same settings as the first."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from tablewatch.stack import Stack
from tablewatch.store.journal import Journal
from tests.stack.tools import ROOT, allow_plain_http, delete_stack, eventually, sam
from tests.stack.world import Operated
from tests.standins.slack import shown
from tests.support import tablewatch

NAME = "fifty"
SUITE = "connection: lake\ntables: {gold.rates: {time_column: null, checks: [row_count]}}\nevery: "


@pytest.fixture
def fifty(world, tmp_path):
    (config := tmp_path / "config").mkdir()
    shutil.copy(world.config / "settings.yml", config)
    files = {f"suites/s{n}.yml": SUITE + ("1d" if n % 2 else "15m") for n in range(45)}
    files |= {
        f"watches/w{n}.yml": "{connection: lake, table: gold.rates, key: currency}"
        for n in range(5)
    }
    for name, text in files.items():
        (config / name).parent.mkdir(exist_ok=True)
        (config / name).write_text(text)
    sam(
        *("deploy", "--config-env", "nonprod", "--config-file", ROOT / "samconfig.toml"),
        *("--template-file", world.config.parent / "build/template.yaml", "--stack-name", NAME),
        *("--parameter-overrides", "Environment=nonprod", "Schedules=DISABLED", "AthenaDatabase=b"),
    )
    allow_plain_http(stack := Stack(NAME))
    pushed = tablewatch("push", "--config", config, "--stack", NAME, "--yes")
    assert pushed.status == 0, pushed.stdout + pushed.stderr
    yield Operated(stack, config, world.lake)
    delete_stack(NAME)


def test_one_outage_is_two_slack_messages(world, fifty):
    def tick(time, number):
        for monitor in ("checks", "watches"):
            fifty.stack.invoke(monitor, {"time": time.isoformat()})
        journal, store = Journal(fifty.stack.store), fifty.stack.store

        def all_have_run():
            return [head.number for head in journal.heads()] == [number] * 50 and not store.scan(
                "lease"
            )

        eventually(all_have_run, seconds=240)
        fifty.settle()

    start = datetime.now(UTC) - timedelta(minutes=20)
    away = world.lake.rename(world.lake.with_name("away"))
    try:
        tick(start, 1)
    finally:
        away.rename(world.lake)
    (message,) = world.slack.messages
    (outage,) = fifty.command(["Viewer"], "status").json["incidents"]
    assert len(outage["units"]) == 50
    assert outage["id"] in shown(message)

    assert fifty.command(["Viewer"], "ack", outage["id"]).status == 3
    fifty.operate("ack", outage["id"], "--by", "ana")
    fifty.settle()
    assert "Acknowledged by ana" in shown(world.slack.now_showing(message))

    tick(start + timedelta(minutes=10), 2)
    assert [message["text"] for message in world.slack.messages] == [
        "[NONPROD] connection lake is down",
        "[NONPROD] connection lake is back",
    ]
    assert "Recovered at" in shown(world.slack.now_showing(message))
