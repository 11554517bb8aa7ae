"""The Parquet file and the 20 rules of the `file` workload.

    orders_file.py PATH integer|uuid SEED     writes the file, with that kind of key

Five rules are broken, each by a known number of scattered rows.
"""

from __future__ import annotations

import json
import sys

KEY = "order_id"
NOT_NULL = ["order_id", "customer_id", "status", "amount", "email", "placed_at"]
RANGES = {
    "amount": (0, 10_000),
    "quantity": (1, 100),
    "discount": (0, 1),
    "weight_kg": (0, 50),
    "customer_id": (1, 5_000_000),
}
VALUES = {
    "status": ["placed", "paid", "shipped", "delivered", "returned"],
    "country": ["US", "DE", "FR", "GB", "BR", "IN", "JP", "ES", "IT", "CA", "MX", "NL"],
    "currency": ["USD", "EUR", "GBP", "JPY"],
    "channel": ["web", "app", "store"],
}
PATTERNS = {"email": r"^[^@ ]+@[^@ ]+\.[a-z]+$", "sku": r"^[A-Z]{3}-[0-9]{4}$"}
EARLIER, LATER = "placed_at", "shipped_at"

RULES = [
    "row_count",
    f"unique {KEY}",
    *(f"not_null {column}" for column in NOT_NULL),
    *(f"range {column}" for column in RANGES),
    *(f"values {column}" for column in VALUES),
    *(f"pattern {column}" for column in PATTERNS),
    "order",
]
BAD_ROWS = {
    f"unique {KEY}": 7,
    "not_null customer_id": 40,
    "range amount": 25,
    "values status": 12,
    "pattern email": 30,
}


def report(passed: dict[str, bool]) -> None:
    """Prints a tool's verdicts for `compare.py`."""
    wrong = [rule for rule in RULES if passed.get(rule) is not (rule not in BAD_ROWS)]
    print(json.dumps({"wrong": wrong}))


def write(path: str, key_type: str, seed: int, rows: int = 10_000_000) -> None:
    import duckdb

    def among(name: str, choices: int) -> str:
        return f"CAST(hash(i, '{name}', {seed}) % {choices} AS BIGINT)"

    def one_of(name: str) -> str:
        return f"{VALUES[name]}[1 + {among(name, len(VALUES[name]))}]"

    def bad(rule: str) -> str:
        step = rows // BAD_ROWS[rule]
        return f"i % {step} = {step // 2 + RULES.index(rule)}"

    key = f"1000000 + 3 * IF({bad(f'unique {KEY}')}, i // 2, i)"
    if key_type == "uuid":
        key = f"md5(({key})::VARCHAR)::UUID::VARCHAR"
    second = f"to_seconds(i * 3 + {among('placed', 60)})"
    duckdb.execute(f"""
        COPY (SELECT
            {key} AS order_id,
            IF({bad("not_null customer_id")}, NULL, 1 + {among("customer", 2_000_000)})
                AS customer_id,
            IF({bad("values status")}, 'lost', {one_of("status")}) AS status,
            {one_of("country")} AS country,
            {one_of("currency")} AS currency,
            {one_of("channel")} AS channel,
            IF({bad("range amount")}, -1, {among("amount", 500_000)} / 100) AS amount,
            1 + {among("quantity", 20)} AS quantity,
            {among("discount", 30)} / 100 AS discount,
            {among("weight", 40_000)} / 1000 AS weight_kg,
            'user' || {among("customer", 2_000_000)} || IF({bad("pattern email")}, ' at ', '@')
                || 'example.com' AS email,
            'SKU-' || (1000 + {among("sku", 5000)}) AS sku,
            TIMESTAMP '2025-01-01' + {second} AS placed_at,
            placed_at + to_seconds(1 + {among("shipped", 400_000)}) AS shipped_at
        FROM range({rows}) AS rows (i)) TO '{path}' (FORMAT parquet)
    """)


if __name__ == "__main__":
    write(sys.argv[1], sys.argv[2], int(sys.argv[3]))
