"""The stack's template as plain text values, with the tags of its functions dropped."""

from functools import cache
from pathlib import Path

import yaml


@cache
def resources():
    template = Path(__file__).parents[2] / "template.yaml"
    return yaml.load(template.read_text(), yaml.CBaseLoader)["Resources"]
