"""Two thousand tables' histories. `TABLEWATCH_SEEDS=100-999` tries others."""

import os

from tests.verdicts.seeds import objections_to_all

FIRST, LAST = map(int, os.environ.get("TABLEWATCH_SEEDS", "0-99").split("-"))


def test_every_bad_row_is_reported_once_and_nothing_recovers_while_one_remains():
    assert objections_to_all(range(FIRST, LAST + 1)) == []
