"""What `tablewatch init` writes. tests/stack deploys it."""

import json
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tablewatch.repository import pin
from tests.support import tablewatch

GIT = "git+https://example.com/data/tablewatch.git@v1"


def pinned(folder="new"):
    return Path(folder, "requirements.txt").read_text().splitlines()[-1]


@pytest.mark.parametrize("environments", [[], ["eu_live", "no", "007"]])
def test_every_file_knows_each_environment(laptop, environments):
    options = [f"--env={name}" for name in environments]
    ran = tablewatch("init", "new", "--pin", GIT, *options)
    assert (ran.status, ran.stderr, pinned()) == (0, "", f"tablewatch[aws] @ {GIT}")
    names = environments or ["dev", "nonprod", "prod"]
    units = tablewatch("validate", "--config", "new/config", "--json").json["units"]
    assert {name: len(each) for name, each in units.items()} == dict(
        zip(names, (2, 0, 0), strict=True)
    )
    samconfig = tomllib.loads(Path("new/samconfig.toml").read_text())
    workflow = yaml.safe_load(Path("new/.github/workflows/tablewatch.yml").read_text())
    assert workflow["jobs"]["release"]["strategy"]["matrix"]["include"] == [
        {"environment": name, "stack": samconfig[name]["deploy"]["parameters"]["stack_name"]}
        for name in names
    ]
    assert len({samconfig[name]["build"]["parameters"]["build_dir"] for name in names}) == 3


def test_it_keeps_a_config_that_is_there_and_overwrites_nothing(laptop):
    laptop.write("config/settings.yml", "repeat: 1h")
    laptop.write(".gitignore", "mine")
    assert tablewatch("init", ".", "--pin", GIT).status == 0
    assert [path.name for path in Path("config").iterdir()] == ["settings.yml"]
    assert {"mine", ".stack/"} <= {*Path(".gitignore").read_text().splitlines()}
    again = tablewatch("init", ".", "--pin", GIT.replace("v1", "v2"))
    assert (again.status, "already has" in again.stderr, pinned(".")[-2:]) == (2, True, "v1")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--pin", "git+https://example.com/tablewatch.git"], "does not pin one version"),
        (["--pin", "git+ssh://git@example.com/tablewatch.git"], "does not pin one version"),
        (["--pin", "git+https://token@example.com/tablewatch.git@v1"], "has a login"),
        (["--pin", "0.1.0"], "there is no wheel"),
        (["--name", "Our Stack"], "--name takes"),
        (["--name", "a" * 50], "is over"),
        (["--env", "eu-live", "--env", "eu_live"], "must differ"),
        (["--env", "default"], "use another name"),
    ],
)
def test_a_mistake_writes_nothing(laptop, options, cause):
    ran = tablewatch("init", "new", *options)
    assert (ran.status, cause in ran.stderr, Path("new").exists()) == (2, True, False)


def test_a_wheel_in_the_repository_is_pinned_by_its_name(laptop):
    wheel = laptop.write("new/tablewatch-1-py3-none-any.whl", "")
    assert tablewatch("init", "new", "--pin", wheel).stderr == ""
    assert pinned() == f"./{wheel.name}[aws]"
    assert "on this machine" in tablewatch("init", "other", "--pin", wheel).stderr


def test_by_default_it_pins_the_commit_that_is_installed(laptop, monkeypatch):
    def installed_from(text):
        installed = SimpleNamespace(read_text=lambda name: text)
        monkeypatch.setattr(pin, "distribution", lambda name: installed)

    installed_from(None)
    assert "give --pin" in tablewatch("init", "new").stderr
    commit = {"vcs": "git", "requested_revision": "main", "commit_id": "a" * 40}
    installed_from(json.dumps({"url": "ssh://git@example.com/tablewatch.git", "vcs_info": commit}))
    tablewatch("init", "new")
    assert pinned() == f"tablewatch[aws] @ git+ssh://git@example.com/tablewatch.git@{'a' * 40}"
