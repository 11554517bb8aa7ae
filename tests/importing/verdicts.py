"""An imported suite's verdicts, in the words that Soda and dbt use."""

import json

_ORDER = ["pass", "none", "warn", "fail", "error"]
_WORDS = {"PASSED": "pass", "SKIPPED": "none", "ERROR": "error"}


def verdicts(ran):
    """By each check's name. Where one source became several checks, the worst counts."""
    found = {}
    for result in ran.results:
        name = json.loads(result["details"])["name"].partition(" #")[0]
        word = _WORDS.get(result["status"], "warn" if result["severity"] == "WARNING" else "fail")
        found[name] = max(word, found.get(name, "pass"), key=_ORDER.index)
    return found
