"""One small shop's tables, in several states, for comparing verdicts with other tools."""

CLEAN = """
CREATE TABLE customers AS
SELECT CAST(range AS INTEGER) AS id, ['BE', 'NL'][range % 2 + 1] AS country, 'z' || range AS zip
FROM range(10);
CREATE TABLE blocked AS SELECT 77 AS id, 'BE' AS country;
CREATE TABLE orders AS SELECT
    CAST(range AS INTEGER) AS id,
    CAST(range % 10 AS INTEGER) AS customer_id,
    ['BE', 'NL'][range % 2 + 1] AS country,
    'z' || range % 10 AS zip,
    ['new', 'paid', 'sent', 'it''s late'][range % 4 + 1] AS status,
    'user' || range || '@example.com' AS email,
    'A' || lpad(CAST(range AS VARCHAR), 3, '0') AS code,
    range % 90 + 10 || '%' AS share,
    CAST(range + 1.25 AS DECIMAL(10, 2)) AS amount,
    CAST(range / 4 AS DOUBLE) AS weight,
    CAST(range % 5 + 1 AS INTEGER) AS "Unit Count",
    range % 2 = 0 AS is_gift,
    CAST(range * 10 AS INTEGER) AS valid_from,
    CAST(range * 10 + 10 AS INTEGER) AS valid_to,
    TIMESTAMP '{now}' - INTERVAL (range + 10) MINUTE AS placed_at,
    CAST(TIMESTAMP '{now}' AS DATE) - CAST(range % 3 AS INTEGER) AS placed_on
FROM range(200);
CREATE TABLE orders_copy AS FROM orders;
"""
_SLIGHTLY = """
UPDATE orders SET email = NULL, status = 'N/A', code = 'n/a' WHERE id IN (1, 2);
UPDATE orders SET email = '  ', amount = -1, share = 'lots', weight = 'NaN' WHERE id = 3;
UPDATE orders SET customer_id = 77, country = 'BE', status = 'lost' WHERE id = 4;
UPDATE orders SET zip = NULL, "Unit Count" = 0, valid_to = valid_to + 1 WHERE id = 5;
UPDATE orders SET id = 6, customer_id = 6 WHERE id IN (7, 8);
UPDATE orders SET placed_at = placed_at - INTERVAL 3 HOUR, placed_on = placed_on - 1;
DELETE FROM orders WHERE id = 199;
"""
_BADLY = """
UPDATE orders SET email = CASE WHEN id % 3 = 0 THEN '' END, code = 'x' || code WHERE id < 60;
UPDATE orders SET amount = amount * -40, weight = weight * 50, share = '1000 %' WHERE id % 4 = 1;
UPDATE orders SET status = 'bad' || id % 7, customer_id = id + 60, country = 'FR' WHERE id % 5 = 2;
UPDATE orders SET email = 'nobody', valid_to = valid_from, "Unit Count" = 9 WHERE id > 180;
UPDATE orders SET id = id % 20, is_gift = true WHERE id > 150 OR NOT is_gift;
UPDATE orders SET placed_at = placed_at - INTERVAL 5 DAY, placed_on = placed_on - 5;
INSERT INTO orders SELECT * FROM orders WHERE id < 3;
ALTER TABLE customers ADD COLUMN pii_name VARCHAR;
ALTER TABLE customers ALTER COLUMN id TYPE BIGINT;
ALTER TABLE blocked RENAME COLUMN country TO "Country";
"""
_NULLS = """
CREATE OR REPLACE TABLE orders AS
SELECT orders.* FROM range(5) LEFT JOIN orders ON false;
"""
# 1 in 20,000 is 0.005%, and 999 in it 4.995%: halfway for a tool that rounds to two places.
_HALFWAY = """
CREATE OR REPLACE TABLE orders AS
SELECT orders.* REPLACE (CAST(id + 200 * range AS INTEGER) AS id) FROM orders, range(100);
UPDATE orders SET email = NULL WHERE id = 0;
UPDATE orders SET status = NULL, code = 'bad' WHERE id < 999;
UPDATE orders SET zip = NULL WHERE id < 1001;
"""
_FUTURE = """
UPDATE orders SET placed_at = placed_at - INTERVAL 9 DAY, placed_on = placed_on - 9;
UPDATE orders SET placed_at = placed_at + INTERVAL 99 DAY, placed_on = placed_on + 99 WHERE id = 0;
DELETE FROM orders_copy WHERE id > 0;
INSERT INTO orders SELECT * FROM orders WHERE id = 9;
"""
_CHANGES = {
    "clean": "",
    "slightly faulty": _SLIGHTLY,
    "badly faulty": _BADLY,
    "empty": "DELETE FROM orders;",
    "all empty": "DELETE FROM orders; DELETE FROM orders_copy; DELETE FROM customers;",
    "nulls": _NULLS,
    "halfway percentages": _HALFWAY,
    "a future row": _FUTURE,
}
STATES = list(_CHANGES)


def statements(state, now):
    return CLEAN.format(now=now.replace(tzinfo=None)) + _CHANGES[state]
