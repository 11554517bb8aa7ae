"""The stack's template as plain text values, with the tags of its intrinsic functions dropped."""

from functools import cache
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]


@cache
def template():
    return yaml.load((ROOT / "template.yaml").read_text(), yaml.CBaseLoader)


def resources():
    return template()["Resources"]
