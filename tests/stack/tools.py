"""SAM, ministack and the Lambda runtime emulator, each from its own venv and on loopback."""

import json
import os
import platform
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import requests
import yaml

from tablewatch import aws
from tests.engines.standins.process import TOOLS, free_port

ROOT = Path(__file__).parents[2]
FUNCTIONS = ("checks", "watches", "dbt", "notifier", "report", "rotation")
RUNTIME = TOOLS / "awslambdaric/bin/python"


def sam(*arguments, **options):
    return run(TOOLS / "sam/bin/sam", *arguments, **options)


def run(*command, fails=False, cwd=ROOT, **variables):
    """With `sam` on the path. Gives all that it printed."""
    with TemporaryDirectory() as settings:
        # SAM looks for a newer version online unless it has done so this week.
        Path(settings, "metadata.json").write_text(json.dumps({"lastVersionCheck": time.time()}))
        variables |= {"__SAM_CLI_APP_DIR": settings, "DOCKER_HOST": f"unix://{settings}/none.sock"}
        Path(settings, "sam").symlink_to(TOOLS / "sam/bin/sam")
        variables["PATH"] = os.pathsep.join([settings, f"{cwd}/.venv/bin", os.environ["PATH"]])
        done = subprocess.run(
            list(map(str, command)),
            cwd=cwd,
            env=os.environ | {name: str(value) for name, value in variables.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
    assert bool(done.returncode) == fails, done.stdout[-6000:]
    return done.stdout


def delete_stack(name):
    stacks = aws.client("cloudformation")
    stacks.delete_stack(StackName=name)
    stacks.get_waiter("stack_delete_complete").wait(StackName=name, WaiterConfig={"Delay": 1})


def eventually(condition, seconds=90):
    until = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < until, f"still waiting after {seconds} s"
        time.sleep(0.3)
    return result


@dataclass
class Build:
    environment: str
    folder: Path

    @classmethod
    def of(cls, config, environment, folder):
        sam("build", "--config-env", environment, "--build-dir", folder, TABLEWATCH_CONFIG=config)
        return cls(environment, folder)

    @property
    def template(self):
        return yaml.safe_load((self.folder / "template.yaml").read_text())

    def folders(self, function):
        """The function's code, then its layers."""
        template = self.template
        resources = template["Resources"]
        own = resources[f"{function.title()}Function"]["Properties"]
        layers = template["Globals"]["Function"]["Layers"] + own.get("Layers", [])
        contents = [resources[layer["Ref"]]["Properties"]["ContentUri"] for layer in layers]
        return [(self.folder / path).resolve() for path in (own["CodeUri"], *contents)]

    def size(self, function):
        files = (path for folder in self.folders(function) for path in folder.rglob("*"))
        return sum(path.stat().st_size for path in files if path.is_file())

    def variables(self, function):
        """What a runtime needs to run the function with nothing but its layers."""
        declared = self.template["Globals"]["Function"]["Environment"]["Variables"]
        code, *layers = self.folders(function)
        return {
            **{name: value for name, value in declared.items() if isinstance(value, str)},
            "TABLEWATCH_ENVIRONMENT": self.environment,
            "PYTHONPATH": os.pathsep.join(map(str, [code, *(x / "python" for x in layers)])),
            "PYTHONDONTWRITEBYTECODE": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_LAMBDA_FUNCTION_NAME": function,
        }

    def deploy(self, *parameters, **options):
        return self.deploy_with(f"Environment={self.environment}", *parameters, **options)

    def deploy_with(self, *parameters, **options):
        """With only these parameters, which replace those in samconfig.toml."""
        template = ["--template-file", self.folder / "template.yaml"]
        template += ["--config-file", ROOT / "samconfig.toml"]
        overrides = ["--parameter-overrides", *parameters]
        arguments = [*template, *overrides, "--no-confirm-changeset"]
        return sam("deploy", "--config-env", self.environment, *arguments, **options)

    def invoke_locally(self, function, event, folder, **variables):
        """As `sam local invoke` does in its container. Gives the answer and the log."""
        machine = {"aarch64": "arm64"}.get(platform.machine(), platform.machine())
        (emulator,) = (TOOLS / "sam").glob(f"lib/*/*/samcli/local/rapid/aws-lambda-rie-{machine}")
        port, log = free_port(), folder / f"{function}.log"
        command = [emulator, "--runtime-interface-emulator-address", f"127.0.0.1:{port}"]
        command += ["--runtime-api-address", f"127.0.0.1:{free_port()}"]
        command += [RUNTIME, "-m", "awslambdaric", "app.handler"]
        local = {"AWS_SAM_LOCAL": "true", "TMPDIR": str(folder), "HOME": str(folder)}
        # A call to AWS would be a fault here, so it has nowhere to go.
        local["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{free_port()}"
        with _server(command, self.variables(function) | local | variables, port, log):
            url = f"http://127.0.0.1:{port}/2015-03-31/functions/function/invocations"
            answer = requests.post(url, json=event, timeout=120).json()
        return answer, log.read_text()


def allow_plain_http(stack):
    """ministack is served without TLS, which is all that the bucket's policy refuses."""
    s3, bucket = aws.client("s3"), stack.store.bucket
    (statement,) = json.loads(s3.get_bucket_policy(Bucket=bucket)["Policy"])["Statement"]
    assert statement["Effect"] == "Deny"
    assert statement["Condition"] == {"Bool": {"aws:SecureTransport": "false"}}
    s3.delete_bucket_policy(Bucket=bucket)


@contextmanager
def ministack(folder):
    """AWS with IAM enforced. Gives its address."""
    port = free_port()
    variables = os.environ | {
        "AUTH": "true",
        "BIND_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        "MINISTACK_HOST": "127.0.0.1",
        "LAMBDA_EXECUTOR": "local",
        # ministack unpacks the layers again for each invocation that overlaps another, which takes
        # minutes for 50 of them. Under this quota a monitor has six runs going, in chains.
        "LAMBDA_ACCOUNT_CONCURRENCY": "30",
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
        "DOCKER_HOST": f"unix://{folder}/none.sock",
        "TMPDIR": str(folder),
    }
    with _server([TOOLS / "ministack/bin/ministack"], variables, port, folder / "ministack.log"):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def _server(command, variables, port, log):
    def listening():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with log.open("w") as file:
        process = subprocess.Popen(
            command, cwd=log.parent, env=variables, stdout=file, stderr=file, process_group=0
        )
    try:
        eventually(listening)
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)  # with the functions that it started
        process.wait()
