import json
from pathlib import Path

from tests.support import tablewatch


def connect(**options):
    Path("config").mkdir(exist_ok=True)
    Path("config/settings.yml").write_text(json.dumps({"connections": {"lake": options}}))


def diagnosis():
    """What doctor says of the connection."""
    found = tablewatch("doctor", "--json").json["diagnoses"]
    return next(d for d in found if d["kind"] == "connection")
