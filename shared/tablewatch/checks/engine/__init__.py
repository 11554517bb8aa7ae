"""Takes checks from the questions that they ask of a warehouse to their verdicts."""
