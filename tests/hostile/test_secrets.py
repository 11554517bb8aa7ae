"""A credential that a service repeats in its error reaches no output, and not the store."""

import json
from urllib.parse import quote

import pytest

from tests.hostile.planted import HOSTILE, SECRET, leaks, stored
from tests.standins.dbt_cloud import DbtCloud, Step
from tests.standins.server import Reply
from tests.support import NOW, tablewatch


def echo(request):
    return f"{HOSTILE} {request.path} {request.query} {request.headers} {request.content}"


ECHOES = {
    "page": lambda request: Reply(401, echo(request)),
    "refusal": lambda request: Reply(400, echo(request)),
    "encoded": lambda request: Reply(403, quote(SECRET, safe="")),
    "long": lambda request: Reply(404, f"{SECRET} " * 1000),
    "slack": lambda request: Reply(200, {"ok": False, "error": echo(request)}),
}


@pytest.fixture(params=ECHOES)
def echoing(request, receiver):
    receiver.answer = ECHOES[request.param]
    return receiver


def everything(laptop, *commands):
    """What these commands print, and what they leave behind."""
    ran = [tablewatch(*command, "--json") for command in (*commands, ["status"], ["report"])]
    printed = "".join(r.stdout + r.stderr for r in ran)
    page = (laptop.folder / "report.html").read_text("utf-8")
    return printed + page + stored(laptop.folder / ".tablewatch")


def test_from_destinations(laptop, echoing, monkeypatch):
    url = echoing.url
    destinations = {
        "bot": ({"type": "slack", "channel": "#data", "url": url}, SECRET),
        "hook": ({"type": "slack"}, f"{url}/services/{SECRET}"),
        "relic": ({"type": "newrelic", "account_id": 1, "url": url}, SECRET),
        "pager": ({"type": "pagerduty", "url": url}, json.dumps({"routing_key": SECRET})),
        "signed": ({"type": "webhook"}, json.dumps({"signing_key": SECRET, "url": f"{url}/x"})),
    }
    for name, (_, secret) in destinations.items():
        monkeypatch.setenv(f"TABLEWATCH_SECRET_{name.upper()}", secret)
    settings = {
        "connections": {"lake": {"type": "duckdb", "path": "lake.duckdb"}},
        "destinations": {name: options for name, (options, _) in destinations.items()},
        "default": list(destinations),
    }
    laptop.write("config/settings.yml", json.dumps(settings))
    laptop.write("config/suites/lake.yml", "silver_tables: [gone]")
    output = everything(laptop, ["check", "--send"], ["doctor"])
    assert "destination `bot`" in output
    assert not leaks(output)


@pytest.mark.parametrize("secret", [SECRET, json.dumps({"client_id": "c", "client_secret": "s"})])
@pytest.mark.parametrize("logged_in", [False, True])
def test_from_a_warehouse(laptop, receiver, monkeypatch, secret, logged_in):
    def answer(request):
        if request.path.startswith("/oidc"):
            return Reply(200, {"access_token": SECRET})
        is_login = "/sql/warehouses/" in request.path
        return Reply(200, {}) if logged_in and is_login else Reply(404, echo(request))

    receiver.answer = answer
    monkeypatch.setenv("TABLEWATCH_SECRET_LAKE", secret)
    lake = {"type": "databricks", "host": receiver.url, "warehouse_id": "abc123"}
    laptop.write("config/settings.yml", json.dumps({"connections": {"lake": lake}}))
    laptop.write("config/suites/lake.yml", "{catalog: lake, silver_tables: [t]}")
    output = everything(laptop, ["check"], ["doctor"])
    assert "Bearer [secret]" in stored(laptop.folder / ".tablewatch")
    assert not leaks(output)


@pytest.mark.parametrize("api", ["administrative", "discovery"])
def test_from_dbt_cloud(laptop, monkeypatch, api):
    monkeypatch.setenv("TABLEWATCH_SECRET_DBT", SECRET)
    with DbtCloud() as cloud:
        cloud.token = SECRET
        run = cloud.finish(NOW, Step("Invoke dbt with `dbt build`"), artifacts_saved=True)
        cloud.discoverable[run] = Reply(200, {"errors": [{"message": f"bad token {SECRET}"}]})
        cloud.down = Reply(403, f"bad token {SECRET}") if api == "administrative" else None
        settings = cloud.settings | {"since": NOW.replace(hour=0).isoformat()}
        laptop.write("config/settings.yml", json.dumps({"dbt": {"cloud": settings}}))
        output = everything(laptop, ["dbt", "collect", "--now", NOW.replace(hour=13).isoformat()])
    assert "bad token [secret]" in output
    assert not leaks(output)
