"""At a tick, the notifier reads reactions and sends the summary."""

from datetime import timedelta
from types import SimpleNamespace

import pytest

from tablewatch import aws
from tablewatch.lambdas import notifier
from tests.standins.mail import Ses
from tests.standins.server import Reply
from tests.standins.slack import Slack, shown
from tests.support import NOW


@pytest.fixture
def tick(functions, monkeypatch):
    def invoke(**later):
        clock = SimpleNamespace(now=lambda zone: NOW + timedelta(**later))
        monkeypatch.setattr(notifier, "datetime", clock)
        return functions.invoke("notifier", {"tick": True})

    return invoke


@pytest.fixture
def told(functions, laptop):
    """A failure has reached Slack."""
    with Slack() as slack, Ses() as ses:
        laptop.write(
            "config/settings.yml",
            f"""
            connections: {{lake: {{type: duckdb, path: lake.duckdb}}}}
            destinations:
              chat: {{type: slack, channel: alerts, url: "{slack.url}"}}
              mail: {{type: email, from: a@example.com, to: b@example.com, url: "{ses.url}"}}
            default: chat
            summary: {{every: 1d, to: [chat, mail]}}
            """,
        )
        secrets = aws.client("secretsmanager")
        secrets.create_secret(Name="tablewatch/dev/chat", SecretString=slack.token)
        functions.tick()
        assert functions.notify(functions.queued()) == []
        yield slack, ses


def test_a_reaction_is_read_and_its_message_edited(functions, told, tick):
    slack, _ = told
    assert tick(minutes=1) == {"acknowledged": []}
    slack.react(slack.messages[0], "U1")
    assert tick(minutes=2) == {"acknowledged": ["checks/lake"]}
    assert functions.notify(functions.queued()) == []
    assert "Acknowledged by Slack user U1" in shown(*slack.edits)


def test_the_summary_has_the_stacks_report_and_outlasts_a_refusal(functions, told, tick, account):
    slack, ses = told
    functions.invoke("report", {})
    slack.messages.clear()
    slack.down = Reply(200, {"ok": False, "error": "not_in_channel"})
    tick(days=1)
    assert "did not take the summary" in str(account.alarms())
    slack.down = None
    for minutes in (1, 2):
        tick(days=1, minutes=minutes)
    (mail,), (message,) = ses.mails, slack.messages
    assert mail.attachments["report.html"] == account.store.read_blob("report/index.html")
    assert "1 incident opened" in shown(message)
