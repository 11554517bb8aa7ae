"""Copies a store's whole state to one file, and back into any store."""
