"""A team's own repository, and its stack over the years. The tests follow one another."""

import io
import json
import re
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pytest
import yaml

from tablewatch import aws
from tablewatch.stack import Stack
from tests.lambdas.account import drain
from tests.owning.conftest import SUITE, WATCH
from tests.report.reading import contents
from tests.stack.tools import ROOT, Build, allow_plain_http, delete_stack, eventually, run, sam
from tests.stack.world import Operated, tap
from tests.standins.pagerduty import ROUTING_KEY, PagerDuty
from tests.standins.server import Reply, StandIn

RELEASED = "b063bb8"
ENVIRONMENT, STACK = "eu-live", "acme-eu-live"
UV = Path(sys.executable).with_name("uv")
RARELY = "every: 30d\n"
"""So that a tick finds nothing due unless something has been edited, or is owed."""


@dataclass
class Team(Operated):
    hook: StandIn
    pager: PagerDuty
    heard: int = 0

    @property
    def folder(self):
        return self.config.parent

    @property
    def build(self):
        return Build(ENVIRONMENT, self.folder / ".aws-sam/build")

    def shell(self, script, **options):
        return run("bash", "-ec", script, cwd=self.folder, **options)

    def commit(self):
        self.shell(
            "git add -A; git -c user.name=test -c user.email=test@example.com commit -qm Edit"
        )
        return self.shell("git rev-parse HEAD").strip()

    def merge(self):
        """Commits, and runs the workflow's last step."""
        commit = self.commit()
        workflow = yaml.safe_load((self.folder / ".github/workflows/tablewatch.yml").read_text())
        job = workflow["jobs"]["release"]
        (row,) = job["strategy"]["matrix"]["include"]
        variables = {"ENVIRONMENT": row["environment"], "STACK": row["stack"]}
        return commit, self.shell(job["steps"][-1]["run"], GITHUB_ACTOR="merger", **variables)

    def use(self, name):
        """The stack as it is now deployed."""
        self.stack = Stack(name)
        try:
            allow_plain_http(self.stack)
        except aws.client("s3").exceptions.ClientError as error:
            assert "NoSuchBucketPolicy" in str(error)  # noqa: PT017  # it was removed before

    def tick(self):
        """Gives the units that it started."""
        started = [n for m in ("checks", "watches") for n in self.stack.invoke(m, {})["started"]]
        return sorted(started)

    def run(self, *units):
        for monitor, name in (unit.split("/") for unit in units):
            eventually(lambda m=monitor, n=name: not self.stack.invoke(m, {"unit": n})["busy"])

    def hears(self, *expected):
        """Exactly these messages arrive, and then all is quiet."""
        eventually(lambda: len(self.hook.requests) >= self.heard + len(expected))
        self.wait_until_idle()
        bodies = [request.json for request in self.hook.requests[self.heard :]]
        self.heard = len(self.hook.requests)
        assert sorted(
            (body["kind"], body["unit"], *(c["after"]["role"] for c in body.get("changes") or ()))
            for body in bodies
        ) == sorted(expected)

    def wait_until_idle(self):
        eventually(lambda: not self.stack.store.scan("lease"))
        self.settle()

    def units(self):
        return {unit["unit"]: unit["last_run"] for unit in self.view("status").json["units"]}

    def incidents(self):
        return sorted(incident["id"] for incident in self.view("status").json["incidents"])

    def leave_a_change_undelivered(self, role):
        self.sql(f"UPDATE silver.staff SET role = '{role}'")
        self.hook.next(Reply(404))
        self.run("watches/staff")
        self.hears(("change", "staff", role))  # and refuses


@pytest.fixture(scope="module")
def team(cloud, tmp_path_factory):
    home = tmp_path_factory.mktemp("team")
    folder, lake = home / "our monitoring", home / "lake.duckdb"
    run(UV, "build", "-q", "--out-dir", home, ROOT)
    (wheel,) = home.glob("*.whl")
    options = ["--env", ENVIRONMENT, "--name", "acme"]
    run(
        UV,
        "tool",
        "run",
        "-q",
        "--isolated",
        "--from",
        wheel,
        "tablewatch",
        "init",
        folder,
        *options,
    )
    with duckdb.connect(lake) as tables:
        tables.execute("CREATE SCHEMA silver; CREATE TABLE silver.orders AS SELECT -1 AS amount")
        tables.execute("CREATE TABLE silver.staff AS SELECT 'ann' AS email, 'cook' AS role")
    with StandIn() as hook, PagerDuty() as pager:
        settings = {
            "connections": {"lake": {"type": "duckdb", "path": str(lake)}},
            "destinations": {
                "hook": {"type": "webhook", "url": hook.url, "rows": True},
                "pager": {"type": "pagerduty", "url": pager.url},
            },
            "default": ["hook", "pager"],
        }
        config = folder / "config"
        (config / "settings.yml").write_text(json.dumps(settings))
        (config / "suites/demo.yml").rename(config / "suites/lake.yml").write_text(SUITE + RARELY)
        watch = (config / "watches/allocations.yml").rename(config / "watches/staff.yml")
        watch.write_text(WATCH + RARELY)
        for name, text in {"hook": "signing-key", "pager": ROUTING_KEY}.items():
            for environment in (ENVIRONMENT, "dev"):
                create = aws.client("secretsmanager").create_secret
                create(Name=f"tablewatch/{environment}/{name}", SecretString=text)
        team = Team(Stack(STACK), config, lake, hook, pager)
        team.shell("git init -q; sed -i s/Schedules=ENABLED/Schedules=DISABLED/ samconfig.toml")
        yield team


def test_the_first_merge_deploys_from_the_pinned_wheel_and_the_stack_alerts(team):
    commit, said = team.merge()
    assert "Successfully created/updated stack" in said
    assert team.shell("git status --porcelain") == ""
    tracked = team.shell("git ls-files").split()
    assert [name for name in tracked if name.endswith((".py", "template.yaml"))] == []
    team.use(STACK)
    assert team.tick() == ["lake", "staff"]
    eventually(lambda: len(team.units()) == 2)
    team.hears(("failure", "lake"))
    config = team.view("status").json["config"]
    assert (config["how"], config["source"]["by"]) == ("deploy", "merger")
    assert config["source"]["commit"] == commit
    assert aws.client("glue").get_table(DatabaseName="acme_eu_live", Name="dq_results")


def test_a_merged_edit_is_pushed_and_is_live_at_the_next_tick(team):
    (incident,) = team.incidents()
    (team.config / "suites/lake.yml").write_text(SUITE.replace("min: 0", "min: -5") + RARELY)
    assert team.tick() == []
    commit, said = team.merge()
    assert "~ range amount on silver.orders" in said
    assert "Successfully created/updated stack" not in said
    assert team.tick() == ["lake"]
    team.hears(("resolved", "lake"))
    assert incident not in team.incidents()
    config = team.view("status").json["config"]
    assert (config["how"], config["source"]["commit"]) == ("push", commit)
    assert config["source"]["by"].startswith("merger as ")


def test_the_push_policy_is_enough_to_undo_and_to_push_and_no_other_is(team):
    refused = team.command(["Viewer", "Operator"], "push")
    assert (refused.status, "AccessDenied" in refused.stderr) == (3, True)
    assert team.command(["Push"], "history").status == 3
    assert team.command(["Push"], "push", "--undo").json["pushed"]
    assert team.tick() == ["lake"]
    team.hears(("failure", "lake"))

    before = team.incidents()
    suite = (team.config / "suites/lake.yml").rename(team.config / "suites/sales.yml")
    suite.write_text(f"{SUITE}{RARELY}renamed_from: lake\n")
    (change,) = team.command(["Push"], "push").json["units"]
    assert (change["renamed_from"], change["closes"]) == ("lake", [])
    assert "assumed-role/" in team.view("status").json["config"]["source"]["by"]
    assert team.tick() == ["sales"]
    eventually(lambda: "checks/sales" in team.units() and "checks/lake" not in team.units())
    team.hears()
    assert team.incidents() == before


def test_a_deleted_stack_is_restored_as_the_manual_says(team):
    before = team.incidents()
    team.leave_a_change_undelivered("chef")
    team.view("backup", team.folder / "prod.zip")
    delete_stack(STACK)
    team.sql("UPDATE silver.staff SET role = 'owner'")

    team.shell("sed -i s/Schedules=DISABLED/Schedules=ENABLED/ samconfig.toml")
    manual = (ROOT / "docs/backups.md").read_text()
    (steps,) = re.findall(r"## Restoring a stack.*?```sh\n(.*?)```", manual, re.S)
    steps = steps.replace("tablewatch-prod", STACK).replace("-env prod", f"-env {ENVIRONMENT}")
    for step in steps.splitlines():
        said = team.shell(step)
        if step.startswith("sam deploy"):
            team.use(STACK)
        if step.startswith("tablewatch restore"):
            assert "`tablewatch push --to 4`" in said
            alarms = tap(team.output("AlarmsTopic"), "restored-alarms")
            team.shell(f"tablewatch push --to 4 --stack {STACK}")
            assert "suites/sales.yml" in drain(alarms)[0]["Body"]
            again = team.command(["Viewer", "Restore"], "restore", team.folder / "prod.zip")
            assert again.status == 0, again.stderr
            assert team.command(["Push"], "push", "--to", 4).json["pushed"]

    assert team.view("status").json["config"]["copy_of"] == 4  # a change of parameters kept it
    assert team.incidents() == before
    team.tick()
    team.hears(("change", "staff", "chef"))
    team.run("checks/sales", "watches/staff")
    team.hears(("change", "staff", "owner"))
    assert len(team.view("history").results) == 5
    refused = team.command(["Viewer", "Restore"], "restore", team.folder / "prod.zip", "--replace")
    assert (refused.status, "is running" in refused.stderr) == (2, True)


def test_a_new_stack_carries_on_with_the_table_and_bucket_of_a_deleted_one(team):
    before, store = team.incidents(), team.stack.store
    delete_stack(STACK)
    team.sql("UPDATE silver.staff SET role = 'guest'")
    parameters = [f"Environment={ENVIRONMENT}", "Schedules=DISABLED", "AthenaDatabase=second"]
    parameters += [f"ExistingTable={store.table}", f"ExistingBucket={store.bucket}"]
    parameters += ["Dashboard=DISABLED", "Tracing=ENABLED"]
    options = ["--stack-name", "second", "--parameter-overrides", *parameters]
    sam("deploy", "--config-env", ENVIRONMENT, *options, cwd=team.folder)
    team.use("second")
    assert team.stack.store == store
    assert team.command(["Push"], "push").json["pushed"]
    assert team.incidents() == before
    team.sql("UPDATE silver.orders SET amount = 1")
    team.run("checks/sales", "watches/staff")
    team.hears(("change", "staff", "guest"), ("resolved", "sales"))
    assert team.pager.open == {}


def test_two_stacks_of_one_environment_share_a_region(team):
    parameters = [f"Environment={ENVIRONMENT}", "Schedules=DISABLED"]
    sam(
        "deploy", "--config-env", ENVIRONMENT, "--parameter-overrides", *parameters, cwd=team.folder
    )
    assert Stack(STACK).store != Stack("second").store
    for database in ("second", "tablewatch_eu_live"):
        assert aws.client("glue").get_table(DatabaseName=database, Name="dq_results")
    cloudwatch = aws.client("cloudwatch")
    boards = {board["DashboardName"] for board in cloudwatch.list_dashboards()["DashboardEntries"]}
    assert boards & {f"{STACK}-us-east-1", "second-us-east-1"} == {f"{STACK}-us-east-1"}
    body = cloudwatch.get_dashboard(DashboardName=f"{STACK}-us-east-1")["DashboardBody"]
    metrics = [m for widget in json.loads(body)["widgets"] for m in widget["properties"]["metrics"]]
    assert all(metric[3].startswith(STACK) for metric in metrics)


def test_a_stack_from_the_released_commit_is_upgraded_in_place(team, tmp_path):
    archive = subprocess.run(
        ["git", "archive", RELEASED], cwd=ROOT, capture_output=True, check=False
    )
    if archive.returncode:
        pytest.skip(f"this checkout's history lacks the released commit, {RELEASED}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path, filter="data")
    config = team.build.folders("checks")[1] / "python/tablewatch_config"
    sam("build", "--config-env", "dev", cwd=tmp_path, TABLEWATCH_CONFIG=config)
    options = [
        "--stack-name",
        "old",
        "--parameter-overrides",
        "Environment=dev",
        "Schedules=DISABLED",
    ]
    sam("deploy", "--config-env", "dev", *options, cwd=tmp_path)
    team.use("old")
    team.pager.open.clear()  # other stacks' alerts
    team.sql("UPDATE silver.orders SET amount = -1")
    team.run("checks/lake", "watches/staff")
    team.hears(("failure", "lake"))
    team.leave_a_change_undelivered("baker")
    before, store = team.incidents(), team.stack.store
    team.sql("UPDATE silver.staff SET role = 'chef'")

    def released(*arguments):
        command = sys.executable, "-m", "tablewatch", *arguments, "--stack", "old", "--json"
        return json.loads(run(*command, PYTHONPATH=tmp_path / "shared"))

    released("silence", "add", "--table", "bronze.*", "--for", "1d", "--reason", "Backfill")
    results = released("history")["results"]
    team.stack.invoke("report", {})

    sam("deploy", "--config-env", ENVIRONMENT, *options, cwd=team.folder)
    team.use("old")
    assert team.stack.store == store
    assert team.view("history").results == results != []
    assert team.tick() == ["staff"]
    team.hears(("change", "staff", "baker"))
    team.run("checks/lake", "watches/staff")
    team.hears(("change", "staff", "chef"))
    assert (team.incidents(), len(team.pager.open)) == (before, 1)
    team.sql("UPDATE silver.orders SET amount = 1")
    team.run("checks/lake")
    team.hears(("resolved", "lake"))
    assert team.pager.open == {}
    team.stack.invoke("report", {})
    page = contents(team.stack.store.read_blob("report/index.html").decode())
    assert sorted(incident["id"] for incident in page["past"]) == before
    assert (len(page["changes"]), page["silences"][0]["reason"]) == (2, "Backfill")
    delete_stack("old")


def test_a_build_stops_rather_than_use_the_template_of_an_earlier_pin(team):
    template = team.folder / ".stack/template.yaml"
    current = template.read_text()
    template.write_text(current.replace("Timeout: 120", "Timeout: 100"))
    (team.folder / "requirements.txt").touch()
    said = sam("build", "--config-env", ENVIRONMENT, cwd=team.folder, fails=True)
    assert "build again" in said
    assert template.read_text() == current
