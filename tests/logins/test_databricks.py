"""CLI profiles and Microsoft Entra service principals, through Databricks' SDK."""

import json
import secrets

import pytest

from tests.engines.standins.databricks import DatabricksService
from tests.logins.support import connect, diagnosis

AZURE_DATABRICKS = "2ff814a6-3304-4ab8-85cb-cd0e6f879c1d"
PRINCIPAL = {"tenant_id": "tenant", "client_id": "app", "client_secret": secrets.token_hex()}
TOKEN = DatabricksService.personal_token


class Logins(DatabricksService):
    routes = DatabricksService.routes | {
        "POST /tenant/oauth2/token": "entra",
        "GET /.well-known/databricks-config": "discovery",
        "GET /oidc/.well-known/oauth-authorization-server": "endpoints",
    }
    entra_is_down = False
    is_in_workspace = True

    def entra(self, request):
        form = request.form
        if self.entra_is_down:
            return 503, {"error": "temporarily_unavailable"}
        if (form["client_id"], form["client_secret"]) != ("app", PRINCIPAL["client_secret"]):
            said = f"AADSTS7000215: Invalid client secret provided: {form['client_secret']}"
            return 401, {"error": "invalid_client", "error_description": said}
        token = secrets.token_hex()
        if form["resource"] == AZURE_DATABRICKS and self.is_in_workspace:
            self.tokens.add(token)
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": "3599"}

    def discovery(self, request):
        return 200, {"oidc_endpoint": f"{self.url}/oidc", "workspace_id": "1"}

    def endpoints(self, request):
        oidc = f"{self.url}/oidc/v1"
        return 200, {
            "authorization_endpoint": f"{oidc}/authorize",
            "token_endpoint": f"{oidc}/token",
        }

    def run(self, sql):
        return {"columns": [{"name": "1", "type_name": "INT"}], "rows": [["1"]]}


@pytest.fixture
def service(hosts):
    with Logins(None).listening() as service:
        service.options = {"type": "databricks", "host": service.url, "warehouse_id": "abc123"}
        yield service


@pytest.fixture
def entra(service, hosts, monkeypatch):
    """The SDK tells an Azure workspace by its host name."""
    host = "adb-1.2.azuredatabricks.net"
    hosts[host] = hosts["login.microsoftonline.com"] = service.url
    connect(**service.options | {"host": host}, login="entra")
    monkeypatch.setenv("TABLEWATCH_SECRET_LAKE", json.dumps(PRINCIPAL))


def test_an_entra_principal_logs_in_from_a_function(entra, monkeypatch):
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "stack-checks")
    found = diagnosis()
    assert found["status"] == "PASSED", found


def test_a_wrong_entra_secret_is_explained_and_not_shown(entra, monkeypatch, caplog):
    caplog.set_level("DEBUG")
    wrong = secrets.token_hex()
    monkeypatch.setenv("TABLEWATCH_SECRET_LAKE", json.dumps(PRINCIPAL | {"client_secret": wrong}))
    found = diagnosis()
    assert "Microsoft Entra refused" in found["summary"]
    assert "AADSTS7000215" in found["detail"]
    assert wrong not in str(found) + caplog.text


def test_a_principal_outside_the_workspace_is_told_from_an_outage(entra, service):
    service.is_in_workspace = False
    assert "add it to the workspace" in diagnosis()["summary"]
    service.entra_is_down = True
    assert "is unavailable" in diagnosis()["summary"]


@pytest.fixture
def profile(service, home):
    def write(*lines, name="dev", host=service.url):
        (home / ".databrickscfg").write_text("\n".join([f"[{name}]", f"host = {host}", *lines]))

    connect(**service.options, login="profile", profile="dev")
    return write


def test_a_profile_may_hold_a_token_or_a_service_principal(profile, service):
    for fields in ({"token": TOKEN}, service.secret):
        profile(*(f"{key} = {value}" for key, value in fields.items()))
        found = diagnosis()
        assert found["status"] == "PASSED", found["detail"]


def test_the_default_profile_is_used_if_none_is_named(profile, service):
    profile(f"token = {TOKEN}", name="DEFAULT")
    connect(**service.options, login="profile")
    assert diagnosis()["status"] == "PASSED"


def test_a_person_who_signed_in_gets_a_token_from_the_cli(profile, home):
    profile("auth_type = databricks-cli")
    token = {"access_token": TOKEN, "token_type": "Bearer", "expiry": "2999-01-01T00:00:00Z"}
    version = {"Major": 0, "Minor": 299, "Patch": 0}
    (cli := home / "databricks").write_text(
        f"#!/bin/sh\ncase \"$*\" in\nversion*) echo '{json.dumps(version)}';;\n"
        f"'auth token --profile dev'*) echo '{json.dumps(token)}';;\nesac"
    )
    cli.chmod(0o700)
    assert diagnosis()["status"] == "PASSED"
    cli.write_text("#!/bin/sh\necho 'Error: the refresh token is invalid' >&2; exit 1")
    found = diagnosis()
    assert "refresh token is invalid" in found["detail"]
    assert "databricks auth login" in found["fix"]


@pytest.mark.parametrize(
    ("line", "name", "said"),
    [
        (f"token = {TOKEN}", "other", "has no dev profile"),
        (f"token {TOKEN}", "dev", "cannot parse .databrickscfg"),
        (f"token = {TOKEN}\n  stray", "dev", "stray characters"),
        (f"token = {TOKEN}-old", "dev", "refused the Databricks CLI's profile"),
    ],
)
def test_a_bad_profile_is_explained_without_its_token(profile, line, name, said):
    profile(line, name=name)
    found = diagnosis()
    assert said in found["summary"] + found["detail"], found
    assert TOKEN not in str(found)


def test_another_workspaces_token_is_not_sent(profile, service):
    with Logins(None).listening() as other:
        profile(f"token = {TOKEN}", host=other.url)
        assert f"its profile is for {other.url}" in diagnosis()["summary"]
    assert service.statements == []
