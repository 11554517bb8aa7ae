"""Reads config files into validated values, and reports a mistake with its file and line."""
