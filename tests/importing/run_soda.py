"""Runs real Soda Core, in its own environment. Reads a job from stdin, and prints the outcomes.

Each check gets a scan of its own, since in one scan a failed query takes other checks with it.
"""

import json
import logging
import os
import sys
from pathlib import Path


def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print(f"Soda tried to use the network: {arguments}", file=sys.stderr, flush=True)
        os._exit(3)


def main(job):
    import duckdb
    from soda.execution.data_source import DataSource
    from soda.scan import Scan
    from soda.telemetry.soda_telemetry import SodaTelemetry

    assert not SodaTelemetry.soda_config.send_anonymous_usage_stats
    logging.disable(logging.CRITICAL)
    outcomes = {}
    for state, statements in job["states"].items():
        database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
        database.execute(statements)
        for name, text in job["checks"].items():
            scan = Scan()
            scan.add_duckdb_connection(database)
            scan.set_data_source_name("duckdb")
            scan.add_variables({"NOW": job["now"]})
            scan.add_sodacl_yaml_str(text)
            scan.execute()
            found = [(check.outcome and check.outcome.value) or "none" for check in scan._checks]
            worst = max(found, key=["pass", "none", "warn", "fail"].index, default="none")
            error = scan.has_error_logs() and "error"
            outcomes.setdefault(state, {})[name] = error or worst
    json.dump(outcomes | {"formats": DataSource.DEFAULT_FORMATS}, sys.stdout)


# Soda's telemetry can be switched off only in this file, in the home folder that the test gives.
settings = Path.home() / ".soda/config.yml"
settings.parent.mkdir()
settings.write_text("send_anonymous_usage_stats: false\nuser_cookie_id: none\n")
sys.addaudithook(refuse_network)
main(json.load(sys.stdin))
