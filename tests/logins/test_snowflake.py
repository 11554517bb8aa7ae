"""Snowflake's logins, through its connector."""

import base64
import json
import re
import secrets
import webbrowser
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

import pytest
import requests
from snowflake.connector.config_manager import CONFIG_MANAGER

from tests.engines.standins.service import Service
from tests.engines.standins.snowflake import failure
from tests.logins.support import connect, diagnosis
from tests.rotation.standins.snowflake import table
from tests.standins.aws_signature import signature

TOKEN, PASSWORD, ASSERTION, PROOF = (secrets.token_hex() for _ in range(4))


class Logins(Service):
    routes = {
        "POST /session/v1/login-request": "login",
        "POST /session/authenticator-request": "begin_sign_in",
        "POST /queries/v1/query-request": "query",
        "POST /.*": "ignore",
    }
    refusal = None  # the code and message that every login gets
    sign_ins = 0

    def rotate(self):
        pass

    def login(self, request):
        login = request.json["data"]
        self.logins += 1
        self.asked = request.query | login
        if self.refusal or not self.accepts(login):
            return failure(*self.refusal or ("390100", "Incorrect username or password."))
        parameters = [{"name": "CLIENT_TELEMETRY_ENABLED", "value": False}]
        data = {"token": "t", "masterToken": "m", "sessionId": 1, "parameters": parameters}
        return 200, {"success": True, "data": data}

    def accepts(self, login):
        match login.get("AUTHENTICATOR"):
            case "PROGRAMMATIC_ACCESS_TOKEN":
                return (login["LOGIN_NAME"], login["TOKEN"]) == ("tablewatch", TOKEN)
            case "WORKLOAD_IDENTITY":
                return login["PROVIDER"] == "AWS" and is_signed(login["TOKEN"])
            case "EXTERNALBROWSER":
                return (login["TOKEN"], login["PROOF_KEY"]) == (ASSERTION, PROOF)
        return login.get("PASSWORD") == PASSWORD

    def begin_sign_in(self, request):
        if self.refusal:
            return failure(*self.refusal)
        self.sign_ins += 1
        url = f"https://127.0.0.1/sso?port={request.json['data']['BROWSER_MODE_REDIRECT_PORT']}"
        return 200, {"success": True, "data": {"ssoUrl": url, "proofKey": PROOF}}

    def query(self, request):
        return table(["1"], [["1"]])

    def ignore(self, request):
        return 200, {"success": True}


def is_signed(token):
    """The token is a GetCallerIdentity request, which Snowflake would pass on to AWS."""
    request = json.loads(base64.b64decode(token))
    headers = {name.lower(): value for name, value in request["headers"].items()}
    pattern = r"Credential=[^/]+/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    scope, names, given = re.search(pattern, headers["authorization"]).groups()
    signed = {name: headers[name] for name in names.split(";")}
    query = dict(parse_qsl(urlsplit(request["url"]).query))
    return signed["x-snowflake-audience"] == "snowflakecomputing.com" and given == signature(
        request["method"], query, signed, headers["x-amz-date"], scope
    )


@pytest.fixture
def service(monkeypatch):
    def browser(url):
        """Skips the identity provider's page, which ends by redirecting to the connector."""
        back = f"http://127.0.0.1:{url.rpartition('=')[2]}/?token={ASSERTION}"
        Thread(target=requests.get, args=[back], kwargs={"timeout": 5}).start()

    monkeypatch.setattr(webbrowser, "open", browser)
    with Logins().listening() as service:
        service.options = {"type": "snowflake", "account": "example-test", "host": service.url}
        yield service


@pytest.fixture
def token(service, monkeypatch):
    connect(**service.options)
    secret = {"user": "tablewatch", "token": f"{TOKEN}\n"}
    monkeypatch.setenv("TABLEWATCH_SECRET_LAKE", json.dumps(secret))


def test_an_access_token_logs_in(token):
    assert diagnosis()["status"] == "PASSED"


@pytest.mark.parametrize(
    ("refusal", "said"),
    [
        (("394400", f"Programmatic access token is invalid. {TOKEN}"), "refused the credentials"),
        (("390432", "Fail : Network policy is required."), "has no network policy"),
    ],
)
def test_a_refused_token_is_explained_and_not_shown(token, service, refusal, said):
    service.refusal = refusal
    found = diagnosis()
    assert said in found["summary"]
    assert TOKEN not in str(found)


def test_workload_identity_presents_the_functions_role(service, monkeypatch):
    for name, value in {
        "AWS_LAMBDA_FUNCTION_NAME": "stack-checks",
        "AWS_REGION": "us-east-1",
        "AWS_SESSION_TOKEN": "of-the-role",
        "SNOWFLAKE_WIF_ALLOWED_HOST_SUFFIXES": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    connect(**service.options, login="workload_identity")
    assert diagnosis()["status"] == "PASSED"
    service.refusal = ("394703", "The identity was not found.")
    found = diagnosis()
    assert "refused the AWS role" in found["summary"]
    assert "ADD WORKLOAD IDENTITY" in found["fix"]


def test_the_browser_signs_in_and_standard_output_stays_clean(service, capfd):
    connect(**service.options, login="browser", user="me@example.com")
    found = diagnosis()
    assert (found["status"], service.sign_ins) == ("PASSED", 1), found["detail"]
    assert capfd.readouterr().out == ""


def test_an_account_without_single_sign_on_is_explained(service):
    service.refusal = ("390190", "There was an error related to the SAML Identity Provider.")
    connect(**service.options, login="browser", user="me")
    found = diagnosis()
    assert "browser sign-in" in found["summary"], found["detail"]
    assert "single sign-on" in found["fix"]


def test_a_sign_in_that_nobody_finishes_opens_the_browser_once(service, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    monkeypatch.setattr("tablewatch.warehouses.snowflake.engine._SIGN_IN_SECONDS", 1)
    connect(**service.options, login="browser", user="me")
    found = diagnosis()
    assert (found["status"], len(opened)) == ("FAILED", 1), found["detail"]


@pytest.fixture
def profiles(service, home, monkeypatch):
    # The connector finds its files once, when it is imported.
    (old,) = CONFIG_MANAGER._slices
    monkeypatch.setattr(CONFIG_MANAGER, "_slices", [old._replace(path=home / "connections.toml")])
    monkeypatch.setattr(CONFIG_MANAGER, "file_path", home / "config.toml")
    monkeypatch.setattr(CONFIG_MANAGER, "conf_file_cache", None)

    def write(name="dev", password=f'password = "{PASSWORD}"'):
        (file := home / "connections.toml").write_text(
            f'[{name}]\naccount = "example-test"\nuser = "me"\n{password}\nrole = "own"\n'
            f'warehouse = "own"\nhost = "127.0.0.1"\nprotocol = "http"\n'
            f"port = {urlsplit(service.url).port}\n"
        )
        file.chmod(0o600)

    return write


@pytest.mark.parametrize("profile", ["dev", None])
def test_a_profile_gives_what_the_connection_does_not(service, profiles, profile):
    profiles(profile or "default")
    connect(type="snowflake", login="profile", profile=profile, role="monitor")
    found = diagnosis()
    assert found["status"] == "PASSED", found["detail"]
    assert (service.asked["roleName"], service.asked["warehouse"]) == ("monitor", "own")


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        (None, "has no entry `dev`"),
        ({"name": "devv"}, "did you mean `devv`"),
        ({"password": f"password = {PASSWORD}"}, "valid TOML"),
        ({"password": 'password = "wrong"'}, "refused the login in connections.toml"),
        ({"password": ""}, "cannot log in"),
    ],
)
def test_a_bad_profile_is_explained_without_its_password(profiles, entry, said):
    if entry:
        profiles(**entry)
    connect(type="snowflake", login="profile", profile="dev")
    found = diagnosis()
    assert said in found["summary"], found["detail"]
    assert PASSWORD not in str(found)
