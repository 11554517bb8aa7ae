"""A small file of orders, and a way to check files."""

import tablewatch

CSV = """\
id,name,amount,placed_on,shipped_at,note
1,José,1234.50,2026-01-02,2026-01-03 10:00:00,
2,"Lee, Ann",9.00,2026-01-05,2026-02-04 09:30:00,"said ""hi"" #1"
2,,-5.25,2026-02-01,2026-01-11 12:00:00,
"""
CHECKS = [
    {"row_count": 1},
    {"unique": "id"},
    {"not_null": "name"},
    {"range": {"column": "amount", "min": 0}},
    {"accepted_values": {"column": "name", "values": ["José", "Lee, Ann"]}},
    {"expression": "shipped_at >= placed_on"},
    {"schema": ["id", "name", "amount", "placed_on", "shipped_at", "note"]},
]
MEASURED = [3, 1, 1, 1, 0, 1, 0]


def check(files, checks=CHECKS, table="main.orders", **arguments):
    return tablewatch.check({"tables": {table: {"checks": checks}}}, files=files, **arguments)


def measured(outcome):
    return [result.metric_value for result in outcome.results]
