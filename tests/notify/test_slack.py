import gzip
import json

import pytest

from tablewatch.model.errors import Failure, TransientError
from tablewatch.store.base import Record
from tablewatch.store.journal import slug
from tests.notify.world import SUITE, change, erring, failing, passing
from tests.standins.server import Reply
from tests.standins.slack import pinged, shown

HOSTILE = "@here <!channel> <b> *bold* `x` :fire: a&b"


def by_webhook(world, slack, options=""):
    settings = f"""
        destinations: {{chat: {{type: slack, {options}}}}}
        mentions: {{business_users: S0123ABCD, "@Ann": U0456}}
        report_url: https://example.com/report
    """
    world.configure(settings, chat=slack.webhook + "\n")


def by_bot(world, slack, channel="#alerts", more=""):
    settings = f"destinations: {{chat: {{type: slack, channel: '{channel}', url: '{slack.url}'}}}}"
    world.configure(f"{settings}\n{more}", chat=json.dumps({"token": slack.token}))


def threading(slack):
    first = {message["ts"]: n for n, message in enumerate(slack.messages)}
    return [(first.get(m.get("thread_ts")), m.get("reply_broadcast")) for m in slack.messages]


def test_a_failure_says_what_where_and_what_to_do(world, slack):
    by_webhook(world, slack)
    assert world.run(failing("bronze.a_b", runbook="https://example.com/r?a=1&b=|")) == {}
    (message,) = slack.messages
    assert message["text"] == "[PROD] row_count: bronze.a_b failing (lake)"
    for part in (
        "`bronze.a_b` 0 rows",
        "<https://example.com/r?a=1&amp;b=%7C|Runbook>",
        "CRITICAL",
    ):
        assert part in shown(message)


def test_follow_ups_join_the_thread_and_only_news_shows_in_the_channel(world, slack):
    by_bot(world, slack)
    world.run(failing("a"))
    world.run(failing("a"), minutes=300)
    world.run(failing("a"), failing("b"))
    world.run(passing("a"), passing("b"))
    world.run(failing("a"))
    assert threading(slack) == [(None, None), (0, False), (0, True), (0, True), (None, None)]


def test_a_recovery_reaches_each_thread_once_and_the_channel_once(world, slack):
    by_bot(world, slack)
    world.run(failing("a"))
    world.run(erring("a"))
    slack.next(None, Reply(503))
    assert world.run(passing("a"))
    world.deliver()
    assert threading(slack)[2:] == [(0, True), (1, False)]


def test_a_thread_in_another_channel_is_left_behind(world, slack):
    by_bot(world, slack)
    world.run(failing("a"))
    by_bot(world, slack, "#moved")
    world.run(failing("a"), minutes=300)
    world.run(passing("a"))
    assert threading(slack) == [(None, None), (None, None), (1, True)]


def test_what_the_first_version_stored_is_carried_on_with(world, slack):
    """Its threads have no channel id or content, so they are followed up, but not edited."""
    by_bot(world, slack)
    world.commit(failing("a"))
    (incident,), time = world.latest().open, world.now.isoformat()
    key = ["a", "row_count", "", None]
    data = {
        "through": 1,
        "told": {incident.id: ["row_count", None, "CRITICAL", [], key, "table", None, time, 1]},
        "groups": {"row_count": {"time": time, "number": 1, "thread": "#alerts/1600000000.000100"}},
    }
    stored = gzip.compress(json.dumps({"format": 1, "data": data}).encode())
    world.store.put("ledger", f"{slug(SUITE)}/chat", Record(stored, "v1"), None)
    world.run(failing("a"), minutes=239)
    assert slack.requests == []
    world.run(failing("a"), minutes=1)
    slack.react(*slack.messages, "U1")
    world.poll()
    world.run(failing("a"), minutes=600)
    world.run(passing("a"))
    assert [(m["text"][7:-7], m["thread_ts"]) for m in slack.messages] == [
        ("row_count: a still failing, a reminder", "1600000000.000100"),
        ("a recovered", "1600000000.000100"),
    ]
    assert (slack.edits, world.behind()) == ([], False)


def test_known_handles_are_mentions_and_others_are_text(world, slack):
    by_webhook(world, slack)
    handles = ("@channel, Business_Users", "ann @nobody", "@everyone", "<!here>")
    world.run(failing("a", ping=handles))
    assert pinged(slack.messages[0]) == {"!channel", "!subteam^S0123ABCD", "@U0456"}
    assert "@nobody" in shown(slack.messages[0])


def test_users_text_stays_text(world, slack):
    by_webhook(world, slack, "rows: true")
    world.run(failing(HOSTILE, summary=HOSTILE, private=(HOSTILE,), team=HOSTILE, runbook=HOSTILE))
    world.watch([change(HOSTILE, {HOSTILE: "1"}, {HOSTILE: HOSTILE})], description=HOSTILE)
    assert len(slack.messages) == 2
    for message in slack.messages:
        assert pinged(message) == set()
        assert "<b>" not in json.dumps(message)
        assert "&lt;b&gt; `*bold*` \u02cbx\u02cb `:fire:` a&amp;b" in shown(message)


@pytest.mark.parametrize(("option", "visible"), [("", False), ("rows: true", True)])
def test_rows_are_shown_only_where_allowed(world, slack, option, visible):
    by_webhook(world, slack, option)
    world.run(failing("a", private=("value-1",), segment="value-2"))
    world.watch([change("value-3", {"role": "value-4"}, {"role": "value-5"})])
    sent = json.dumps(slack.messages)
    assert [f"value-{n}" in sent for n in range(1, 6)] == [visible] * 5


@pytest.mark.parametrize("filler", ["x", "&", "\u20ac", "* "])
def test_long_messages_are_cut_with_a_count_and_a_link(world, slack, filler):
    by_webhook(world, slack, "rows: true")
    wide = {f"column_{n}": filler * 500 for n in range(10)}
    world.run(*(failing(f"t{n}", notes=(filler * 5000,) * (n % 30)) for n in range(500)))
    world.watch([change(f"k{n}", wide, None) for n in range(25)], title=filler * 900)
    assert len(slack.requests) == 2
    for message, total in zip(slack.messages, (500, 25), strict=True):
        text = shown(message)
        assert 0 < text.count("•") < total
        assert f"... and {total - text.count('•')} more" in text
        assert "|Report>" in text


def test_retry_after_is_honoured(world, slack):
    by_webhook(world, slack)
    slack.next(Reply(429, "rate_limited", {"Retry-After": "90"}))
    assert isinstance(world.run(failing("a"))["chat"], TransientError)
    world.deliver(minutes=1)
    assert len(slack.requests) == 1
    world.deliver(minutes=1)
    assert len(slack.messages) == 1


@pytest.mark.parametrize(
    ("setup", "reply"),
    [
        (by_webhook, Reply(400, "invalid_payload")),
        (by_bot, Reply(200, {"ok": False, "error": "invalid_blocks"})),
    ],
)
def test_refused_content_arrives_as_a_title(world, slack, setup, reply):
    setup(world, slack)
    slack.next(reply)
    assert world.run(failing("a")) == {}
    assert "a failing" in slack.titles[0]


def test_a_refusal_names_its_cause_and_keeps_the_message(world, slack):
    by_bot(world, slack)
    slack.channels = ["#other"]
    refusal = world.run(failing("a"))["chat"]
    assert (type(refusal), "channel_not_found" in refusal.cause) == (Failure, True)
    slack.channels = None
    world.deliver()
    assert len(slack.messages) == 1


@pytest.mark.parametrize("setup", [by_webhook, by_bot])
def test_a_probe_posts_nothing_and_finds_a_bad_secret(world, slack, setup):
    setup(world, slack)
    assert world.probe("chat")
    world.secrets["chat"] = world.secrets["chat"].replace("hook-secret", "x").replace("xoxb", "x")
    with pytest.raises(Failure, match=r"no_service|invalid_auth"):
        world.probe("chat")
    assert slack.messages == []
