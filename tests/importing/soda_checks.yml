# Checks of every kind that is imported, on the tables of shop.py.
variables:
  LEAST: "200"
  HOME_COUNTRY: BE

filter orders [belgian]:
  where: country = '${HOME_COUNTRY}'

filter orders_copy [belgian]:
  where: country = 'BE'

filter orders [gifts]:
  where: is_gift AND weight < 1000

configurations for orders:
  missing values for code: [n/a]
  valid length for code: 4

checks for orders:
  - row_count > 0
  - row_count = 200
  - row_count != 199
  - row_count >= ${LEAST}
  - row_count < 200.5
  - row_count between 10 and 200
  - row_count between (199 and 20000)
  - row_count not between 1 and 199
  - row_count: {warn: when < 200, fail: when = 0}
  - row_count: {warn: when > 200, fail: when < 100}
  - row_count: {warn: when not between 200 and 201, fail: when between 1 and 5}
  - row_count > 49: {filter: status = 'paid' OR status = 'lost'}

  - missing_count(email) = 0
  - missing_count(email) <= 2
  - missing_count(email) < 2
  - missing_count(email) = 2
  - missing_count(email) > 0
  - missing_count(email) between 0 and 2: {missing values: ["", "  "]}
  - missing_count(email) < 3: {missing regex: '^\s*$'}
  - missing_count(share) > 199: {missing format: percentage}
  - missing_count(amount) = 0: {missing values: [-1]}
  - missing_count(code) = 0
  - missing_count(code) < 3: {missing values: [bad]}
  - missing_count("Unit Count") = 0
  - missing_count(email): {warn: when > 0, fail: when > 10}
  - missing_count(email): {warn: when > 10, fail: when > 1}
  - missing_count(email): {warn: when >= 1}
  - missing_count(email) = 0: {filter: country = 'NL'}
  - missing_percent(email) = 0
  - missing_percent(email) > 0
  - missing_percent(email) <= 1 %
  - missing_percent(email) < 1.01
  - missing_percent(status) < 5%
  - missing_percent(zip) <= 5
  - missing_percent(zip) between 0.5 and 5
  - missing_percent(email): {warn: when > 0, fail: when >= 15%}
  - missing_percent(email) < 1.5: {filter: id < 100}

  - invalid_count(status) = 0: {valid values: [new, paid, sent, "it''s late"]}
  - invalid_count(status) <= 1: {valid values: [new, paid, sent, "it''s late"], missing values: [N/A]}
  - invalid_count(status) = 0: {invalid values: [lost, bad3]}
  - invalid_count(status) = 0: {invalid regex: ^bad}
  - invalid_count(status) < 2: {valid regex: "^[a-z]", invalid values: [lost]}
  - invalid_count(status) = 0: {valid min length: 3, include null: true}
  - invalid_count(customer_id) = 0: {valid values: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}
  - invalid_count(amount) = 0: {valid min: 0}
  - invalid_count(amount) = 0: {valid min: 0, missing values: [-1]}
  - invalid_count(amount) <= 1: {valid min: 1.25, valid max: 200.25}
  - invalid_count(weight) = 0: {valid max: 49.75}
  - invalid_count(weight) = 0: {valid min: 0, include null: true}
  - invalid_count(code) = 0
  - invalid_count(code) = 0: {valid regex: '\d{3}'}
  - invalid_count(email) = 0: {valid format: email}
  - invalid_count(email) < 2: {valid min length: 17, valid max length: 19}
  - invalid_count(share) = 0: {valid format: percentage, valid max length: 3}
  - invalid_count(code) > 0: {invalid format: integer, valid regex: ^A}
  - invalid_percent(code) < 5 %
  - invalid_percent(share) <= 0.5: {valid format: positive percentage, valid length: 3}
  - invalid_percent(email): {valid format: email, warn: when > 0, fail: when > 10}
  - valid_count(email) >= 198: {valid regex: "@"}
  - valid_count(status) > 196: {invalid values: [lost], missing values: [N/A]}
  - valid_count(email) = 200

  - duplicate_count(id) = 0
  - duplicate_count(id) <= 1
  - duplicate_count(id) = 1
  - duplicate_count(id, customer_id) = 0
  - duplicate_count(country, zip) >= 10
  - duplicate_count(id): {warn: when > 0, fail: when > 1}
  - duplicate_count(id) = 0: {filter: country = 'NL'}
  - duplicate_percent(id) < 0.51
  - duplicate_percent(id) = 0
  - duplicate_percent(customer_id) between 4 and 6

  - min(amount) > 0
  - min(amount) >= 1.25: {missing values: [-1]}
  - max(amount) >= 200.25
  - max("Unit Count") < 9
  - sum(amount) = 20150
  - sum(amount) > 10000: {filter: country = 'NL'}
  - avg(amount) between 100 and 100.75
  - avg(amount) > 100.9: {valid min: 0}
  - avg(customer_id): {warn: when != 4.5, fail: when > 10}
  - stddev(amount) < 60
  - stddev_pop(customer_id) < 3
  - stddev_samp(amount) < 58: {valid max: 500, valid min: 0}
  - variance(amount) between 3000 and 3400
  - var_pop(customer_id) <= 8.26
  - var_samp(customer_id) < 9: {filter: id < 100}
  - percentile(amount, 0.5) between 100 and 101
  - percentile(customer_id, 0.95) = 9
  - min_length(email) >= 17
  - min_length(email) > 2: {missing values: ["  "]}
  - max_length(share) = 3
  - max_length(share) < 4: {filter: id < 4}
  - avg_length(status) between 5 and 5.1

  - freshness(placed_at) < 1h
  - freshness(placed_at) < 3h10m
  - freshness(placed_on) < 11h
  - freshness(placed_on) <= 1d
  - freshness(placed_at): {warn: when > 1h, fail: when > 1d}
  - freshness(placed_at) < 10m: {filter: id > 0 OR id IS NULL OR weight = 0}
  - freshness using placed_at < 2d

  - values in (customer_id) must exist in customers (id)
  - values in customer_id must exist in customers id
  - values in (country, zip) must exist in customers (country, zip)
  - values in (customer_id, zip) must exist in customers (id, zip)
  - values in (customer_id) must not exist in blocked (id)
  - values in (customer_id, country) must not exist in blocked (id, country)
  - row_count same as orders_copy

  - failed rows: {fail condition: amount < 0}
  - failed rows: {fail condition: "email IS NULL OR status = 'lost'", warn: when > 0, fail: when > 5}
  - failed rows: {fail condition: amount < 0, fail: when between 1 and 2}
  - failed rows: {fail query: "SELECT * FROM orders WHERE valid_to <= valid_from;"}
  - failed rows:
      fail query: |
        WITH totals AS (SELECT customer_id, SUM(amount) AS total FROM orders GROUP BY 1)
        SELECT * FROM totals LEFT JOIN customers ON customers.id = totals.customer_id
        WHERE total < 0 -- refunds
      warn: when > 0
      fail: when > 3
  - failed rows: {fail query: SELECT id FROM orders WHERE amount < 0, fail: when != 1}
  - spread < 200: {spread expression: MAX(amount) - MIN(amount)}
  - gifts: {gifts expression: COUNT(CASE WHEN is_gift THEN 1 END), warn: when < 100, fail: when > 150}
  - buyers = 10: {buyers query: SELECT COUNT(DISTINCT customer_id) FROM orders}
  - top > 200: {top query: SELECT MAX(amount) FROM orders WHERE country = 'NL'}

checks for orders [belgian]:
  - row_count = 100
  - missing_percent(email) < 0.9: {filter: id < 150 OR id > 190}
  - duplicate_count(id) = 0
  - avg(amount) = 100.25
  - freshness(placed_at) < 1h
  - row_count same as orders_copy [belgian]
  - failed rows: {fail condition: status = 'lost'}
  - total = 10025: {total expression: SUM(amount)}

checks for orders [gifts]:
  - values in (customer_id) must exist in customers (id)

checks for main.customers:
  - row_count > 0

checks for customers:
  - schema: {fail: {when forbidden column present: [pii_%, secret]}}
  - schema: {warn: {when forbidden column present: [pii]}}
  - schema: {fail: {when wrong column type: {id: integer, country: character varying}}}
  - schema: {fail: {when mismatching columns: {id: null, country: varchar, zip: varchar}}}
  - schema:
      warn: {when wrong column type: {id: integer}}
      fail: {when required column missing: [id, zip]}

checks for blocked:
  - schema: {fail: {when required column missing: [id, country]}}

for each dataset T:
  datasets: [ord%]
  checks:
    - row_count > 1
    - last_id = 199: {last_id query: "SELECT MAX(id) FROM ${T}"}

checks:
  - failed rows: {fail query: SELECT * FROM orders AS o JOIN blocked AS b ON b.id = o.customer_id}
  - lost = 0: {lost query: SELECT COUNT(*) FROM orders WHERE status = 'lost'}
