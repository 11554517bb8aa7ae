"""What `sam build` makes, and that each function runs on nothing else."""

import json
import shutil
import socket
import subprocess
from select import select

import pytest

from tests.stack.tools import FUNCTIONS, ROOT, RUNTIME, Build, sam
from tests.standins.server import StandIn

LAMBDA_LIMIT = 250 * 1024 * 1024
DRIVERS = {"databricks", "duckdb", "google", "psycopg", "snowflake"}

CLOUDS = """
environments:
  dev:
    connections:
      demo: {type: duckdb, path: demo.duckdb}
  prod:
    connections:
      lake: {type: databricks, host: example.cloud.databricks.com, warehouse_id: abc123}
      azure: {type: databricks, host: adb-1.2.azuredatabricks.net, warehouse_id: a, login: entra}
      marts: {type: bigquery, project: example}
      sales: {type: snowflake, account: example, warehouse: small}
      orders: {type: postgres, host: db.example.com, database: orders}
"""
CONTRACT = """
kind: DataContract
apiVersion: v3.1.0
schema: [{name: sales, properties: [{name: id, required: true}]}]
customProperties: [{property: tablewatch, value: {connection: sales, environments: [prod]}}]
"""


def packages(build, function):
    return {p.name for layer in build.folders(function)[1:] for p in (layer / "python").iterdir()}


@pytest.fixture(scope="module")
def clouds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clouds")
    (folder / "config/suites").mkdir(parents=True)
    suite = "{connection: orders, environments: [prod], silver_tables: [orders]}"
    (folder / "config/suites/orders.yml").write_text(suite)
    (folder / "config/contracts").mkdir()
    (folder / "config/contracts/sales.odcs.yaml").write_text(CONTRACT)
    (folder / "config/settings.yml").write_text(CLOUDS)
    return Build.of(folder / "config", "prod", folder / "build")


def test_a_contract_is_shipped_with_what_translates_it(clouds):
    layers = [layer / "python" for layer in clouds.folders("checks")[1:]]
    for path in (
        "tablewatch_config/contracts/sales.odcs.yaml",
        "tablewatch/checks/tools/importing/odcs",
    ):
        assert any((layer / path).exists() for layer in layers)


def test_the_template_is_valid():
    assert "is a valid SAM Template" in sam("validate", "--lint")


@pytest.mark.parametrize(
    ("function", "printed"),
    [
        ("checks", ["10 tables failing", "7 tables recovered", "3 tables recovered"]),
        ("watches", ["Changes of position or project", "Friday release"]),
        ("dbt", ["revenue"]),
        ("notifier", ["bronze.orders: no rows in the last 15m"]),
        ("report", ["report.html"]),
        ("rotation", []),
    ],
)
def test_each_sample_event_runs_with_only_the_functions_layers(
    shipped, function, printed, tmp_path
):
    event = json.loads((ROOT / f"events/{function}.json").read_text())
    answer, log = shipped.invoke_locally(function, event, tmp_path)
    assert "errorType" not in answer, log
    assert '"level":"WARNING"' not in log
    messages = "\n".join(line for line in log.splitlines() if not line.startswith("{"))
    assert [text for text in printed if text not in messages] == [], log


@pytest.mark.parametrize("function", ["checks", "watches"])
def test_doctor_passes_as_a_functions_first_invocation(shipped, function, tmp_path):
    answer, log = shipped.invoke_locally(function, {"doctor": {"send": False}}, tmp_path)
    assert {diagnosis["status"] for diagnosis in answer["diagnoses"]} == {"PASSED"}, log


def test_tracing_sends_x_ray_the_calls_to_aws_and_no_other_request(shipped, tmp_path):
    program = """
import contextlib, requests
from tablewatch.aws import client
from tablewatch.lambdas.telemetry import traced

@traced
def handler(event, context):
    with contextlib.suppress(Exception):
        requests.get(event["url"] + "/secret-hook")
    with contextlib.suppress(Exception):
        client("sns", url=event["url"], attempts=1).publish(TopicArn="arn", Message="secret row")
    return "secret answer"

handler({"url": input()}, None)
"""
    with socket.socket(type=socket.SOCK_DGRAM) as daemon, StandIn() as server:
        daemon.bind(("127.0.0.1", 0))
        variables = shipped.variables("notifier") | {
            "TABLEWATCH_TRACING": "ENABLED",
            "LAMBDA_TASK_ROOT": str(tmp_path),
            "AWS_XRAY_DAEMON_ADDRESS": f"127.0.0.1:{daemon.getsockname()[1]}",
            "_X_AMZN_TRACE_ID": f"Root=1-5759e988-{'a' * 24};Parent={'b' * 16};Sampled=1",
        }
        subprocess.run(
            [RUNTIME, "-c", program], env=variables, input=server.url.encode(), check=True
        )
        sent = ""
        while select([daemon], [], [], 0)[0]:
            sent += daemon.recv(65536).decode()
    assert len(server.requests) == 2
    assert ('"## handler"' in sent, '"Publish"' in sent, "secret" in sent) == (True, True, False)


def test_the_notifier_answers_doctor_without_drivers(clouds, tmp_path):
    answer, log = clouds.invoke_locally("notifier", {"doctor": {"send": False}}, tmp_path)
    assert "errorType" not in answer, log


def test_every_channel_and_its_templates_are_in_the_notifiers_layers(shipped):
    program = """
import pkgutil, importlib, tablewatch.notify as notify
for module in pkgutil.walk_packages(notify.__path__, "tablewatch.notify."):
    importlib.import_module(module.name)
from tablewatch.aws import client
client("sesv2")
"""
    subprocess.run([RUNTIME, "-c", program], env=shipped.variables("notifier"), check=True)


def test_only_the_environments_drivers_are_built_and_the_notifier_gets_none(shipped, clouds):
    assert packages(shipped, "checks") & DRIVERS == {"duckdb"}
    assert packages(clouds, "checks") & DRIVERS == DRIVERS - {"duckdb"}
    for build in (shipped, clouds):
        assert packages(build, "notifier") & {*DRIVERS, "sqlglot"} == set()


@pytest.mark.parametrize("function", FUNCTIONS)
def test_each_function_fits_lambda_with_every_cloud_driver(shipped, clouds, function):
    assert 10_000_000 < shipped.size(function) < LAMBDA_LIMIT
    assert 10_000_000 < clouds.size(function) < LAMBDA_LIMIT


def test_the_cloud_drivers_load_together(clouds):
    program = "import app, cryptography.x509, google.cloud.bigquery, psycopg, snowflake.connector"
    program += ", databricks.sdk.config; from tablewatch.aws import client; client('rds')"
    subprocess.run([RUNTIME, "-c", program], env=clouds.variables("rotation"), check=True)


def test_an_empty_config_stops_the_build(tmp_path):
    (config := tmp_path / "config").mkdir()
    arguments = ["--config-env", "prod", "--build-dir", tmp_path / "build"]
    said = sam("build", *arguments, TABLEWATCH_CONFIG=config, fails=True)
    assert "has no suite, watch or dbt account for prod" in said
    assert not (tmp_path / "build/template.yaml").exists()


def test_a_mistake_in_any_environment_stops_the_build(tmp_path):
    config = shutil.copytree(ROOT / "config", tmp_path / "config")
    settings = config / "settings.yml"
    settings.write_text(settings.read_text().replace("mail_watch_monitors", "mail_watch_monitor"))
    arguments = ["--config-env", "dev", "--build-dir", tmp_path / "build"]
    said = sam("build", *arguments, TABLEWATCH_CONFIG=config, fails=True)
    assert "unknown key `mail_watch_monitor`" in said
    assert not (tmp_path / "build/template.yaml").exists()
