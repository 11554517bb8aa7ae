"""The manual's examples are valid, its links lead somewhere, and the schemas are current."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from tablewatch.config.units import is_watch
from tests.support import tablewatch

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
SCHEMAS = {path.stem: json.loads(path.read_text()) for path in ROOT.glob("schemas/*.json")}
SETTINGS = {"connections", "destinations", "routes", "dbt", "watches", "environments"}


def examples():
    for page in PAGES:
        blocks = re.findall(r"^```(?:yaml|json)\n(.*?)^```", page.read_text(), re.S | re.M)
        for number, text in enumerate(blocks, 1):
            keys = set(yaml.safe_load(text) or ()) if not text.startswith("-") else set()
            if is_watch(keys):
                yield pytest.param("watch", text, id=f"{page.stem}-{number}")
            elif "auto" in keys or any(str(key).endswith("tables") for key in keys):
                yield pytest.param("suite", text, id=f"{page.stem}-{number}")
            elif keys & SETTINGS:
                yield pytest.param("settings", text, id=f"{page.stem}-{number}")


@pytest.mark.parametrize(("kind", "text"), list(examples()))
def test_an_example_is_valid(laptop, kind, text):
    jsonschema.validate(yaml.safe_load(text), SCHEMAS[kind])
    if kind == "settings":
        laptop.write("config/settings.yml", text)
    files = [] if kind == "settings" else [laptop.write("example.yml", text)]
    ran = tablewatch("validate", *files, "--duckdb", laptop.lake)
    assert (ran.status, ran.stderr) == (0, "")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_architecture_names_files_and_classes_that_exist():
    page, source = (ROOT / "docs/architecture.md").read_text(), ROOT / "shared/tablewatch"
    files = {path for path in re.findall(r"`(\w+/[\w/]+\.py)`", page) if "acme" not in path}
    assert [f for f in files if not (source / f).exists() and not (ROOT / f).exists()] == []
    placed = re.findall(r"`([\w.]+)`\s+\(`([\w/]+\.py)`\)", page)
    assert placed
    for name, path in placed:
        for part in name.split("."):
            defined = rf"(class|def) {part}\b|^{part} ="
            assert re.search(defined, (source / path).read_text(), re.M), f"{name} in {path}"


@pytest.mark.parametrize("kind", ["suite", "watch", "settings"])
def test_the_published_schema_is_current(kind):
    assert tablewatch("schema", kind).json == SCHEMAS[kind], "run `make schemas`"


@pytest.mark.parametrize(
    "suite",
    [
        {"bronze_tabels": ["t"]},
        {"thresholds": {"null_pct": 101}},
        {"tables": {"s.t": {"checks": [{"uniqe": "id"}]}}},
        {"tables": {"s.t": {"checks": [{"range": {"colum": "a"}}]}}},
    ],
)
def test_the_schema_finds_mistakes(suite):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(suite, SCHEMAS["suite"])
