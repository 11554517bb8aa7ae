"""Replays one seed on DuckDB: `python -m tests.verdicts SEED [TABLE]` prints that table's story."""

import sys

from tests.verdicts.seeds import played

seed, *names = sys.argv[1:]
history, said, found = played(int(seed))
for table in (table for table in history.tables if table.name in names):
    print(table.name, table.rule, table.form, table.size, history.every)
    for number, step in enumerate(history.steps):
        rows, before = set(table.rows[number]), set(table.rows[number - 1] if number else ())
        marks = [word for word in ("unreadable", "accepted") if table.name in getattr(step, word)]
        print(number, step.now, step.run, *marks)
        for sign, some in (("-", before - rows), ("+", rows - before)):
            for row in some:
                print(f"    {sign} {row.id} {row.time}", *["bad", row.repeats or ""] * row.is_bad)
        for mode, runs in said.items():
            for (name, _), result in runs[number].results.items() if runs[number] else ():
                if name == table.name or not name.startswith("silver."):
                    state = result["status"], result["state_change"]
                    print(f"  {mode}:", *state, result["details"]["summary"])
print(*found, sep="\n")
