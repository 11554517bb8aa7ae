"""The demo runs far from the checkout, on nothing but what the package declares."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def wheel(folder):
    run(UV, "build", "-q", "--out-dir", folder, ROOT)
    (built,) = folder.glob("*.whl")
    return built


def git_url(folder):
    """Of a new repository, so that it has what is not committed yet and nothing that is ignored."""
    for name in ("shared", "events", "functions", "layers", "requirements"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", ".gitignore", "template.yaml"):
        shutil.copy(ROOT / name, folder)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com")
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        run(*git, *arguments)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_runs_once_installed(tmp_path, source):
    venv = tmp_path / "venv"
    run(UV, "venv", "-q", "--python", sys.executable, venv)
    run(UV, "pip", "install", "-q", "--python", venv / "bin/python", source(tmp_path / "source"))
    output = run(venv / "bin/tablewatch", "demo", cwd=tmp_path)
    assert "No data in bronze: 10 tables failing" in output
    assert "Likely cause: dbt model revenue is failing" in output
    assert "uPlot" in (tmp_path / "report.html").read_text()
