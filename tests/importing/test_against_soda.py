"""The same SodaCL through real Soda Core 3 and through `import` gives the same verdicts."""

import json
import os
import random
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tablewatch.checks.tools.importing.soda.formats import regex_of
from tests.engines.standins.process import TOOLS
from tests.importing import shop
from tests.importing.verdicts import verdicts
from tests.support import NOW, tablewatch

HERE = Path(__file__).parent
PYTHON = TOOLS / "soda/bin/python"
SECTIONS = yaml.safe_load((HERE / "soda_checks.yml").read_text())
SHARED = {key: value for key, value in SECTIONS.items() if not key.startswith(("checks", "for "))}

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not PYTHON.exists(), reason="`make test-slow` installs Soda Core"),
]


def named_checks():
    """Each with its section's header, and a name that tells it from the others."""
    for header in (header for header in SECTIONS if header not in SHARED):
        section = SECTIONS[header]
        for number, check in enumerate(section if isinstance(section, list) else section["checks"]):
            ((line, options),) = check.items() if isinstance(check, dict) else [(check, {})]
            name = re.sub(r"[${}]", "", f"{header} {number}: {line}")
            yield header, name, {line: options | {"name": name}}


def sodacl(checks):
    sections = dict(SHARED)
    for header, _, check in checks:
        if header.startswith("for "):
            sections.setdefault(header, SECTIONS[header] | {"checks": []})["checks"].append(check)
        else:
            sections.setdefault(header, []).append(check)
    return yaml.safe_dump(sections, sort_keys=False, width=1000)


CHECKS = list(named_checks())


@pytest.fixture(scope="module")
def soda(tmp_path_factory):
    """Soda's verdicts, by the state of the data and the check's name. Also its `formats`."""
    job = {
        "now": NOW.isoformat(),
        "states": {state: shop.statements(state, NOW) for state in shop.STATES},
        "checks": {check[1]: sodacl([check]) for check in CHECKS},
    }
    home = {"HOME": str(tmp_path_factory.mktemp("home")), "OTEL_SDK_DISABLED": "true"}
    command, given = [PYTHON, HERE / "run_soda.py"], json.dumps(job).encode()
    done = subprocess.run(command, input=given, env=os.environ | home, capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("state", shop.STATES)
def test_the_verdicts_are_sodas(laptop, soda, state):
    imported = tablewatch("import", laptop.write("checks.yml", sodacl(CHECKS)))
    assert imported.stderr.endswith("imported, 0 not imported\n")
    laptop.sql(shop.statements(state, NOW))
    assert verdicts(laptop.check(imported.stdout)) == soda[state]


def test_each_check_both_passes_and_fails_in_soda(soda):
    assert len(CHECKS) >= 130
    seen = {name: {soda[state][name] for state in shop.STATES} for _, name, _ in CHECKS}
    one_sided = (
        n for n, words in seen.items() if "pass" not in words or not words & {"warn", "fail"}
    )
    assert not (names := list(one_sided)), "; ".join(names)


SAMPLES = """
    0|-12| + 7 |-0|0,0|.5|-1.25|1,5|12 %|-0.0%|+3,5 % |1,234.5 EUR|-1.234,56usd|12.5 EUR|12/31/2024
    |31.12.24|2024-1-9|2024-02-29T23:59:59.5+01:00|2024W101|2024-366 7Z|23:59|9:5:3,25|12:00:00
    |10.0.0.255|é.a+b@ex-ample.info|+32 (555) 123-4567|555.1234|1234 5678 9012 3456|12345678901234
    |123e4567-E89B-12d3-a456-426614174000|1234-5678-9012-3456|13:00
"""


def test_each_format_accepts_what_sodas_does(soda):
    """On samples of every format, and on many near misses of them."""
    formats = {name: regex for name, regex in soda["formats"].items() if name != "ipv6 address"}
    choose, texts = random.Random(1).choice, re.sub(r"\n *", "", SAMPLES).split("|")
    for text in texts * 400:
        for _ in range(choose((1, 1, 2))):
            at, sign = choose(range(len(text) + 1)), choose([*"0123569 .,:-+/%@()TWZaé_", ""])
            text = text[:at] + sign + text[at + choose((0, 1)) :]
        texts.append(text)
    for name, theirs in formats.items():
        ours, sodas = (
            {text for text in texts if regex.search(text)}
            for regex in (re.compile(regex_of(name)), re.compile(theirs))
        )
        assert (name, ours, len(ours) > 1) == (name, sodas, True)
