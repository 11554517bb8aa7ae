# dbt's own tests, on the tables of shop.py.
sources:
  - name: raw
    schema: main
    config:
      loaded_at_field: placed_at
      freshness: {warn_after: {count: 1, period: hour}, error_after: {count: 1, period: day}}
    tables:
      - name: by_time
        identifier: orders
      - name: by_day
        identifier: orders
        config:
          loaded_at_field: CAST(placed_on AS TIMESTAMP)
          freshness: {warn_after: {count: 13, period: hour}, error_after: {count: 2, period: day}, filter: id > 0}
      - name: never_stale
        identifier: orders_copy
        config: {freshness: null}
      - name: known
        identifier: customers
        config: {freshness: null}

models:
  - name: copied
    config: {alias: orders_copy}
  - name: customers
  - name: orders
    data_tests:
      - unique: {arguments: {column_name: "id || '-' || country"}}
      - not_null: {arguments: {column_name: "NULLIF(status, 'N/A')"}}
      - accepted_values: {arguments: {column_name: LOWER(country), values: [be, nl]}}
      - relationships:
          arguments: {column_name: customer_id + 0, to: "ref('customers')", field: id}
    columns:
      - name: id
        data_tests:
          - unique: {}
          - unique: {config: {error_if: ">1"}}
          - unique: {config: {error_if: ">= 10", warn_if: "> 1"}}
          - unique: {config: {severity: warn, where: "country = 'NL' OR id = 0"}}
          - unique: {config: {error_if: between 1 and 2, warn_if: "> 5"}}
          - unique: {config: {limit: 1}}
      - name: email
        data_tests:
          - not_null: {}
          - not_null: {config: {severity: warn, warn_if: ">2"}}
          - not_null: {config: {error_if: ">2"}}
          - not_null: {config: {warn_if: ">10"}}
          - not_null: {config: {error_if: "= 2", warn_if: "<> 0"}}
          - not_null: {config: {where: id > 1}}
          - not_null: {config: {enabled: false}}
          - {test_name: unique}
      - name: status
        data_tests:
          - accepted_values: {arguments: {values: [new, paid, sent, "it''s late"]}}
          - accepted_values:
              arguments: {values: [new, paid, sent, "it''s late"]}
              config: {error_if: "> 2"}
          - accepted_values: {values: [new, paid, sent, "it''s late", N/A], severity: warn}
      - name: is_gift
        data_tests:
          - accepted_values: {arguments: {values: [yes]}}
      - name: Unit Count
        quote: true
        data_tests:
          - not_null: {}
          - accepted_values: {arguments: {values: [1, 2, 3, 4, 5], quote: false}}
          - accepted_values: {arguments: {values: [01, 2, 3, 4, 0b101]}}
      - name: customer_id
        data_tests:
          - accepted_values: {arguments: {values: [0, 1, 2, 3, 4, 5, 6, 7, 8, 4 + 5], quote: false}}
          - relationships: {arguments: {to: "ref('customers')", field: id}}
          - relationships:
              arguments: {to: "source('raw', 'known')", field: id}
              config: {error_if: "> 1", where: weight < 1000}
          - relationships:
              arguments: {to: "ref('copied')", field: id}
              config: {error_if: between 2 and 199}
