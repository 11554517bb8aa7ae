import pytest

from tablewatch.warehouses.sql.syntax import struct_fields


@pytest.mark.parametrize(
    ("native", "fields"),
    [
        (
            'STRUCT(id BIGINT, "a, ""b"":" DECIMAL(9,2), at STRUCT(x INT, y INT)[])',
            {"id": "BIGINT", 'a, "b":': "DECIMAL(9,2)", "at": "STRUCT(x INT, y INT)[]"},
        ),
        (
            "STRUCT<id INT64 NOT NULL, `from` ARRAY<STRUCT<x INT64, y BOOL>>>",
            {"id": "INT64", "from": "ARRAY<STRUCT<x INT64, y BOOL>>"},
        ),
        (
            "struct<unit price:decimal(9,2),tags:map<string,struct<x:int>>,`a:b`: string>",
            {"unit price": "decimal(9,2)", "tags": "map<string,struct<x:int>>", "a:b": "string"},
        ),
        ("STRUCT(id BIGINT)[]", {}),
        ("ARRAY<STRUCT<id INT64>>", {}),
    ],
)
def test_a_structs_fields_are_read_from_its_type(native, fields):
    assert dict(struct_fields(native)) == fields
