"""The checks that a suite can list under `checks`."""

from tablewatch.checks.engine.check import Check
from tablewatch.config.decoding import decode
from tablewatch.config.nodes import Node
from tablewatch.config.plugins import Plugins

KINDS = Plugins[Check](
    "check",
    "tablewatch.checks.kinds",
    {
        "accepted_values": "accepted_values.AcceptedValues",
        "anomaly": "anomaly.Anomaly",
        "cadence": "cadence.Cadence",
        "drift": "drift.Drift",
        "expression": "expression.Expression",
        "freshness": "freshness.Freshness",
        "latency": "latency.Latency",
        "length": "length.Length",
        "not_null": "not_null.NotNull",
        "pattern": "pattern.Pattern",
        "range": "range.Range",
        "reconcile": "reconcile.Reconcile",
        "record_ratio": "record_ratio.RecordRatio",
        "references": "references.References",
        "row_count": "row_count.RowCount",
        "schema": "schema.Schema",
        "sql": "sql.Query",
        "threshold": "threshold.Threshold",
        "unique": "unique.Unique",
        "volume": "volume.Volume",
    },
)


def decode_check(node: Node) -> Check:
    """`kind: options`, where options may also stand beside the kind, or be one bare value."""
    bare = isinstance(node.value, str)
    options = {str(node.value): node.holding(None)} if bare else dict(node.mapping("a check"))
    if not options:
        raise node.error(f"a check must be one of {', '.join(KINDS.classes)}")
    name, *others = [key for key in options if key in KINDS.classes] or [next(iter(options))]
    if others:
        raise options[others[0]].error(f"start `{others[0]}` with a dash, as a check of its own")
    body = options.pop(name)
    kind = KINDS.named(name, body)
    if isinstance(body.value, str | list) and kind.shorthand:
        body = body.holding({kind.shorthand: body})
    inner = decode(body, dict[str, Node], f"`{name}`") if options else {}
    if repeated := next((key for key in options if key in inner), None):
        raise options[repeated].error(f"`{repeated}` is repeated from line {inner[repeated].line}")
    return decode(body.holding(inner | options) if options else body, kind, f"`{name}`")
