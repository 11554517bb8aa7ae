"""Collects runs from dbt Cloud."""
