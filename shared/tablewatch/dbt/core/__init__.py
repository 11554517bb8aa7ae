"""Reads runs from the files that dbt Core leaves behind."""
