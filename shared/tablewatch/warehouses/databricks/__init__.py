"""Databricks SQL warehouses."""
