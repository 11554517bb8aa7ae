"""The kinds of change, by the names that they have in output and in stored state."""

MODIFIED_KEYS = "modified_keys"
MISSING_KEYS, NEW_KEYS = "missing_keys", "new_keys"
MISSING_CONDITION, NEW_CONDITION = "missing_condition", "new_condition"

KINDS = {
    "keys": (MODIFIED_KEYS, MISSING_KEYS, NEW_KEYS),
    "filters": (MISSING_CONDITION, NEW_CONDITION),
}
WORDS = {
    "modified": MODIFIED_KEYS,
    "removed": MISSING_KEYS,
    "added": NEW_KEYS,
    "left": MISSING_CONDITION,
    "entered": NEW_CONDITION,
}
"""What a watch's `changes` calls them."""
