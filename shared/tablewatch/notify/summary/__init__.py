"""The periodic summary: its figures, its wording, and sending it once."""
