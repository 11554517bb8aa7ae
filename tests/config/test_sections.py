"""What a `Section` makes of YAML, whichever package declares it."""

from datetime import timedelta
from functools import cached_property
from typing import Annotated, ClassVar, Literal

import pytest
from pydantic import Field, model_validator

from tablewatch.config.decoding import Section, decode
from tablewatch.config.fields import Name, Scalar, Sql, TimeZone
from tablewatch.config.nodes import Node, parse
from tablewatch.model.errors import BadInput


class Span(Section):
    low: int
    high: Annotated[int, Field(le=10_000)] = 10

    @model_validator(mode="after")
    def _check_order(self):
        if self.low > self.high:
            raise ValueError("`low` is above `high`")
        return self


class Example(Section):
    label: ClassVar[str] = "example"

    names: Name | list[Name] | None = None
    values: list[Scalar | None] = []
    share: float = 0
    enabled: bool = True
    region: Literal["us", "eu"] = "us"
    wait: timedelta | None = Field(default=None, validation_alias="for")
    zone: TimeZone | None = None
    where: Sql | None = None
    later: Node | None = None
    span: Span | None = None
    spans: dict[str, list[Span]] = {}

    @cached_property
    def count(self):
        return len(self.values)


def read(text):
    return decode(parse(text.encode(), "f.yml"), Example, "the example")


def test_a_value_means_what_its_key_expects():
    example = read(
        "{names: no, values: [no, 007, 1.10, ~], share: '1.10', enabled: no, region: EU,"
        " for: 1h 30m, zone: europe/berlin, span: {low: 007}}"
    )
    assert (example.names, example.values) == ("no", ["no", "007", "1.10", None])
    assert (example.share, example.enabled, example.region) == (1.1, False, "eu")
    assert (example.wait, example.zone.key) == (timedelta(minutes=90), "Europe/Berlin")
    assert example.span == Span(low=7)


def test_sql_and_nodes_know_their_lines():
    example = read("names: a\nwhere: b > 1\nlater: [c]")
    assert (example.where, example.where.node.line, example.later.line) == ("b > 1", 2, 3)


def test_an_empty_key_is_told_from_one_that_is_left_out():
    example = read("where:\nvalues:\nspans:")
    assert (example.where, example.values, example.spans) == (None, [], {})
    assert example.model_fields_set == {"where", "values", "spans"}


def test_equal_values_are_equal_however_they_were_given():
    example = read("{for: 1m, region: us}")
    assert example.count == 0
    assert example == Example(wait=timedelta(minutes=1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wait: 1m", "1: unknown key `wait`; choose from names, "),
        ("label: a", "1: unknown key `label`"),
        ("share: nan", "1: `share` must be a number, not `nan`"),
        ("enabled: maybe", "1: `enabled` must be true or false, not `maybe`"),
        ("region: uss", "1: unknown `region` `uss`; did you mean `us`?"),
        ("names: {a: b}", "1: `names` must be a single value, not a mapping"),
        ("names:\n- a\n- ''", "3: each item of `names` must not be empty"),
        ("span: {}", "1: `span` needs `low`"),
        ("span:\n  high: 1.5", "2: `high` must be a whole number, not `1.5`"),
        ("span:\n  low: 1\n  high: 10001", "3: `high` must be at most 10,000"),
        ("spans:\n  a:\n  - low: 1\n  - low: 11", "4: each item of `a`: `low` is above `high`"),
        ("span: [a]\nnames: ''", "1: `span` must be a mapping of `key: value` lines, not a list"),
    ],
)
def test_the_first_mistake_is_named_with_its_line(text, message):
    with pytest.raises(BadInput) as raised:
        read(text)
    assert str(raised.value).startswith(f"f.yml:{message}")
