from datetime import timedelta
from time import monotonic

import pytest

from tablewatch.model.errors import BadInput, TransientError
from tablewatch.model.findings import Ending
from tablewatch.model.log import UnitId, Usage
from tablewatch.model.units import Observation
from tablewatch.notify.destinations import channels
from tablewatch.notify.summary import figures
from tablewatch.notify.summary.figures import Tally
from tablewatch.notify.summary.sending import SummarySender, summarize
from tablewatch.notify.summary.wording import messages
from tablewatch.notify.writing.text import plain_text
from tests.notify.test_outages import tick, unavailable
from tests.notify.test_slack import by_bot
from tests.notify.world import Scripted, failing, passing, raising
from tests.standins.slack import shown
from tests.support import NOW

DAY = 24 * 60
DAILY = """
    destinations: {team: {type: console}, boss: {type: console}}
    default: team
    summary: {every: 1d, at: "09:00", to: [team, boss]}
"""


def so_far(world):
    return summarize(world.journal, "prod", Tally(start=NOW, end=world.now))


def send_due(world, minutes=0, deadline=None, report=b"<html>the report</html>"):
    world.now += timedelta(minutes=minutes)
    settings, served = world.settings.summary, world.notifier.destinations
    sender = SummarySender(world.journal, "prod", settings, served, lambda: report, None, deadline)
    return sender.send_due(world.now)


def test_it_sums_up_each_team(world, monkeypatch):
    def run(a, b, minutes):
        sales = [a("a", team="Sales"), passing("a2", team="Sales"), passing("a3", team="Sales")]
        usage = Usage(4, 40, 2**32, tables_read=3, tables_skipped=1)
        world.commit(*sales, b, minutes=minutes, usage=usage)

    monkeypatch.setattr(Scripted, "uses", "db")
    lingering = failing("b", "not_null", segment="private", lingering=True)
    run(failing, passing("b", "not_null"), 10)
    run(failing, lingering, 20)
    world.acknowledge("a")
    run(passing, lingering, 10)
    run(failing, lingering, 10)
    run(passing, lingering, 90)
    run(failing, lingering, 10)
    run(lambda *about, **more: passing(*about, ending=Ending.ACCEPTED, **more), lingering, 10)
    run(failing, lingering, 10)
    world.acknowledge("a", by="bo")
    (message,) = messages(so_far(world), None)
    assert plain_text(message).splitlines()[:-1] == [
        "8 runs.",
        "- Sales: 4 incidents opened, 3 ended (2 recovered, 1 accepted), 1 still open",
        "    Open: a row_count for 0s, with bo",
        "    Time to acknowledge: median 10m, longest 20m; 2 of 4 acknowledged",
        "    Time to recover: median 1h, longest 1h 30m",
        "    Noisiest: a row_count (4 times)",
        "    Coverage: 3 tables checked, 18 reads, 6 skipped as unchanged",
        "    Cost: 24 statements, 4m of warehouse time, 24.0 GiB scanned",
        "- No team: 1 incident opened, 0 ended, 1 still open",
        "    Lingering: b not_null for 2h 20m",
        "    Time to acknowledge: none was acknowledged",
        "    Coverage: 1 table checked, 6 reads, 2 skipped as unchanged",
        "    Cost: 8 statements, 1m 20s of warehouse time, 8.0 GiB scanned",
    ]


def test_an_outage_counts_once_for_a_team(world, monkeypatch):
    monkeypatch.setattr("tests.notify.test_outages.Owner", lambda *_, **__: failing("a").owner)
    tick(world, "s1", unavailable())
    began = world.now
    tick(world, "s1 s2 s3", unavailable())
    assert [(t.opened, [i.since for i in t.open]) for t in so_far(world).teams] == [(1, [began])]
    tick(world, "s1 s2 s3")
    assert [t.ended for t in so_far(world).teams] == [{Ending.RECOVERED: 1}]


def test_a_damaged_run_is_counted_and_stops_nothing(world):
    world.commit(failing("a"))
    world.commit(passing("a"))
    world.store.write_blob(world.store.list_blobs("runs/")[1], b"cut")
    assert "1 run. 1 more could not be read" in messages(so_far(world), None)[0].intro


def test_it_is_sent_once_at_its_time_and_a_new_stack_sends_none(world):
    world.configure(DAILY)
    send_due(world)
    world.commit(failing("a"))
    send_due(world, minutes=20 * 60 + 44)
    assert not world.inbox
    for minutes in (1, 0, 1, 600):
        assert send_due(world, minutes) == {}
    assert world.titles() == world.titles("boss") == ["Summary of 2026-03-10 to 2026-03-11"]


def test_a_destination_that_is_down_gets_every_one_later_and_holds_up_no_other(world):
    world.configure(DAILY)
    world.commit(failing("a"))
    world.down["team"] = raising(TransientError("down"))
    for _ in range(2):
        assert [*send_due(world, DAY)] == ["team"]
    assert len(world.take("boss")) == 2
    world.down.clear()
    send_due(world)
    send_due(world)
    assert [message.intro for message in world.take()] == ["1 run.", "Nothing ran in this period."]
    assert not world.inbox["boss"]


def test_no_run_is_left_out_or_counted_twice(world):
    """Neither one that is stored just after its period was summed up, nor those in a gap."""
    world.configure(DAILY)
    world.commit(passing("a"))
    send_due(world, minutes=20 * 60 + 46)
    world.commit(passing("a"), minutes=-2)
    for _ in range(3):
        world.commit(passing("a"), minutes=DAY)
    send_due(world, minutes=5)
    assert [message.intro for message in world.take()] == ["1 run.", "4 runs."]


def test_a_long_history_is_read_over_several_ticks(world, monkeypatch):
    monkeypatch.setattr(figures, "_FILES_IN_A_STEP", 2)
    world.configure(DAILY)
    for n in range(7):
        world.commit(
            unit=UnitId("checks", str(n % 2)), observe=lambda _: Observation([failing("a")])
        )
    world.now += timedelta(days=1)
    for _ in range(4):
        send_due(world, deadline=monotonic() - 1)
    assert not world.inbox
    send_due(world)
    (message,) = world.take()
    assert (message.intro, message.lines[0].text[:18]) == ("7 runs.", "2 incidents opened")


def test_many_teams_all_reach_slack(world, slack):
    by_bot(world, slack, more="summary: {every: 1d, to: chat}")
    world.commit(*(failing(f"table_{n}", team=f"Team {n:03}") for n in range(80)))
    assert send_due(world, DAY) == {}
    text = "".join(map(shown, slack.messages))
    assert (text.count("`Team 0"), "more" in text) == (80, False)
    assert 1 < len(slack.messages) < 5


@pytest.mark.parametrize(
    ("size", "name"), [(100, "report.html"), (9_000_000, "report.zip")], ids=["small", "large"]
)
def test_mail_attaches_the_report(world, ses, size, name):
    mail = f"{{type: email, from: a@example.com, to: b@example.com, url: '{ses.url}'}}"
    world.configure(f"{{destinations: {{mail: {mail}}}, summary: {{every: 1d, to: mail}}}}")
    world.commit(failing("a"))
    assert send_due(world, DAY, report=b"x" * size) == {}
    (sent,) = ses.mails
    (file,) = sent.message.iter_attachments()
    assert file.get_filename() == name
    assert f"attached as {name}" in sent.message.get_body(["plain"]).get_content()


@pytest.mark.parametrize(
    ("summary", "cause"),
    [
        ("{to: slak}", "did you mean `slack`"),
        ("{to: pd}", "takes only incidents"),
        ("{every: 5m, to: slack}", "from 1h to 92d"),
        ("{every: 7d}", "`to`"),
    ],
)
def test_a_mistake_in_its_settings_is_named(world, summary, cause):
    def load():
        destinations = "{slack: {type: slack}, pd: {type: pagerduty}}"
        world.configure(f"{{destinations: {destinations}, default: slack, summary: {summary}}}")
        channels(world.settings)

    with pytest.raises(BadInput, match=cause):
        load()
