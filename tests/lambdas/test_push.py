"""`tablewatch push` against the real handlers, with the stack's resources in moto."""

import json
import shutil
import subprocess
from threading import Lock

import pytest
from click.testing import CliRunner

from tablewatch.cli import main
from tablewatch.cli.commands import push as push_command
from tablewatch.credentials.aws import SecretsManager
from tablewatch.lambdas import entry
from tablewatch.lambdas.host import Host
from tablewatch.model.errors import Failure
from tablewatch.stack import Stack
from tablewatch.store.base import Record
from tests.lambdas.conftest import HANDLERS
from tests.support import NOW, tablewatch

SUITE = """\
time_column: null
tables:
  "silver.*":
    checks: [{not_null: id}]
  silver.orders:
    checks: [{range: {column: amount, min: 0}}]
"""


class Deployed:
    def __init__(self, laptop, functions, account, monkeypatch):
        self.laptop, self.functions, self.account = laptop, functions, account
        self.outputs = {"Environment": "dev", "Table": account.store.table}
        self.outputs["Bucket"] = account.store.bucket
        self.description = {"StackStatus": "UPDATE_COMPLETE"}
        self.hosts, self.minutes, self._one_at_a_time = [], 0, Lock()
        monkeypatch.setattr(Stack, "_outputs", self.outputs)
        monkeypatch.setattr(Stack, "_description", self.description)
        monkeypatch.setattr(Stack, "invoke", lambda _, f, e: self._invoke(f, e))
        monkeypatch.setattr(entry, "host", lambda: self.host)

    def _invoke(self, function, event):
        with self._one_at_a_time:  # as in each of Lambda's processes
            return json.loads(json.dumps(HANDLERS[function](event, self.functions.context())))

    def deploy(self):
        """What is in the laptop's config folder."""
        layer = self.laptop.folder / f"layer{len(self.hosts)}"
        shutil.copytree(self.laptop.folder / "config", layer)
        (layer / ".build.json").write_text(json.dumps({"by": "builder", "time": NOW.isoformat()}))
        store = self.account.store
        deploy = f"arn:layer:{len(self.hosts)}"
        self.hosts.append(Host("dev", layer, store, SecretsManager(), deploy=deploy))
        self.switch_to(-1)

    def switch_to(self, index):
        self.host = self.hosts[index]
        self.outputs["ConfigLayer"] = self.host.deploy

    def push(self, *options):
        return tablewatch("push", "--stack", "dev", *options)

    def tick(self):
        """Gives the units that made a commit."""
        self.minutes += 1
        return [run["unit"] for run in self.functions.tick(self.minutes) if run["commits"]]

    @property
    def status(self):
        return tablewatch("status", "--stack", "dev", "--json").json

    @property
    def live(self):
        return self.status["config"]["number"], self.status["config"]["how"]


@pytest.fixture
def stack(laptop, functions, account, monkeypatch):
    laptop.sql("CREATE TABLE silver.orders AS SELECT NULL::INT AS id, -1 AS amount")
    laptop.sql("CREATE TABLE silver.items AS SELECT 1 AS id")
    laptop.write("config/suites/lake.yml", SUITE)
    stack = Deployed(laptop, functions, account, monkeypatch)
    stack.deploy()
    assert stack.tick() == ["checks/lake"]
    return stack


def edit(stack, old, new, name="lake"):
    assert old in SUITE
    stack.laptop.write(f"config/suites/{name}.yml", SUITE.replace(old, new))


def test_the_preview_names_the_checks_and_the_incidents_that_then_close(stack):
    incidents = {i["check"]: i["id"] for i in stack.status["incidents"]}
    edited = SUITE.replace("{not_null: id}", "{unique: id}").replace("min: 0", "min: 1")
    stack.laptop.write("config/suites/lake.yml", edited + "every: 1h\n")
    stack.laptop.write("config/suites/new.yml", "tables: {'gold.*': {checks: [row_count]}}")
    assert stack.push("--dry-run").stdout.splitlines()[1:] == [
        "~ checks/lake: changes tables, every",
        "    + unique id on silver.items, silver.orders",
        "    ~ range amount on silver.orders",
        "    - not_null id on silver.items, silver.orders",
        f"    closes incident {incidents['not_null']}: not_null id on silver.orders",
        "+ checks/new: added",
        "    + row_count on gold.*",
        "nothing pushed",
    ]
    assert stack.tick() == []
    assert stack.push().status == 0
    assert stack.tick() == ["checks/lake", "checks/new"]
    still_open = {incident["id"] for incident in stack.status["incidents"]}
    assert still_open & {*incidents.values()} == {incidents["range"]}
    assert "live already" in stack.push().stdout
    assert stack.live == (2, "push")


def test_excluding_a_table_shows_the_incidents_that_it_closes(stack):
    stack.laptop.write("config/suites/lake.yml", SUITE + "exclude: [silver.orders]")
    (unit,) = stack.push("--json").json["units"]
    assert {i["id"] for i in unit["closes"]} == {i["id"] for i in stack.status["incidents"]}


def test_it_asks_before_it_retires_a_unit(stack):
    (stack.laptop.folder / "config/suites/lake.yml").unlink()
    unanswered = stack.push()
    assert (unanswered.status, "--yes agrees to retire checks/lake" in unanswered.stderr) == (
        2,
        True,
    )
    assert unanswered.stdout.count("closes incident") == 2
    for answer, live in (("n", (1, "deploy")), ("y", (2, "push"))):
        CliRunner().invoke(main, ["push", "--stack", "dev"], input=answer)
        assert stack.live == live
    stack.tick()
    assert stack.status["incidents"] == []


def test_it_asks_before_a_rename_leaves_a_route_behind(stack):
    settings = stack.laptop.folder / "config/settings.yml"
    routes = "\ndestinations: {log: {type: console}}\nroutes: [{match: {unit: lake}, to: log}]"
    settings.write_text(settings.read_text() + routes)
    stack.deploy()
    (stack.laptop.folder / "config/suites/lake.yml").unlink()
    stack.laptop.write("config/suites/sales.yml", SUITE + "renamed_from: lake")
    assert "--yes agrees to reroute checks/sales" in stack.push().stderr


@pytest.mark.parametrize("has_run", [False, True])
def test_undoing_a_rename_retires_nothing(stack, has_run):
    before = stack.status["incidents"]
    (stack.laptop.folder / "config/suites/lake.yml").unlink()
    stack.laptop.write("config/suites/sales.yml", SUITE + "renamed_from: lake")
    assert stack.push().status == 0
    if has_run:
        assert stack.tick() == ["checks/sales"]
    (unit,) = stack.push("--undo", "--json").json["units"]
    assert (unit["unit"], unit["renamed_from"], unit["checks"]) == ("checks/lake", "sales", [])
    stack.tick()
    assert stack.status["incidents"] == before


@pytest.mark.parametrize(
    ("text", "mistake"),
    [
        (SUITE + "tabels: []", "config/suites/second.yml:7: unknown key `tabels`"),
        (SUITE + "connection: other", "unknown connection `other`"),
        (SUITE + "environments: [prd]", "unknown environment `prd`"),
    ],
)
def test_one_mistake_stops_all_of_it_and_the_deployed_settings_decide(stack, text, mistake):
    edit(stack, "min: 0", "min: 1")
    stack.laptop.write("config/suites/second.yml", text)
    settings = "connections: {other: {type: duckdb, path: other.duckdb}}"
    stack.laptop.write("config/settings.yml", settings)
    ran = stack.push("--yes")
    assert (ran.status, mistake in ran.stderr) == (2, True), ran.stderr
    assert "only a deploy changes" in ran.stderr
    assert (stack.tick(), stack.live) == ([], (1, "deploy"))


def test_a_folder_that_is_no_config_is_refused(stack, tmp_path):
    (tmp_path / "empty").mkdir()
    assert stack.push("--yes", "--config", tmp_path / "empty").status == 2


def test_each_undo_goes_further_back_and_any_version_can_return(stack):
    for minimum in (1, 2):
        edit(stack, "min: 0", f"min: {minimum}")
        stack.push()
    assert [stack.push("--undo", "--json").json["live"]["copy_of"] for _ in range(2)] == [2, 1]
    assert "nothing to undo" in stack.push("--undo").stderr
    assert stack.push("--to", 3, "--json").json["live"]["copy_of"] == 3
    assert stack.push("--list").stdout.startswith("* version 6, pushed by ")
    assert stack.push("--to", 60).status == 2


def test_a_deploy_replaces_a_push_and_says_if_it_drops_an_edit(stack):
    stack.laptop.write("config/suites/urgent.yml", SUITE)
    stack.push()
    assert stack.tick() == ["checks/urgent"]
    (stack.laptop.folder / "config/suites/urgent.yml").unlink()
    stack.deploy()
    assert stack.status["config"] is None
    stack.tick()
    assert [unit["unit"] for unit in stack.status["units"]] == ["checks/lake"]
    (alarm,) = stack.account.alarms()
    assert "suites/urgent.yml" in alarm
    assert "push --to 2" in alarm
    stack.push("--undo")
    assert stack.tick() == ["checks/urgent"]


def test_a_deploy_that_has_the_pushed_edits_is_quiet_and_a_rollback_restores_the_push(stack):
    edit(stack, "min: 0", "min: 1")
    stack.push()
    edit(stack, "min: 0", "min: 2")
    stack.deploy()
    assert (stack.tick(), stack.live) == (["checks/lake"], (3, "deploy"))
    stack.switch_to(0)
    assert (stack.tick(), stack.live) == (["checks/lake"], (2, "push"))
    assert stack.account.alarms() == []


@pytest.mark.parametrize("other", ["push", "deploy"])
def test_what_arrives_while_it_asks_is_not_overwritten(stack, monkeypatch, other):
    def meanwhile(units):
        edit(stack, "min: 0", "min: 2")
        stack.deploy() if other == "deploy" else stack.push("--yes")

    monkeypatch.setattr(push_command, "_confirm", meanwhile)
    edit(stack, "min: 0", "min: 1")
    ran = stack.push()
    assert (ran.status, "nothing was pushed" in ran.stderr) == (3, True)
    assert "live already" in stack.push("--yes").stdout


def test_it_waits_for_a_deploy_that_is_under_way(stack):
    stack.description["StackStatus"] = "UPDATE_IN_PROGRESS"
    assert "is being deployed" in stack.push().stderr


def test_a_checkout_that_lacks_the_live_commit_is_told(stack):
    git = "git -c user.name=test -c user.email=test@example.com"
    subprocess.run(f"git init -q; git add config; {git} commit -qm One", shell=True, check=True)
    edit(stack, "min: 0", "min: 1")
    subprocess.run(f"{git} commit -qam Two", shell=True, check=True)
    assert stack.push().stderr == ""
    subprocess.run("git checkout -q HEAD~", shell=True, check=True)
    assert "lacks the commit of version 2" in stack.push("--dry-run").stderr


def test_a_lost_config_retires_nothing_and_is_cured_by_pushing_it_again(stack):
    stack.laptop.write("config/suites/urgent.yml", SUITE)
    stack.push()
    stack.account.store.delete_blobs(stack.account.store.list_blobs("config/"))
    with pytest.raises(Failure, match="push it again"):
        stack.tick()
    assert "push it again" in stack.account.alarms()[0]
    assert stack.push().status == 0
    assert stack.tick() == ["checks/urgent"]


def test_repair_falls_back_on_the_deployed_config_if_the_versions_are_damaged(stack):
    store = stack.account.store
    store.put("config", "versions", Record(b"x", "v"), store.get("config", "versions").version)
    with pytest.raises(Failure, match="tablewatch repair"):
        stack.tick()
    assert "config" in stack.functions.checks(repair=True)["repaired"]
    assert (stack.tick(), stack.live) == ([], (1, "deploy"))


def test_a_unit_that_was_just_pushed_can_be_run_by_its_name(stack, monkeypatch):
    monkeypatch.setitem(HANDLERS, "dbt", lambda event, context: {"names": []})
    stack.laptop.write("config/suites/urgent.yml", SUITE)
    stack.push()
    assert "checks/urgent: " in tablewatch("run", "urgent", "--stack", "dev").stdout


def test_the_deploy_that_pushes_build_on_outlasts_the_limit_on_versions(stack, monkeypatch):
    monkeypatch.setattr("tablewatch.stack.config_versions._VERSIONS_KEPT", 2)
    for minimum in (1, 2, 3):
        edit(stack, "min: 0", f"min: {minimum}")
        stack.push()
    listed = stack.push("--list", "--json").json
    assert [version["number"] for version in listed["versions"]] == [4, 3, 1]
    assert listed["deployed"]["number"] == 1


def test_a_contract_is_pushed_like_a_suite(stack):
    contract = """
        apiVersion: v3.0.2
        kind: DataContract
        id: items
        version: 1.0.0
        status: active
        schema:
          - name: items
            physicalName: silver.items
            properties: [{name: id, required: false}]
    """
    path = stack.laptop.write("config/contracts/items.yml", contract)
    assert stack.push().status == 0
    assert stack.tick() == ["checks/items"]
    path.write_text(path.read_text().replace("false", "true"))
    assert "+ not_null id on silver.items" in stack.push().stdout
    assert stack.tick() == ["checks/items"]
