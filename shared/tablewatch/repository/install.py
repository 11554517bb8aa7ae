"""Finishes installing the pinned tablewatch, for the Makefile that `init` writes.

That Makefile is never upgraded, so keep this name. No other library is installed when this starts.
"""

import subprocess
import sys
from pathlib import Path

from tablewatch.repository import CONSTRAINTS, copy_stack_files

if __name__ == "__main__":
    options = ["-q", "--python", sys.executable, "-r", "requirements.txt", "-c", str(CONSTRAINTS)]
    if status := subprocess.call(
        [Path(sys.executable).with_name("uv"), "pip", "install", *options]
    ):
        sys.exit(status)
    copy_stack_files(Path())
