"""dbt's generic tests. `manifest` and `schema_file` find them, and `kinds` translates each."""
