"""The build refuses drivers that do not fit in a function. Sparse files stand in for them."""

import pytest

from tablewatch.model.errors import BadInput
from tablewatch.repository import layers

MIB = 2**20


def write(path, mebibytes):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.truncate(mebibytes * MIB)


@pytest.fixture
def require_room(tmp_path, monkeypatch):
    def with_drivers(**sizes):
        site = tmp_path / "drivers/python"
        for name, size in sizes.items():
            write(site / f"{name}/__init__.py", size - 10)
            write(site / f"{name}/__pycache__/__init__.cpython-313.pyc", 10)
            (info := site / f"{name}-1.dist-info").mkdir()
            (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
            (info / "RECORD").write_text(f"{name}/__init__.py,,\n")
        build = layers.Build(site.parent, tmp_path / "config", tmp_path, "3.13", "prod")
        layers.require_room(build, set(sizes))

    monkeypatch.setattr(layers, "build_core", lambda build: write(build.folder / "core", 60))
    monkeypatch.setattr(layers, "_pinned_with", lambda engines: {f"{e}==1" for e in engines})
    return with_drivers


def test_drivers_that_just_fit_beside_the_core_layer_pass(require_room):
    require_room(duckdb=100, snowflake=89)


def test_drivers_that_do_not_fit_are_listed_with_what_each_would_save(require_room):
    with pytest.raises(BadInput, match=r"To save 11 MiB.*: snowflake .120 MiB., duckdb .80 MiB."):
        require_room(duckdb=80, snowflake=120)
