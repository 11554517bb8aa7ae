"""Reads a suite, and selects its tables."""
