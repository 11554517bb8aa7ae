"""Runs units in this process, and prints nothing. `cli` adds the terminal."""
