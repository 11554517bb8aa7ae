"""The tutorial's commands print what it shows."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support import tablewatch

PAGE = Path(__file__).parent.parent / "docs/tutorial.md"


def run(line):
    program, *arguments = shlex.split(line)
    if program == "python":
        return subprocess.check_output([sys.executable, *arguments], text=True)
    assert program == "tablewatch"
    ran = tablewatch(*arguments)
    assert ran.status == (1 if "FAILED" in ran.stdout else 0)
    return ran.stdout + ran.stderr


def test_the_tutorial_from_start_to_finish(laptop):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", PAGE.read_text(), re.S | re.M)
    (_, install), *steps = blocks
    assert "pip install ." in install  # tests/install covers installing
    printed = ""
    for language, text in steps:
        if language == "sh":
            printed += "".join(run(line) for line in text.splitlines())
        elif language == "text":
            assert printed.strip() == text.strip()
            printed = ""
        else:
            laptop.write(text.splitlines()[0].removeprefix("# "), text)
    assert not printed
    assert Path("report.html").exists()

    suite = Path("config/suites/shop.yml").read_text()
    run("tablewatch init . --pin git+https://example.com/tablewatch.git@v1")
    assert Path("samconfig.toml").exists()
    assert Path("config/suites/shop.yml").read_text() == suite
