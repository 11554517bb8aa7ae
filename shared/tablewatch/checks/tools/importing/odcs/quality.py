"""The rules under `quality`."""

from collections.abc import Iterable, Iterator

from tablewatch.checks.tools.importing import limits
from tablewatch.checks.tools.importing.fields import Fields
from tablewatch.checks.tools.importing.limits import Levels, Span, number
from tablewatch.checks.tools.importing.odcs.contract import Contract, Object, Property
from tablewatch.checks.tools.importing.odcs.queries import suite_query
from tablewatch.checks.tools.importing.translation import Spec, Untranslatable
from tablewatch.config.nodes import Node
from tablewatch.model.errors import nearest

_SIGNS = {
    "mustBe": "=",
    "mustNotBe": "!=",
    "mustBeGreaterThan": ">",
    "mustBeGreaterOrEqualTo": ">=",
    "mustBeLessThan": "<",
    "mustBeLessOrEqualTo": "<=",
}
_BETWEEN = ("mustBeBetween", "mustNotBeBetween")
_OPERATORS = (*_SIGNS, *_BETWEEN)
_ARGUMENTS = ("properties", "missingValues", "validValues", "pattern")
_WARNINGS = ("info", "warning", "warn", "low", "minor", "trivial")
_NAMES_IN_3_0 = {
    "duplicateCount": "duplicateValues",
    "nullCheck": "nullValues",
    "nullCount": "nullValues",
    "validValues": "invalidValues",
}


def label(node: Node) -> str:
    entries = node.value if isinstance(node.value, dict) else {}
    words = (
        entries[key].value for key in ("name", "id", "metric", "rule", "type") if key in entries
    )
    return f"quality rule `{next((word for word in words if isinstance(word, str)), 'text')}`"


def specs(node: Node, each: Object, prop: Property | None, contract: Contract) -> Iterator[Spec]:
    fields = Fields(node, "a quality rule")
    metric = fields.text("metric") or fields.text("rule")
    kind = (
        fields.text("type") or ("library" if metric else "sql" if "query" in fields else "text")
    ).lower()
    if kind == "text":
        raise Untranslatable("it is a description, with nothing to run")
    if kind not in ("library", "sql"):
        raise Untranslatable(f"it is for {fields.text('engine') or 'another tool'} to run")
    is_warning = (fields.text("severity") or "").strip().lower() in _WARNINGS
    spans = _spans(fields) or ([limits.ZERO] if metric in ("validValues", "nullCheck") else [])
    if not spans:
        raise Untranslatable("it has no operator, such as `mustBe`")
    for span in spans:
        levels = Levels(warning=span) if is_warning else Levels(critical=span)
        if kind == "sql":
            if not (query := fields.text("query")):
                raise Untranslatable("it has no `query`")
            spec = limits.threshold(levels, query=suite_query(query, each, prop, contract.place))
        else:
            spec = _metric(metric or "", fields, levels, each, prop, contract)
        if fields.keys() & _BETWEEN:
            spec = spec._replace(remark="In ODCS, the ends are not between")
        yield spec.with_options(name=fields.text("name") or fields.text("id"))


def _require_known(what: str, keys: Iterable[str], known: tuple[str, ...]) -> None:
    """Without one of its parts, the rule would give other verdicts than its author meant."""
    if key := next((key for key in keys if key not in known), None):
        raise Untranslatable(f"the standard has no {what} `{key[:60]}`{nearest(key, known)}")


def _spans(fields: Fields) -> list[Span]:
    """The values that pass. A lower and an upper bound make one span."""
    _require_known("operator", [k for k in fields if k.lower().startswith("must")], _OPERATORS)
    spans = []
    for key, sign in _SIGNS.items():
        if (text := fields.text(key)) is not None:
            bound = number({"true": "1", "false": "0"}.get(text.lower(), text))
            spans.append(Span.comparing(sign, bound))
    if len(spans) == 2 and spans[0].high is None and spans[1].low is None:
        spans = [spans[0]._replace(high=spans[1].high, high_is_open=spans[1].high_is_open)]
    for key in (key for key in _BETWEEN if key in fields):
        if len(ends := fields.texts(key)) != 2:
            raise Untranslatable(f"`{key}` must have two numbers")
        spans.append(Span(number(ends[0]), number(ends[1]), True, True, key != "mustBeBetween"))
    return spans


def _metric(
    metric: str,
    fields: Fields,
    levels: Levels,
    each: Object,
    prop: Property | None,
    contract: Contract,
) -> Spec:
    metric, unit = _NAMES_IN_3_0.get(metric, metric), (fields.text("unit") or "rows").lower()
    is_percent = unit in ("percent", "percentage", "%")
    if unit not in ("rows", "row") and (metric == "rowCount" or not is_percent):
        raise Untranslatable(f"`{metric}` cannot be counted in {unit}")
    _require_known("argument", fields.inner("arguments"), _ARGUMENTS)
    arguments = fields.inner("arguments") or fields  # ODCS 3.0 has them beside the rule
    if metric == "rowCount":
        return limits.row_count(levels)
    if metric == "duplicateValues":
        keys = [each.property_named(name) for name in arguments.texts("properties")]
        return _duplicates(keys or ([prop] if prop else []), levels, is_percent, contract)
    if metric not in ("nullValues", "missingValues", "invalidValues"):
        raise Untranslatable(f"the standard has no metric `{metric}`")
    if not prop:
        raise Untranslatable(f"`{metric}` belongs on a property")
    on = {"column": prop.column}
    if metric != "invalidValues":
        missing = arguments.texts("missingValues") if metric == "missingValues" else []
        rule = Spec("not_null", on | {"missing": missing or None})
        return limits.bad_rows(levels, [rule], is_percent)
    rules = []
    if "validValues" in arguments:
        rules.append(Spec("accepted_values", on | {"values": arguments.texts("validValues")}))
    if regex := arguments.text("pattern"):
        rules.append(Spec("pattern", on | {"regex": regex}))
    if not rules:
        raise Untranslatable("it needs `validValues` or a `pattern` under `arguments`")
    return limits.bad_rows(levels, rules, is_percent)


def _duplicates(keys: list[Property], levels: Levels, is_percent: bool, contract: Contract) -> Spec:
    if not keys:
        raise Untranslatable("it needs `properties` under `arguments`")
    if limits.only_none_pass(levels, is_percent):
        return limits.bad_rows(levels, [Spec("unique", {"columns": [key.column for key in keys]})])
    names = [key.sql(contract.place.engine) for key in keys]
    spec = limits.repeated_keys(levels, names, is_percent=is_percent)
    return spec._replace(remark="Each repeated value counts once, as in datacontract-cli")
