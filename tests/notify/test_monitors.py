import pytest

from tablewatch.notify.recipients import MonitorEdits, stored_edits
from tablewatch.notify.writing.text import plain_text
from tablewatch.store.journal import slug
from tests.notify.world import WATCH, change, failing
from tests.standins.mail import ses_error

MOVE = [change("ann", {"role": "cook"}, {"role": "chef"})]
MONITORS = ["m@example.com"]


def configure(world, ses, enabled=True, mail=True, routes="[]"):
    mailer = f"mail: {{type: email, from: x@example.com, url: '{ses.url}'}}" if mail else ""
    world.configure(f"""
        destinations: {{team: {{type: console}}, chat: {{type: console, rows: true}}, {mailer}}}
        default: team
        routes: {routes}
        mail_watch_monitors: {enabled}
    """)


def test_monitors_get_the_rows_and_stand_in_for_the_default(world, ses):
    configure(world, ses)
    world.watch(MOVE, monitors=MONITORS)
    (mail,) = ses.mails
    assert (mail.recipients, "chef" in mail.text) == (MONITORS, True)
    assert (world.inbox, world.behind(WATCH)) == ({}, False)


def test_a_route_gets_the_change_too(world, ses):
    configure(world, ses, routes="[{match: {monitor: watches}, to: chat}]")
    world.watch(MOVE, monitors=MONITORS)
    assert len(ses.mails) == 1
    assert 'role: "cook" -> "chef"' in plain_text(world.take("chat")[0])


@pytest.mark.parametrize(
    ("options", "why"), [({"enabled": False}, "is off"), ({"mail": False}, "no email destination")]
)
def test_mail_that_cannot_go_out_goes_to_the_default_without_rows(world, ses, options, why):
    configure(world, ses, routes="[{match: {monitor: watches}, to: chat}]", **options)
    world.watch(MOVE, monitors=MONITORS)
    (text,) = map(plain_text, world.take())
    assert (why in text, "chef" in text, ses.mails) == (True, False, [])
    assert len(world.take("chat")) == 1


def test_errors_and_a_watch_without_monitors_follow_the_routes(world, ses):
    configure(world, ses)
    world.watch(MOVE)
    world.run(failing("hr.staff"), unit=WATCH)
    assert ([message.kind for message in world.take()], ses.mails) == (["change", "failure"], [])


def test_a_change_is_not_lost_when_its_last_monitor_is_removed_meanwhile(world, ses):
    configure(world, ses)
    ses.down = ses_error("SendingPausedException")
    assert world.watch(MOVE, monitors=MONITORS)
    stored_edits(world.store).update(slug(WATCH), lambda _: MonitorEdits().removing(MONITORS))
    assert world.deliver(WATCH) == {}
    assert len(world.take()) == 1


def test_edits_apply_in_order_whatever_the_letter_case():
    edits = MonitorEdits().removing(["A@x.org", "b@x.org"]).adding(["B@x.org", "c@x.org"])
    assert edits.removing(["C@x.org"]).applied_to(["a@x.org", "b@x.org"]) == ["B@x.org"]
