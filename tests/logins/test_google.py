"""Application default credentials and impersonation, through Google's libraries."""

import json
import secrets

import pytest

from tests.engines.standins.bigquery import BigQueryService
from tests.logins.support import connect, diagnosis

ACCOUNT = "reader@lake.iam.gserviceaccount.com"
GENERATE = f"/v1/projects/-/serviceAccounts/{ACCOUNT}:generateAccessToken"
CLOUD, DRIVE = (f"https://www.googleapis.com/auth/{name}" for name in ("cloud-platform", "drive"))
PERSON = {
    "type": "authorized_user",
    "client_id": "gcloud",
    "client_secret": "of-gcloud",
    "refresh_token": secrets.token_hex(),
}


class Logins(BigQueryService):
    routes = BigQueryService.routes | {f"POST {GENERATE}": "impersonate"}
    impersonation_error = None
    impersonated = None  # the token that stands for ACCOUNT
    signed_out = False

    def token(self, request):
        if request.form["grant_type"] != "refresh_token":
            return super().token(request)
        if self.signed_out or request.form["refresh_token"] != PERSON["refresh_token"]:
            return 400, {"error": "invalid_grant", "error_description": "Token has been revoked."}
        if DRIVE in request.form.get("scope", ""):  # the person did not consent to it
            return 400, {"error": "invalid_scope"}
        return self.grant(CLOUD)

    def impersonate(self, request):
        if code := self.impersonation_error or (request.bearer not in self.tokens and 401):
            return code, {
                "error": {"code": code, "message": "No iam.serviceAccounts.getAccessToken"}
            }
        self.impersonated = self.grant(" ".join(request.json["scope"]))[1]["access_token"]
        return 200, {"accessToken": self.impersonated, "expireTime": "2999-01-01T00:00:00Z"}

    def query(self, request, _):
        self.caller, self.reference = request.bearer, request.json["jobReference"]
        return 200, request.json | {"status": {"state": "DONE"}}

    def job(self, request, _):
        schema = {"fields": [{"name": "one", "type": "INTEGER"}]}
        rows = {"totalRows": "1", "rows": [{"f": [{"v": "1"}]}]}
        return 200, {"jobReference": self.reference, "jobComplete": True, "schema": schema, **rows}


@pytest.fixture
def service(hosts):
    with Logins(None, None).listening() as service:
        service.options = {"type": "bigquery", "project": "lake", "endpoint": service.url}
        hosts["oauth2.googleapis.com"] = hosts["iamcredentials.googleapis.com"] = service.url
        yield service


@pytest.fixture
def gcloud(service, home):
    """Where `gcloud auth application-default login` saves a person's credentials."""
    (folder := home / ".config/gcloud").mkdir(parents=True)
    (file := folder / "application_default_credentials.json").write_text(json.dumps(PERSON))
    connect(**service.options, login="application_default")
    return file


def test_a_persons_gcloud_login_works_until_it_is_revoked(service, gcloud):
    assert diagnosis()["status"] == "PASSED"
    service.signed_out = True
    found = diagnosis()
    assert "refused Google's application default credentials" in found["summary"]
    assert "gcloud auth application-default login" in found["fix"]


def test_the_variables_key_wins_and_gives_the_project(service, gcloud, home, monkeypatch):
    (key := home / "key.json").write_text(json.dumps(service.secret | {"project_id": "own"}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(key))
    connect(**service.options | {"project": None}, login="application_default")
    assert diagnosis()["status"] == "PASSED"
    assert (service.reference["projectId"], service.tokens[service.caller]) == (
        "own",
        [CLOUD, DRIVE],
    )


@pytest.mark.parametrize("content", [b"{}", json.dumps(PERSON).encode("utf-16")])
def test_a_damaged_file_is_explained_and_not_quoted(gcloud, content):
    gcloud.write_bytes(content)
    found = diagnosis()
    assert "no usable application default credentials" in found["summary"]
    assert gcloud.name in found["detail"]
    assert len(found["detail"]) < 400


@pytest.mark.parametrize("source", ["secret", "application_default", "gcloud's own"])
def test_queries_run_as_the_impersonated_account(service, gcloud, monkeypatch, source):
    monkeypatch.setenv("TABLEWATCH_SECRET_LAKE", json.dumps(service.secret))
    if source == "gcloud's own":
        file = {
            "type": "impersonated_service_account",
            "service_account_impersonation_url": f"https://iamcredentials.googleapis.com{GENERATE}",
            "source_credentials": PERSON,
        }
        gcloud.write_text(json.dumps(file))
    else:
        connect(**service.options, login=source, impersonate=ACCOUNT)
    assert diagnosis()["status"] == "PASSED"
    assert (service.caller, service.tokens[service.caller]) == (
        service.impersonated,
        [CLOUD, DRIVE],
    )


@pytest.mark.parametrize(
    ("status", "said"), [(403, "serviceAccountTokenCreator"), (503, "is unavailable")]
)
def test_a_missing_role_is_told_from_an_outage(service, gcloud, status, said):
    connect(**service.options, login="application_default", impersonate=ACCOUNT)
    service.impersonation_error = status
    assert said in diagnosis()["summary"]
