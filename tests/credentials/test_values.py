"""Secrets as people store them."""

import pytest
from pydantic import ValidationError

from tablewatch.credentials import Credential
from tablewatch.credentials.values import SecretValue, Token
from tablewatch.model.errors import Failure


class Login(SecretValue):
    plain_field = "token"

    token: Token
    password: str | None = None


@pytest.mark.parametrize(
    "text",
    [
        "1.10",
        "\ufeff1.10\r\n",
        '\ufeff{\r\n\t"token": "1.10"\r\n}\r\n',
        ' {"token": "1.10\\n", "note": null}',
        '{"token": 1.10}',
    ],
)
def test_a_secret_reads_the_same_however_it_was_saved(text):
    assert Credential("s", text).read(Login).token == "1.10"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{}", "needs a JSON field `token`"),
        ('{"token": "", "password": "hunter2"}', "needs a JSON field `token`"),
        (r'{"token": "hunter2\ud800"}', "`token` in secret `s` cannot be used"),
        ('{"Token": "hunter2"}', "`token`, not `Token`"),
        ("{'token': 'hunter2'}", "line 1: use double quotes"),
        ("{token: hunter2}", "double quotes"),
        ('{\n"token": \u201chunter2\u201d}', "line 2: a curly quote"),
        ('{"token": "hunter2\nhunter2"}', "write a line break within a value as"),
    ],
)
def test_a_mistake_is_named_without_quoting_the_secret(text, cause):
    with pytest.raises(Failure, match=cause) as raised:
        Credential("s", text).read(Login)
    assert "hunter2" not in raised.value.cause + raised.value.detail


def test_a_password_keeps_its_spaces():
    assert Credential("s", '{"token": "t", "password": " p "}').read(Login).password == " p "


def test_no_value_is_shown_in_a_repr_or_a_validation_error():
    credential = Credential("s", '{"token": "hunter2", "password": "hunter2"}')
    with pytest.raises(ValidationError) as raised:
        Login(password="hunter2")
    shown = [credential, credential.read(Login), raised.value]
    assert "hunter2" not in "".join(f"{value} {value!r}" for value in shown)


@pytest.mark.parametrize(
    "echo",
    [
        'p/w"&ü 1',
        r"p/w\"&\u00fc 1",
        "p%2Fw%22%26%C3%BC+1",
        "p/w&quot;&amp;ü 1",
        "AGFuYWx5c3QAcC93IibDvCAx",
    ],
    ids=["as it is", "JSON", "a form", "HTML", "AUTH PLAIN"],
)
def test_an_echo_is_redacted_in_any_spelling_and_the_user_is_not(echo):
    credential = Credential("s", r'{"username": "analyst", "password": "p/w\"&ü 1"}')
    assert credential.redact(f"analyst sent {echo}.") == "analyst sent [secret]."
