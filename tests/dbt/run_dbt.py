"""Runs real dbt through a script, and keeps a copy of the project as each command left it.

It runs in dbt's own environment, as one process, since importing dbt takes longer than a command.
"""

import json
import shlex
import shutil
import sys
from pathlib import Path

import duckdb
from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.cli.main import dbtRunner

copies = Path(sys.argv[1])
for name, line in json.loads(sys.argv[2]):
    if name in ("dev", "prod"):
        with duckdb.connect(f"{name}.duckdb", config={"autoinstall_known_extensions": False}) as db:
            db.execute(line)
    elif name == "model":
        Path("models/extra.sql").write_text(line)
    else:
        if name.startswith("clean "):
            shutil.rmtree("target", ignore_errors=True)
        sys.argv = shlex.split(line)  # which dbt records as its command line
        result = dbtRunner().invoke(sys.argv[1:])
        if environment := DuckDBConnectionManager._ENV:
            environment.close()  # which frees the files for the next step
        skipped = shutil.ignore_patterns("*.duckdb*", "*.msgpack", "*.html", "compiled", "run")
        shutil.copytree(".", copies / name, ignore=skipped)
        status = 0 if result.success else 2 if result.exception else 1
        (copies / name / "status").write_text(str(status))
