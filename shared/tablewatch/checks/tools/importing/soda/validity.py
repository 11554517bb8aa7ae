"""What SodaCL calls missing and valid values of a column, as row rules."""

from collections.abc import Mapping
from contextlib import suppress

from tablewatch.checks.tools.importing.fields import text_of, texts_of
from tablewatch.checks.tools.importing.limits import number
from tablewatch.checks.tools.importing.soda import formats
from tablewatch.checks.tools.importing.soda.scope import Scope
from tablewatch.checks.tools.importing.sql_text import column_name, unescaped
from tablewatch.checks.tools.importing.translation import Options, Spec, Untranslatable
from tablewatch.config.nodes import Node

_INHERITED = (
    *("missing values", "missing regex", "missing format"),
    *("valid values", "valid regex", "valid format", "valid min", "valid max"),
    *("valid length", "valid min length", "valid max length"),
)
"""Soda takes only these from `configurations for`."""
KEYS = (*_INHERITED, "invalid values", "invalid regex", "invalid format", "include null")


class Validity:
    def __init__(self, column: str, own: Mapping[str, Node], scope: Scope) -> None:
        """`column` is as the check writes it."""
        configured = scope.columns.get((scope.dataset or "", column), {})
        inherited = {key: node for key, node in configured.items() if key in _INHERITED}
        self._layers = [{key: node for key, node in own.items() if key in KEYS}, inherited]
        self._scope = scope
        self._sql = column
        self._on = {"column": column_name(column)}

    @property
    def is_given(self) -> bool:
        return any(self._layers)

    @property
    def includes_null(self) -> bool:
        return (self._text("include null") or "").lower() == "true"

    def require_no_conversion(self) -> None:
        if formats.is_numeric(self._text("valid format") or ""):
            cure = "write that as a `threshold` or an `expression`"
            raise Untranslatable(f"Soda converts the text to a number in its own way; {cure}")

    def present(self) -> Spec:
        return Spec("not_null", self._on | self._missing)

    def valid(self) -> list[Spec]:
        """Each ignores the missing values."""
        rules = [Spec("pattern", {"regex": regex}) for regex in self._regexes("valid")]
        if values := self._values("valid values"):
            rules.append(Spec("accepted_values", {"values": values}))
        if exact := self._text("valid length"):
            rules.append(Spec("length", {"min": number(exact), "max": number(exact)}))
        if lengths := self._bounds("valid min length", "valid max length"):
            rules.append(Spec("length", lengths))
        return [*map(self._on_values, rules), *self._range()]

    def not_invalid(self) -> list[Spec]:
        rules = [Spec("pattern", {"regex": regex}) for regex in self._regexes("invalid")]
        if values := self._values("invalid values"):
            rules.append(Spec("accepted_values", {"values": values}))
        return [self._on_values(rule.with_options(invert=True)) for rule in rules]

    def _range(self) -> list[Spec]:
        if not (bounds := self._bounds("valid min", "valid max")):
            return []
        if self._text("valid format"):
            self.require_no_conversion()
        # Most engines sort NaN above every number, so in Soda it meets a lone minimum.
        if "max" not in bounds and not self._regexes("missing"):
            with suppress(Untranslatable):
                missing = [f"{number(value):f}" for value in self._values("missing values")]
                either = f" OR {self._sql} IN ({', '.join(missing)})" * bool(missing)
                return [Spec("expression", {"rule": f"{self._sql} >= {bounds['min']:f}{either}"})]
        return [self._on_values(Spec("range", bounds))]

    def _on_values(self, rule: Spec) -> Spec:
        return Spec(rule.kind, self._on | rule.options | self._missing)

    @property
    def _missing(self) -> Options:
        regexes = self._regexes("missing")
        either = (
            "|".join(f"({regex})" for regex in regexes) if len(regexes) > 1 else "".join(regexes)
        )
        return {"missing": self._values("missing values") or None, "missing_regex": either or None}

    def _bounds(self, low: str, high: str) -> Options:
        texts = {"min": self._text(low), "max": self._text(high)}
        return {side: number(text) for side, text in texts.items() if text is not None}

    def _regexes(self, which: str) -> list[str]:
        name, regex = self._text(f"{which} format"), self._text(f"{which} regex")
        regexes = [formats.regex_of(name)] if name else []
        regexes += [unescaped(regex)] if regex else []
        if self._scope.choices.engine == "snowflake":  # there Soda matches the whole value
            return [f"^({each})$" for each in regexes]
        return regexes

    def _text(self, key: str) -> str | None:
        node = next((layer[key] for layer in self._layers if key in layer), None)
        return self._scope.resolved(text_of(node, f"`{key}`")) if node else None

    def _values(self, key: str) -> list[str]:
        """A check's own list adds to the column's."""
        texts = (text for layer in self._layers for text in texts_of(layer.get(key), f"`{key}`"))
        return list(dict.fromkeys(unescaped(self._scope.resolved(text)) for text in texts))
