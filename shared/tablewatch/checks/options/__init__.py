"""Options that several kinds of check share."""
