"""What to expect of a series, learnt from its past. Pure functions of numbers."""
