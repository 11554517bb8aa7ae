"""Joins the page's JavaScript modules into one script, since the page may make no requests.

The modules are standard ones that keep to `import { a, b } from "./file.js"`, `export function` and
`export const`, and have no circles. Each keeps a scope of its own.
"""

import json
import posixpath
import re
from graphlib import TopologicalSorter
from pathlib import Path

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function|const) (\w+))", re.MULTILINE)


def joined_script(folder: Path) -> str:
    sources = {
        path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8")
        for path in sorted(folder.rglob("*.js"))
    }
    needs = {
        name: [_resolved(name, target) for _, target in _IMPORT.findall(source)]
        for name, source in sources.items()
    }
    modules = (_scoped(name, sources[name]) for name in TopologicalSorter(needs).static_order())
    return "\n".join(['"use strict";', "const modules = {};", *modules])


def _resolved(importer: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(importer), target))


def _scoped(name: str, source: str) -> str:
    exported = ", ".join(match[2] for match in _EXPORT.finditer(source))
    body = _IMPORT.sub(
        lambda match: f"const {match[1]} = modules[{json.dumps(_resolved(name, match[2]))}];\n",
        _EXPORT.sub(r"\1", source),
    )
    return f"modules[{json.dumps(name)}] = (() => {{\n{body}return {{ {exported} }};\n}})();"
