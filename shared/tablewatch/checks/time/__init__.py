"""Time columns, and the times at which a check is judged."""
