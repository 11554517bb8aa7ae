"""Builds one of the stack's layers into a folder.

config   the config folder, once it is valid in every environment and not empty by mistake
core     tablewatch, and the libraries that the notifier needs
drivers  what the monitors need besides, for this environment's connections only
"""

import argparse
import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from tablewatch.config.settings import load_settings
from tablewatch.dbt.settings import dbt_settings
from tablewatch.model.errors import BadInput

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
TARGET = ["--python-version", "3.13", "--python-platform", "x86_64-manylinux_2_34"]

# botocore describes some 400 services. These are the ones that we, or a driver, may call.
SERVICES = {"dynamodb", "lambda", "s3", "secretsmanager", "sesv2", "sns", "sqs", "sts"}
SERVICES |= {"signin", "sso", "sso-oidc"}


def build_config(arguments):
    config, environment = arguments.config, arguments.env
    if not config.is_dir():
        raise BadInput(f"there is no config folder `{config}`; TABLEWATCH_CONFIG names another")
    validate = [BIN / "tablewatch", "validate", "--config", config]
    run(*validate)  # this covers only the environments that the settings name
    if not json.loads(run(*validate, "--env", environment, "--json"))["units"][environment]:
        refuse_if_units_are_missing(config, environment)
    shutil.copytree(config, arguments.folder / "python/tablewatch_config")


def refuse_if_units_are_missing(config, environment):
    """With no unit, the settings must describe a stack that is new or only takes `dbt ingest`."""
    settings = load_settings(config, environment)
    for_dbt = dbt_settings(settings).connection
    unused = [name for name in settings.connections if not (for_dbt and name == for_dbt.value)]
    is_named = environment in map(str.lower, settings.environments)
    if unused:
        cause = f"nothing uses its connection `{unused[0]}`"
        cure = f"remove that connection from {environment}, or name it as `dbt.connection`"
    elif not (is_named or settings.destinations or settings.dbt):
        cause = "no settings describe it"
        cure = f"name {environment} under `environments` in settings.yml"
    else:
        return
    raise BadInput(
        f"{config.resolve()} has no suite, watch or dbt account for {environment}, and {cause}."
        " Deploying it would stop all that the stack monitors. Check the folder, and each file's"
        f" `environments`. If the stack is meant to run nothing of its own, {cure}."
    )


def build_core(arguments):
    site = arguments.folder / "python"
    install(pinned(core_libraries()), site)
    for service in (site / "botocore/data").iterdir():
        if service.is_dir() and service.name not in SERVICES:
            shutil.rmtree(service)
    unwanted = shutil.ignore_patterns("__pycache__", "cli")
    shutil.copytree(ROOT / "shared/tablewatch", site / "tablewatch", ignore=unwanted)
    compile_bytecode(site, arguments.python)


def build_drivers(arguments):
    connections = load_settings(arguments.config, arguments.env).connections.values()
    engines = {str(node.mapping("a connection")["type"].value).lower() for node in connections}
    wanted = ["sqlglot", *(d for engine in engines for d in EXTRAS.get(engine, [engine]))]
    site, core = arguments.folder / "python", core_libraries()
    install(pinned(core + wanted) - pinned(core), site)
    compile_bytecode(site, arguments.python)


def core_libraries():
    elsewhere = ("click", "duckdb", "sqlglot")
    return [d for d in PROJECT["dependencies"] if not d.startswith(elsewhere)] + EXTRAS["aws"]


def pinned(libraries):
    """They and all that they need, at the versions that the tests ran with."""
    options = ["--no-header", "--no-annotate", "-c", ROOT / "requirements/dev.txt"]
    return set(uv("pip", "compile", "-", *TARGET, *options, given=libraries).split())


def install(pins, site):
    options = ["--no-deps", "--only-binary", ":all:", "--link-mode", "copy", "--target", site]
    uv("pip", "install", "-r", "-", "--python", sys.executable, *TARGET, *options, given=pins)
    shutil.rmtree(site / "bin", ignore_errors=True)


def compile_bytecode(site, python):
    """A layer is read-only, so without this every cold start would compile it."""
    options = ["-q", "-j0", "--invalidation-mode", "unchecked-hash", "-d", "/opt/python"]
    uv("run", "--no-project", "--python", python, "python", "-m", "compileall", *options, site)


def uv(*arguments, given=()):
    return run(BIN / "uv", "-q", *arguments, given="\n".join(given))


def run(*command, given=""):
    done = subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(done.stdout or done.returncode)
    return done.stdout


if __name__ == "__main__":
    builders = {"config": build_config, "core": build_core, "drivers": build_drivers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layer", choices=builders)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--env", required=True)
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--python", required=True, help="Lambda's version, to compile bytecode")
    arguments = parser.parse_args()
    try:
        builders[arguments.layer](arguments)
    except BadInput as error:
        sys.exit(f"error: {error}")
