"""Writes messages from incidents and changes."""
