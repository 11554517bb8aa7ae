"""Tells each file's format by its content, and has it translated."""

import gzip
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tablewatch.checks.tools.importing import odcs, soda
from tablewatch.checks.tools.importing.dbt import manifest, schema_file
from tablewatch.checks.tools.importing.translation import Choices, Translation
from tablewatch.config import nodes
from tablewatch.config.nodes import Node
from tablewatch.model.errors import BadInput

_MAX_JSON_BYTES = 400_000_000


def translate(paths: Sequence[Path], choices: Choices) -> Translation:
    translation, soda_files, dbt_files = Translation(choices), list[Node](), list[Node]()
    for path in dict.fromkeys(paths):
        if isinstance(document := _json(path), dict) and "nodes" in document:
            manifest.translate(document, str(path), translation)
            continue
        root = nodes.read(path, is_foreign=True)
        keys = root.mapping("the file")
        if keys.keys() & {"apiVersion", "kind"}:
            odcs.require_contract(root)
            odcs.translate(root, translation)
        elif any(map(soda.is_header, keys)):
            soda_files.append(root)
        elif keys.keys() & schema_file.SECTIONS and "dataContractSpecification" not in keys:
            dbt_files.append(root)
        else:
            formats = "SodaCL 3, an ODCS 3 contract, a dbt manifest or a dbt schema.yml"
            raise root.error(f"this is not {formats}")
    soda.translate(soda_files, translation)
    schema_file.translate(dbt_files, translation)
    translation.finish()
    return translation


def _json(path: Path) -> Any:
    """A manifest may be far larger than any other file. The usual reader explains a mistake."""
    if not path.name.lower().endswith((".json", ".json.gz")):
        return None
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(_MAX_JSON_BYTES + 1)
        if len(data) > _MAX_JSON_BYTES:
            raise BadInput(f"{path}: larger than the limit of {_MAX_JSON_BYTES:,} bytes")
        return json.loads(data)
    except (OSError, EOFError) as error:
        raise BadInput(
            f"{path}: cannot be read: {getattr(error, 'strerror', 0) or error}"
        ) from None
    except (ValueError, RecursionError) as error:
        if len(data) > nodes.MAX_BYTES or path.suffix.lower() == ".gz":
            raise BadInput(f"{path}: not valid JSON: {error}") from None
        return None
