import csv
import io
import json
import os
import re
import socket
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from types import SimpleNamespace
from zipfile import ZipFile

import pytest

from tablewatch.model.errors import BadInput, Failure, NoAnswer, TransientError, Unauthorized
from tablewatch.notify.channel import PartlyRefused
from tablewatch.notify.destinations import channels
from tablewatch.notify.mail import smtp as client
from tests.notify.world import WATCH, change, failing, passing
from tests.standins.mail import Smtp, ses_error
from tests.standins.server import HANG_UP, Reply

PEOPLE = "from: 'Dätä, Team <alerts@example.com>', to: [a@example.com, b@example.com]"
MOVE = [change("ann", {"role": "cook", "site": "Rome"}, {"role": "chef", "site": "Rome"})]
MONITORS = {"monitors": ["m@example.com"]}


def configure(world, options, **secrets):
    settings = f"""
        destinations: {{mail: {{type: email, {PEOPLE}, {options}}}}}
        mail_watch_monitors: true
    """
    world.configure(settings, **secrets)


def by_smtp(world, server, options="security: none", **secrets):
    configure(world, f"smtp: {{host: 127.0.0.1, port: {server.port}, {options}}}", **secrets)


@pytest.fixture
def smtp(world):
    with Smtp() as server:
        by_smtp(world, server)
        yield server


@pytest.fixture
def by_ses(world, ses):
    configure(world, f"url: '{ses.url}'")
    return ses


@pytest.fixture(params=["smtp", "by_ses"])
def server(request):
    return request.getfixturevalue(request.param)


def table(data):
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def test_a_failure_and_its_recovery_arrive_as_html_with_text(world, server):
    assert world.run(failing("größe", runbook="https://example.com/r")) == {}
    world.run(passing("größe"))
    failure, recovery = server.mails
    assert failure.recipients == ["a@example.com", "b@example.com"]
    assert failure.message["From"].addresses[0].display_name == "Dätä, Team"
    assert failure.subject == "[PROD] row_count: größe failing (lake)"
    assert "größe: 0 rows" in failure.text
    assert 'href="https://example.com/r"' in failure.html
    assert "recovered after 15m" in recovery.html


@pytest.mark.parametrize("text", ["x\r\nBcc: c@example.com", "=?utf-8?q?x=0D=0ABcc:_c@e.com?="])
def test_users_text_adds_no_header_and_no_markup(world, server, text):
    text += "<script>"
    assert world.run(failing(text, summary=text, runbook="javascript:go()", team=text)) == {}
    world.watch([change(text, {text: text}, None)], title=text, description=text, **MONITORS)
    assert len(server.mails) == 2
    for mail in server.mails:
        assert "Bcc" not in mail.message
        assert "<script>" not in mail.html
        assert "href=" not in mail.html


def test_only_changed_cells_are_marked(world, server):
    gained = change("bo", {"role": ""}, {"role": None, "site": "Oslo"})
    world.watch([*MOVE, gained], description="Who moved", **MONITORS)
    (mail,) = server.mails
    assert (mail.recipients, "Who moved" in mail.html) == (["m@example.com"], True)
    marked = re.findall(r'background:#(?:ffebe9|dafbe1)">(?:<i[^>]*>)?(\w+)', mail.html)
    assert marked == ["cook", "chef", "empty", "null"]
    assert table(mail.attachments["changes.csv"])[1:] == [
        ["modified_keys", "ann", "cook", "chef", "Rome", "Rome", "1", "1"],
        ["modified_keys", "bo", "", "(null)", "", "Oslo", "1", "1"],
    ]


def test_long_values_are_shown_where_they_differ(world, by_ses):
    before, after = ({"json": "x" * 900 + word + "y" * 900} for word in ("cook", "chef"))
    world.watch([change("ann", before, after)], **MONITORS)
    for body in (by_ses.mails[0].html, by_ses.mails[0].text):
        assert re.search(r"(?s)xcooky.*xchefy", body)


def test_the_attachment_holds_no_formula(world, by_ses):
    values = ["=1+1", " @SUM(A1)", "+cmd", "-2+3", "\tx", "-12.5", 'a,"b"\nc']
    world.watch([change(value, {"=c": value}, None) for value in values], **MONITORS)
    header, *rows = table(by_ses.mails[0].attachments["changes.csv"])
    assert header[2] == "'=c (before)"
    expected = [f"'{value}" for value in values[:5]] + values[5:]
    assert [row[1] for row in rows] == [row[2] for row in rows] == expected


def test_a_long_list_is_cut_in_the_body_and_whole_in_the_attachment(world, by_ses):
    wide = {f"column_{n}": "x" * 400 for n in range(20)}
    world.watch([change(f"k{n}", wide, None) for n in range(300)], **MONITORS)
    (mail,) = by_ses.mails
    assert len(mail.html.encode()) < 100_000
    assert f"{300 - mail.html.count('<b>k')} more not shown" in mail.html
    assert len(table(mail.attachments["changes.csv"])) == 301


@pytest.mark.parametrize("compressible", [True, False])
def test_an_attachment_keeps_within_what_the_server_takes(world, compressible):
    values = ("x" * 400 if compressible else os.urandom(200).hex() for _ in range(5000))
    with Smtp(max_bytes=1_500_000) as server:
        by_smtp(world, server)
        world.watch([change(f"k{n}", {"c": v}, None) for n, v in enumerate(values)], **MONITORS)
    (mail,) = server.mails
    held = len(table(ZipFile(io.BytesIO(mail.attachments["changes.zip"])).read("changes.csv"))) - 1
    assert (held == 5000) == compressible
    assert ("The whole list" if compressible else f"{5000 - held:,} did not fit") in mail.text


def test_many_recipients_each_get_one_mail_across_an_interruption(world, by_ses):
    everyone = [f"m{n}@example.com" for n in range(120)]
    by_ses.next(None, ses_error("TooManyRequestsException", 429))
    assert isinstance(world.watch(MOVE, monitors=everyone)["(monitors)"], TransientError)
    assert world.deliver(WATCH) == {}
    assert [address for mail in by_ses.mails for address in mail.recipients] == everyone


def test_one_refused_recipient_is_reported_and_holds_up_no_other(world, server):
    server.refuses, server.verified = {"a@example.com": "550 unknown"}, ["b@example.com"]
    refusal = world.run(failing("a"))["mail"]
    assert isinstance(refusal, PartlyRefused)
    assert "a@example.com" in refusal.cause
    assert world.deliver() == {}
    assert [mail.recipients for mail in server.mails] == [["b@example.com"]]


def test_a_mail_that_nobody_got_is_kept(world, server):
    server.refuses, server.verified = {"m@example.com": "550 unknown"}, []
    assert type(world.watch(MOVE, **MONITORS)["(monitors)"]) is Failure
    server.refuses, server.verified = {}, None
    world.deliver(WATCH)
    assert len(server.mails) == 1


def test_a_recipient_who_is_put_off_delays_the_mail_and_repeats_none(world, smtp):
    smtp.refuses = {"b@example.com": "450 try later"}
    assert isinstance(world.run(failing("a"))["mail"], TransientError)
    smtp.refuses = {}
    world.deliver()
    assert [mail.recipients for mail in smtp.mails] == [["a@example.com", "b@example.com"]]


@pytest.mark.parametrize("reply", [HANG_UP, Reply(502), ses_error("InternalFailure", 500)])
def test_an_ses_outage_passes(world, by_ses, reply):
    by_ses.next(reply)
    assert isinstance(world.run(failing("a"))["mail"], TransientError)
    assert (world.deliver(), len(by_ses.mails)) == ({}, 1)


def test_a_paused_ses_account_needs_a_person(world, by_ses):
    by_ses.down = ses_error("SendingPausedException")
    refusal = world.run(failing("a"))["mail"]
    assert not isinstance(refusal, TransientError)
    assert "SendingPausedException" in refusal.cause
    assert len(by_ses.requests) == 1


def test_a_probe_reaches_no_person(world, server):
    assert world.probe("mail")
    assert all("simulator" in address for mail in server.mails for address in mail.recipients)


@pytest.mark.filterwarnings("ignore:Session.login_data", "ignore:Requiring AUTH")
@pytest.mark.parametrize("implicit", [False, True], ids=["starttls", "tls"])
def test_a_login_takes_a_trusted_certificate(world, tmp_path, monkeypatch, implicit):
    def password(text):
        return json.dumps({"username": "user", "password": text})

    pem = tmp_path / "server.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    arguments = [*make.split(), "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    subprocess.run(arguments, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with Smtp(tls, login=("user", "right"), implicit=implicit) as server:
        if implicit:  # so that the port alone chooses it, as 465 does
            monkeypatch.setitem(client._PORTS, "tls", server.port)
        by_smtp(world, server, "", mail=password("wrong"))
        assert "no secure session" in world.run(failing("a"))["mail"].cause
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        assert isinstance(world.deliver()["mail"], Unauthorized)
        world.secrets["mail"] = password("größe")
        assert "must be ASCII" in world.deliver()["mail"].cause
        world.secrets["mail"] = password("right")
        assert world.deliver() == {}
    assert len(server.mails) == 1


def test_tls_on_a_port_that_begins_without_it_is_a_mistake_and_no_outage(world, smtp):
    by_smtp(world, smtp, "security: tls, login: false")
    refusal = world.run(failing("a"))["mail"]
    assert (type(refusal), "check `port` and `security`" in refusal.cause) == (Failure, True)


def test_a_server_that_is_slow_to_accept_a_mail_is_waited_for(world, smtp, monkeypatch):
    monkeypatch.setattr(client, "_TIMEOUT_SECONDS", 2)
    smtp.scanning_seconds = 2.2
    assert (world.run(failing("a")), len(smtp.mails)) == ({}, 1)


@pytest.mark.parametrize("greeting", [b"", b"220-" + b"slow " * 100], ids=["silent", "trickling"])
def test_a_server_that_never_finishes_its_greeting_is_given_up_on(world, greeting, monkeypatch):
    def trickle():
        with suppress(OSError), listener.accept()[0] as connection:
            for byte in greeting:
                connection.send(bytes([byte]))
                time.sleep(0.1)
            connection.recv(1)

    monkeypatch.setattr(client, "_SESSION_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, daemon=True).start()
        by_smtp(world, SimpleNamespace(port=listener.getsockname()[1]))
        started = time.monotonic()
        assert isinstance(world.run(failing("a"))["mail"], NoAnswer)
    assert time.monotonic() - started < 8  # the socket's own timeout is 10 seconds
    assert world.behind()


def test_a_server_that_never_accepts_a_mail_gets_it_again_later(world, smtp, monkeypatch):
    monkeypatch.setattr(client, "_ACCEPTANCE_SECONDS", 0.3)
    smtp.scanning_seconds = 5
    assert isinstance(world.run(failing("a"))["mail"], NoAnswer)
    monkeypatch.undo()
    smtp.scanning_seconds = 0
    assert (world.deliver(), world.behind()) == ({}, False)
    first, second = (mail.message["Message-ID"] for mail in smtp.mails)
    assert first == second


def test_a_server_without_encryption_is_not_sent_the_password(world, smtp):
    by_smtp(world, smtp, "", mail=json.dumps({"username": "user", "password": "right"}))
    assert "no secure session" in world.run(failing("a"))["mail"].cause


def test_a_destination_that_alerts_can_reach_needs_recipients(world):
    world.configure("destinations: {mail: {type: email, from: x@example.com}}")
    with pytest.raises(BadInput, match="needs `to`"):
        channels(world.settings)


@pytest.mark.parametrize("to", ["'a@example.com, b@example.com'", "[nobody]"])
def test_a_bad_address_is_a_config_error_with_its_line(world, to):
    world.configure(f"destinations:\n  mail: {{type: email, from: x@example.com, to: {to}}}")
    with pytest.raises(BadInput, match=r"settings.yml.*2.*not one email address"):
        channels(world.settings)
