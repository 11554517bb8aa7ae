"""JSON Schemas of the config files, for editors, generated from the models that validate them."""

import ast
import inspect
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from textwrap import dedent
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from tablewatch.checks.kinds import KINDS
from tablewatch.checks.suites.file import SuiteFile, TableEntry
from tablewatch.config.decoding import Section
from tablewatch.config.fields import Scalar
from tablewatch.config.nodes import Node
from tablewatch.config.settings import Settings
from tablewatch.dbt.settings import DbtSettings
from tablewatch.notify.channels import CHANNELS
from tablewatch.warehouses.connections import ENGINES
from tablewatch.watches.inherited import InheritedKeys
from tablewatch.watches.settings_table import SettingsTableOptions
from tablewatch.watches.watch_file import WatchFile

Schema = dict[str, Any]

_TEXT = {"type": ["string", "number"]}


class _AsYaml(GenerateJsonSchema):
    """Describes values as an editor's YAML parser sees them, where the name `2024` is a number."""

    def str_schema(self, schema: Any) -> Schema:
        return dict(_TEXT)

    def is_instance_schema(self, schema: Any) -> Schema:
        types: dict[type, Schema] = {Node: {}, Scalar: {"type": ["string", "number", "boolean"]}}
        return dict(types.get(schema["cls"], _TEXT))

    def timedelta_schema(self, schema: Any) -> Schema:
        return {"type": "string", "examples": ["15m", "4h", "1d"]}

    def time_schema(self, schema: Any) -> Schema:
        return {"type": "string", "examples": ["07:00"]}

    def enum_schema(self, schema: Any) -> Schema:
        words = [member.value for member in schema["members"]]
        return {"enum": sorted({*words, *map(str.lower, words)})}

    def list_schema(self, schema: Any) -> Schema:
        return super().list_schema(schema) | {"type": ["array", "null"]}

    def dict_schema(self, schema: Any) -> Schema:
        return super().dict_schema(schema) | {"type": ["object", "null"]}

    def tagged_union_schema(self, schema: Any) -> Schema:
        return {"anyOf": [self.generate_inner(choice) for choice in schema["choices"].values()]}

    def default_schema(self, schema: Any) -> Schema:
        """Other defaults, such as a duration, would be shown in a form that a config refuses."""
        shown = isinstance(schema.get("default"), str | int | float)
        return super().default_schema(schema) if shown else self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> Schema:
        section, generated = schema["cls"], super().model_schema(schema)
        texts = {k: v for base in reversed(section.__mro__) for k, v in _docstrings(base).items()}
        for name, key in zip(section.model_fields, section.config_keys(), strict=True):
            if name in texts:
                generated["properties"][key]["description"] = texts[name]
        generated["properties"] = {k: generated["properties"][k] for k in section.offered_keys()}
        # A class's own name and docstring are written for programmers.
        return {k: v for k, v in generated.items() if k not in ("title", "description")}


@cache
def _docstrings(section: type) -> dict[str, str]:
    """The docstring under each field.

    pydantic's `use_attribute_docstrings` would parse the source at each import, in every run.
    """
    if not issubclass(section, Section):
        return {}
    (definition,) = ast.parse(dedent(inspect.getsource(section))).body
    assert isinstance(definition, ast.ClassDef)
    return {
        ast.unparse(field.target): " ".join(str(below.value.value).split())
        for field, below in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign)
        and isinstance(below, ast.Expr)
        and isinstance(below.value, ast.Constant)
    }


def schema_of(section: type[Section]) -> Schema:
    """Without references, so that the schemas of several sections can be combined."""
    schema = section.model_json_schema(schema_generator=_AsYaml, ref_template="{model}")
    definitions = schema.pop("$defs", {})

    def inlined(part: Any) -> Any:
        if isinstance(part, list):
            return [inlined(item) for item in part]
        if not isinstance(part, dict):
            return part
        whole = definitions.get(part.get("$ref"), {}) | part
        return {key: inlined(value) for key, value in whole.items() if key != "$ref"}

    return dict(inlined(schema))


def _mapping_of(value: Schema) -> Schema:
    return {"type": ["object", "null"], "additionalProperties": value}


def _with(schema: Schema, /, **properties: Schema) -> Schema:
    """Gives keys their shapes, where the model leaves them as nodes. Descriptions are kept."""
    merged = dict(schema["properties"])
    for key, shape in properties.items():
        text = merged.get(key, {}).get("description")
        merged[key] = shape | ({"description": text} if text else {})
    return schema | {"properties": merged}


def _summary(plugin: type) -> Schema:
    """The first paragraph of its docstring describes the name that chooses a class."""
    return {"description": " ".join((plugin.__doc__ or "").partition("\n\n")[0].split())}


def _check() -> Schema:
    alternatives: list[Schema] = [{"enum": list(KINDS.classes)}]
    for name in KINDS.classes:
        kind = KINDS.load(name)
        options: Schema = schema_of(kind) | {"required": []}
        short = [options["properties"][kind.shorthand]] if kind.shorthand else []
        body = {"anyOf": [options, *short, {"type": "null"}]} | _summary(kind)
        alternatives.append(_with(options, **{name: body}) | {"required": [name]})
    return {"anyOf": alternatives}


def _typed(types: dict[str, type[Section]]) -> Schema:
    """Nothing is required, since an environment may supply the rest."""
    options: list[Schema] = [
        _with(schema_of(kind), type={"const": name} | _summary(kind)) | {"required": []}
        for name, kind in types.items()
    ]
    return _mapping_of({"anyOf": options})


def _suite() -> Schema:
    entry = _with(schema_of(TableEntry), checks={"type": ["array", "null"], "items": _check()})
    names = {"type": ["array", "null"], "items": _TEXT}
    layers = {
        "^.+_tables$": "Tables of the schema that the key starts with, to get the standard checks.",
        "^.+_null_columns$": "Columns of that schema's tables, whose share of nulls is checked.",
    }
    patterns = {pattern: names | {"description": text} for pattern, text in layers.items()}
    return _with(schema_of(SuiteFile), tables=_mapping_of(entry)) | {"patternProperties": patterns}


def _watch() -> Schema:
    plain, inherited = schema_of(WatchFile), schema_of(InheritedKeys)["properties"]
    either = ("table", "full_table_name"), ("key", "controls")
    needed = [{"anyOf": [{"required": [key]} for key in pair]} for pair in either]
    return _with(plain, **inherited) | {"required": [], "allOf": needed}


def _settings() -> Schema:
    return _with(
        schema_of(Settings),
        watches=schema_of(SettingsTableOptions),
        dbt=schema_of(DbtSettings),
        connections=_typed({name: ENGINES.load(name).options_type for name in ENGINES.classes}),
        destinations=_typed({name: CHANNELS.load(name) for name in CHANNELS.classes}),
    )


SCHEMAS: dict[str, Callable[[], Schema]] = {
    "suite": _suite,
    "watch": _watch,
    "settings": _settings,
}
