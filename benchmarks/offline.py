"""Keeps the peers from sending telemetry, or using the network at all."""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

NO_TELEMETRY = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "OTEL_SDK_DISABLED": "true",
    "SODA_CORE_TELEMETRY_ENABLED": "false",
}


def refuse_network(event: str, args: tuple[Any, ...]) -> None:
    """Audit hook: end the run before a peer's Python code can look up or contact any host."""
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print(f"peer tried to use the network: {event} {args}", file=sys.stderr, flush=True)
        os._exit(3)


def isolate() -> tempfile.TemporaryDirectory[str]:
    """Turn telemetry off; call before importing a peer. Soda 3 only has a config file for it."""
    home = tempfile.TemporaryDirectory(prefix="peer-home-")
    config = Path(home.name, ".soda", "config.yml")
    config.parent.mkdir()
    config.write_text("send_anonymous_usage_stats: false\nuser_cookie_id: none\n")
    os.environ.update(NO_TELEMETRY, HOME=home.name)
    sys.addaudithook(refuse_network)
    return home
