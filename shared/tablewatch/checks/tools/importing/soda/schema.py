"""SodaCL's `schema` check. Each of its conditions is translated, or left out, by itself."""

import re

from tablewatch.checks.tools.importing.fields import Fields
from tablewatch.checks.tools.importing.translation import Options, Spec, Untranslatable

_NOT_TRANSLATED = {
    "when wrong column index": "no check looks at the order of columns",
    "when schema changes": (
        "Soda Cloud reports a change once; `- schema` reports it until it is accepted"
    ),
}


def schema_check(condition: str, conditions: Fields, severity: str) -> Spec:
    return Spec(
        "schema", _options(condition, conditions) | {"exact_names": True, "severity": severity}
    )


def _options(condition: str, conditions: Fields) -> Options:
    match condition:
        case "when required column missing":
            return {"columns": conditions.texts(condition), "allow_added": True}
        case "when forbidden column present":
            return {"forbidden": [_glob(name) for name in conditions.texts(condition)]}
        case "when wrong column type" | "when mismatching columns":
            if "with optional columns" in conditions:
                raise Untranslatable("a declared column cannot be optional")
            types = conditions.inner(condition)
            columns = {name: types.text(name) for name in conditions[condition].mapping(condition)}
            others = condition == "when wrong column type" or None
            return {"columns": columns, "allow_added": others, "exact_types": True}
    raise Untranslatable(_NOT_TRANSLATED.get(condition, "SodaCL has no such condition"))


def _glob(name: str) -> str:
    """Soda forbids every name that starts so, and its `%` stands for at least one character."""
    if re.search(r"[][\\^$|?+(){}]", name):
        raise Untranslatable(f"Soda reads `{name[:60]}` as a regular expression")
    pattern = name.replace(".", "?").replace("%", "?*")
    return pattern if pattern.endswith("*") else f"{pattern}*"
