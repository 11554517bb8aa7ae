"""Builds one of the stack's layers into a folder.

config   the config folder, once it is valid in every environment
core     tablewatch, and the libraries that the notifier needs
drivers  what the monitors need besides, for this environment's connections only. It refuses an
         environment that is empty by mistake, or whose drivers do not fit in a function
"""

import argparse
import getpass
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import requires
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from tablewatch.config.settings import load_settings
from tablewatch.credentials import Secrets, from_variables
from tablewatch.dbt.settings import dbt_settings
from tablewatch.model.errors import BadInput
from tablewatch.repository import CONSTRAINTS
from tablewatch.repository.layer_size import LAMBDA_LIMIT, size_of, size_of_packages, too_large
from tablewatch.stack import git
from tablewatch.stack.config_versions import BUILD_FILE, Source
from tablewatch.warehouses.connections import Connections

_BIN = Path(sys.executable).parent
_TARGET = ["--python-version", "3.13", "--python-platform", "x86_64-manylinux_2_34"]

# botocore describes some 400 services. These are the ones that we, or a driver, may call.
_SERVICES = {"dynamodb", "lambda", "rds", "s3", "secretsmanager", "sesv2", "sns", "sqs", "sts"}
_SERVICES |= {"signin", "sso", "sso-oidc"}

_ROOM_FOR_CORE = 80 * 2**20
"""The core layer takes about 50 MiB. Drivers that leave this much need no closer look."""


@dataclass
class Build:
    folder: Path
    """Where the layer goes."""
    config: Path
    stack: Path
    """The template's folder."""
    python: str
    env: str


def build_config(build: Build) -> None:
    if not (config := build.config).is_dir():
        raise BadInput(f"there is no config folder `{config}`; TABLEWATCH_CONFIG names another")
    _run(_BIN / "tablewatch", "validate", "--config", config)
    copy = shutil.copytree(config, build.folder / "python/tablewatch_config")
    # The time makes each build a new layer, and so a deploy that replaces what was pushed.
    builder = os.environ.get("GITHUB_ACTOR") or getpass.getuser()
    source = Source(builder, datetime.now(UTC), git.commit_of(config))
    (copy / BUILD_FILE).write_bytes(msgspec.json.encode(source))
    _write_makefiles(build)


def _write_makefiles(build: Build) -> None:
    """One for each environment that the drivers' layer may be built for."""
    names = load_settings(build.config, "").known_environments
    for samconfig in Path().glob("samconfig.*"):
        names |= {*re.findall(r"Environment=[\\\"']*([\w-]+)", samconfig.read_text("utf-8"))}
    for name in filter(re.compile(r"[\w-]+").fullmatch, names):
        (folder := build.stack / ".aws-sam/environments" / name).mkdir(parents=True, exist_ok=True)
        (folder / "Makefile").write_text(f"ENVIRONMENT := {name}\ninclude layers/Makefile\n")


def require_units(config: Path, environment: str) -> None:
    listed = _run(
        _BIN / "tablewatch", "validate", "--config", config, "--env", environment, "--json"
    )
    if not json.loads(listed)["units"][environment]:
        _refuse_if_units_are_missing(config, environment)


def _refuse_if_units_are_missing(config: Path, environment: str) -> None:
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


def build_core(build: Build) -> None:
    site = build.folder / "python"
    _install(_pinned(_core_libraries()), site)
    for service in (site / "botocore/data").iterdir():
        if service.is_dir() and service.name not in _SERVICES:
            shutil.rmtree(service)
    unwanted = shutil.ignore_patterns("__pycache__", "cli", "repository")
    shutil.copytree(Path(__file__).parents[1], site / "tablewatch", ignore=unwanted)
    _compile_bytecode(site, build.python)


def build_drivers(build: Build) -> None:
    require_units(build.config, build.env)
    engines = driver_extras(build.config, build.env)
    site = build.folder / "python"
    _install(_pinned_with(engines) - _pinned(_core_libraries()), site)
    _compile_bytecode(site, build.python)
    require_room(build, engines)


def require_room(build: Build, engines: set[str]) -> None:
    """Lambda would refuse the layers only halfway through a deploy, and not say what to do."""
    size = size_of(build.folder) + size_of(build.config)
    if size + _ROOM_FOR_CORE <= LAMBDA_LIMIT:
        return
    with TemporaryDirectory() as folder:  # SAM may build the real one later, or have it cached
        build_core(replace(build, folder=Path(folder)))
        size += size_of(Path(folder))
    if size > LAMBDA_LIMIT:
        site, every = build.folder / "python", _pinned_with(engines)
        savings = {e: size_of_packages(site, every - _pinned_with(engines - {e})) for e in engines}
        raise too_large(build.env, size, savings)


def _pinned_with(engines: set[str]) -> set[str]:
    """All the libraries of a monitor that uses these engines."""
    drivers = [*({"duckdb"} & engines), *(d for engine in engines for d in _libraries(engine))]
    return _pinned([*_core_libraries(), "sqlglot", *drivers])


def driver_extras(config: Path, environment: str) -> set[str]:
    """The engines whose libraries are needed. Refuses a login that cannot work in a function."""
    section = load_settings(config, environment).connections
    connections = Connections(section, Secrets(environment, from_variables), None).declared
    for name, connection in connections.items():
        if reason := connection.options.why_not_deployable(name):
            raise section[name].error(reason)
    return {c.engine.dialect.name for c in connections.values() if c.options.needs_extra}


def _libraries(extra: str = "") -> list[str]:
    """Those that the package declares for one of its extras, or for none."""
    declared = (line.partition(";") for line in requires("tablewatch") or ())
    return [name for name, _, when in declared if (f"'{extra}'" in when if extra else not when)]


def _core_libraries() -> list[str]:
    own = [name for name in _libraries() if not name.startswith(("click", "duckdb", "sqlglot"))]
    return own + _libraries("aws") + _libraries("tracing")


def _pinned(libraries: list[str]) -> set[str]:
    """They and all that they need, at the versions that the tests ran with."""
    options: list[str | Path] = ["--no-header", "--no-annotate", "-c", CONSTRAINTS]
    return set(_uv("pip", "compile", "-", *_TARGET, *options, given=libraries).split())


def _install(pins: set[str], site: Path) -> None:
    options = ["--no-deps", "--only-binary", ":all:", "--link-mode", "copy", *_TARGET]
    _uv(
        "pip",
        "install",
        "-r",
        "-",
        "--python",
        sys.executable,
        "--target",
        site,
        *options,
        given=pins,
    )
    shutil.rmtree(site / "bin", ignore_errors=True)


def _compile_bytecode(site: Path, python: str) -> None:
    """A layer is read-only, so without this every cold start would compile it."""
    options = ["-q", "-j0", "--invalidation-mode", "unchecked-hash", "-d", "/opt/python"]
    _uv("run", "--no-project", "--python", python, "python", "-m", "compileall", *options, site)


def _uv(*arguments: str | Path, given: Iterable[str] = ()) -> str:
    return _run(_BIN / "uv", "-q", *arguments, given="\n".join(given))


def _run(*command: str | Path, given: str = "") -> str:
    done = subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(done.stdout or done.returncode)
    return done.stdout


if __name__ == "__main__":
    builders = {"config": build_config, "core": build_core, "drivers": build_drivers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layer", choices=builders)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--stack", type=Path, required=True)
    parser.add_argument("--python", required=True, help="Lambda's version, to compile bytecode")
    parser.add_argument("--env", default="", help="for the drivers")
    arguments = vars(parser.parse_args())
    try:
        builders[arguments.pop("layer")](Build(**arguments))
    except BadInput as error:
        sys.exit(f"error: {error}")
