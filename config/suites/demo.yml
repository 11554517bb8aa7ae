catalog_name: demo
connection: demo
team: Platform
runbook: https://example.com/runbooks/lake
environments: [dev]

# Late loads, odd sizes and changed columns, with no thresholds. Later tables are covered too.
auto: ["gold.*"]

# These feeds must never pause, so they get fixed limits.
bronze_tables: ["*"]
silver_tables: ["*"]
bronze_null_columns: [elt_uuid, raw]
silver_null_columns: [elt_uuid, amount]
thresholds: {null_pct: 1.0, corrupt_pct: 5.0, window_minutes: 15}

tables:
  "gold.*":
    checks: [drift]  # unusual nulls, magnitudes and values
  "silver.*":
    checks:
      - unique: elt_uuid
      - range: {column: amount, min: 0, max: 1000}
      - accepted_values: {column: status, values: [new, paid, shipped]}
      - freshness: {max_minutes: 10}
