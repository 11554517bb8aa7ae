"""Runs the built functions, each in Python 3.13 with only its layers, against moto on loopback."""

import json
import logging
import os
import subprocess
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import requests
from moto.server import ThreadedMotoServer

from tablewatch import aws
from tablewatch.model.schedule import Schedule
from tests.lambdas.account import Account, drain
from tests.stack.tools import ROOT, RUNTIME, Build
from tests.standins.slack import Slack

BUILD = Build("dev", ROOT / ".aws-sam/build")
STEP = timedelta(minutes=15)
SLOTS = 400
SUITE = {"catalog": "lake", "bronze_tables": ["*"], "bronze_null_columns": ["elt_uuid", "raw"]}


@dataclass
class Used:
    answer: dict
    seconds: float
    """Of the function's own processor time. A first invocation's includes starting Python."""
    calls: list
    """Each as its operation, the bytes that it stored or read, and the folder that it wrote to."""
    logged: int

    @property
    def tally(self):
        counts = Counter(operation for operation, *_ in self.calls)
        return ", ".join(f"{n} {operation}" for operation, n in counts.most_common())


class Bench:
    """One suite, `lake`. Its first table is empty in every other quarter of an hour."""

    def __init__(self, folder, tables, slack):
        self.folder, self.account, self.slack = folder, Account(), slack
        self.time = self._first = Schedule(STEP).slot(datetime.now(UTC)) - SLOTS * STEP
        self.settings = {
            "connections": {"lake": {"type": "duckdb", "path": str(folder / "lake.duckdb")}},
            "destinations": {"slack": {"type": "slack"}},
        }
        self.configure("settings.yml", self.settings)
        self.configure("suites/lake.yml", SUITE | {"thresholds": {"window_minutes": 15}})
        self.configure(".build.json", {"by": "benchmark", "time": self.time.isoformat()})
        self.keep_secret("slack", slack.webhook)
        with duckdb.connect(folder / "lake.duckdb") as lake:
            lake.execute(
                f"""BEGIN; CREATE SCHEMA bronze; CREATE TABLE feed AS
                SELECT range AS elt_uuid, '{{}}' AS raw, NULL::TEXT AS _corrupt_record,
                    TIMESTAMP '{self.time:%F %T}' + to_minutes(15 * range)
                    AS bronze_processed_timestamp
                FROM range({SLOTS});
                CREATE VIEW bronze.t0 AS FROM main.feed WHERE elt_uuid % 2 = 0"""
            )
            for number in range(1, tables):
                lake.execute(f"CREATE VIEW bronze.t{number} AS FROM main.feed")
            lake.execute("COMMIT")

    def configure(self, name, content):
        (path := self.folder / "tablewatch_config" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content))

    def keep_secret(self, name, text):
        aws.client("secretsmanager").create_secret(Name=f"tablewatch/dev/{name}", SecretString=text)

    def next_run(self, *, healthy):
        odd = (self.time - self._first) // STEP % 2 == 1
        self.time += STEP if odd == healthy else 2 * STEP
        return {"unit": "lake", "time": self.time.isoformat()}

    def idle_tick(self):
        return {"time": self.time.isoformat()}

    def wake_ups(self):
        records = [
            {
                "messageId": message["MessageId"],
                "receiptHandle": message["ReceiptHandle"],
                "attributes": {"ApproximateReceiveCount": "1", "SentTimestamp": "1"},
                "body": message["Body"],
            }
            for message in drain(self.account.topic.queue_url)
        ]
        return {"Records": records}

    def variables(self, function):
        own = BUILD.variables(function)
        return own | {
            "PYTHONPATH": f"{self.folder}{os.pathsep}{own['PYTHONPATH']}",
            "HOME": str(self.folder),
            "AWS_ENDPOINT_URL": os.environ["AWS_ENDPOINT_URL"],
            "TABLEWATCH_CONFIG_LAYER": "benchmark",
            "TABLEWATCH_TABLE": self.account.store.table,
            "TABLEWATCH_BUCKET": self.account.store.bucket,
            "TABLEWATCH_EVENTS_TOPIC": self.account.topic.arn,
            "TABLEWATCH_MAIL_TOPIC": self.account.topic.mail_arn,
            "TABLEWATCH_ALARMS_TOPIC": self.account.alarms_arn,
            "TABLEWATCH_QUEUE": self.account.topic.queue_url,
        }

    @contextmanager
    def started(self, function):
        """Gives what invokes it."""
        command = [RUNTIME, "-P", Path(__file__).with_name("metered_function.py")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=self.variables(function), **pipes) as process:

            def invoke(event):
                print(json.dumps(event), file=process.stdin, flush=True)
                return Used(**json.loads(process.stdout.readline()))

            yield invoke


@contextmanager
def bench(tables):
    os.environ |= {k: v for k, v in BUILD.variables("checks").items() if k.startswith("AWS_")}
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    aws.forget_clients()
    try:
        with TemporaryDirectory() as folder, Slack() as slack:
            yield Bench(Path(folder), tables, slack)
    finally:
        requests.post(f"{os.environ['AWS_ENDPOINT_URL']}/moto-api/reset", timeout=60)
        server.stop()
