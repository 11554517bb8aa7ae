"""The line of requirements.txt that says which tablewatch a repository deploys."""

import json
import re
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from tablewatch.model.errors import BadInput

_FORMS = "a wheel's path or address, or git+https://HOST/PATH@TAG"


def installed_source() -> str:
    """Where the running tablewatch came from, as its installer recorded."""
    origin = json.loads(distribution("tablewatch").read_text("direct_url.json") or "{}")
    if not origin:  # by its name alone, an index could supply another project
        raise BadInput(f"cannot tell where this tablewatch came from; give --pin, with {_FORMS}")
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    url = urlsplit(origin["url"])
    return url2pathname(url.path) if url.scheme == "file" else url.geturl()


def requirement(source: str, repository: Path) -> str:
    if "://" not in source:
        return _local(Path(source).expanduser().resolve(), repository.resolve())
    url = urlsplit(source)
    if url.password or (url.username and not url.scheme.endswith("ssh")):
        raise BadInput("the pin has a login in it, which would be committed; let git supply that")
    is_git = url.scheme.startswith("git+")
    if re.search(r"\s", source) or not ("@" in url.path if is_git else url.path.endswith(".whl")):
        raise BadInput(f"`{source}` does not pin one version; give {_FORMS}")
    return f"tablewatch[aws] @ {source}"


def is_only_here(requirement: str) -> bool:
    """Whether no other machine could install it."""
    return "file://" in requirement


def _local(path: Path, repository: Path) -> str:
    if not (path.is_file() and path.suffix == ".whl") and not (path / "pyproject.toml").is_file():
        raise BadInput(f"there is no wheel `{path}`; give --pin, with {_FORMS}")
    if path.is_file() and path.parent == repository:
        return f"./{path.name}[aws]"
    return f"tablewatch[aws] @ {path.as_uri()}"
