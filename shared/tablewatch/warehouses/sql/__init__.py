"""Reads SQL and patterns that users or catalogs wrote."""
