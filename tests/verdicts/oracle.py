"""Works out from a history's rows alone what must and must not have been said."""

from collections import Counter
from datetime import timedelta

from tests.verdicts.histories import CLOCK_CHANGES, DAY, HOUR

LAPSE = timedelta(days=14)


def objections(history, said, mode):
    for table in history.tables:
        rule, rate = _Rule(history, table, mode), _Rate(history, table, mode)
        for number, (step, run) in enumerate(zip(history.steps, said, strict=True)):
            for judge in (rule, rate):
                for objection in judge.step(number, step, run):
                    about = f"{table.name} ({table.rule}, {table.form}, {table.size}, {mode})"
                    yield f"{about} at step {number}, {step.now}: {objection}"
    statuses = {}
    for number, run in enumerate(said):
        for objection in _about_messages(run, statuses) if run else ():
            yield f"the messages ({mode}) at step {number}: {objection}"
        statuses |= {key: result["status"] for key, result in (run.results if run else {}).items()}


def _about_messages(run, earlier):
    happened = {what for *_, what in run.events}
    # A check that goes from ERROR to FAILED keeps its incident, so it has no event.
    is_news = "NEW_FAILURE" in happened or any(
        (earlier.get(key), r["status"]) == ("ERROR", "FAILED") for key, r in run.results.items()
    )
    for message in run.messages:
        title = message["title"]
        if "recovered" in title and "recovered" not in happened:
            yield f"`{title}`, though nothing recovered"
        if message["kind"] == "failure" and "still failing" not in title and not is_news:
            yield f"`{title}`, though nothing is new"
    if "NEW_FAILURE" in happened and "failure" not in {m["kind"] for m in run.messages}:
        yield "a new failure has no message"


class _Judge:
    name: str

    def __init__(self, history, table, mode):
        self.history, self.table = history, table
        self.version_delay = DAY if mode in ("lagging", "stuck") else timedelta()
        self.is_scheduled = mode != "asked"

    def step(self, number, step, run):
        result = run and run.results.get((self.table.name, self.name))
        if step.run in ("normal", "repeated") and not result and self.name == "rule":
            yield "there is no result"
        if result and result["status"] == "ERROR":
            if self.table.name not in step.unreadable:
                yield f"an error: {result['details']}"
            result = None
        key = self.table.name, self.name
        events = [what for *about, what in (run.events if run else ()) if tuple(about) == key]
        yield from self.judge(step, self.table.rows[number], result, events)

    def due(self, row, rows):
        """The first and the last instant from which a bad row can count as added."""
        times = [r.time for r in rows if r.id in (row.id, row.repeats) and r.time]
        if not (times and row.time):
            return None, None
        # While an hour repeats, a local time stands for two instants.
        repeats = self.table.form == "local" and abs(max(times) - CLOCK_CHANGES[0]) <= HOUR
        return max(times) - HOUR * repeats, max(times) + HOUR * repeats


class _Rule(_Judge):
    """Every bad row is reported, none twice, and nothing recovers while one remains."""

    name = "rule"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.old = {row.id for row in self.table.rows[0] if row.is_bad}
        self.let_be, self.reported, self.perhaps_let_be = set(), set(), set()
        self.hidden, self.fixed_unseen = set(), set()
        self.deadlines, self.counts = {}, Counter()
        self.newest = self.accepting = self.last_news = self.last_bad = None
        self.last_rows, self.was_failing = self.table.rows[0], False

    def judge(self, step, rows, result, events):
        now, table = step.now, self.table
        if table.name in step.accepted and self.was_failing:
            self.accepting = {row.id for row in self.last_rows}
        for row in rows:
            if row.is_bad and row.id not in self.old | self.deadlines.keys():
                self.deadlines[row.id] = self._deadline(row, rows, now)
        if not result:
            return
        self._note_replacements(rows)
        visible = {r.id for r in rows if r.is_bad and (self.due(r, rows)[0] or now) <= now}
        overdue = {id for id in visible - self.old if self.deadlines[id] <= now}
        if "accepted" in events:
            if self.accepting is None:
                yield "accepted, though nobody asked"
            self._let_be(self.accepting or set())
        elif self.accepting:
            yield "the acceptance was not acted on"
        self.accepting = None
        if "lapsed" in events:
            if now - self.last_news < LAPSE:
                yield "it lapsed too soon"
            self._let_be(visible)
        counting = visible - self.let_be - (set() if self._may_count_old_rows else self.old)
        must_count = overdue - self.let_be - self.perhaps_let_be - self._replacing(rows)
        is_failing = result["status"] == "FAILED"
        if must_count and not is_failing:
            yield f"rows {must_count} are not reported: {result['details']['summary']}"
        if is_failing and not counting and not self._may_miss_a_fix(now):
            yield f"it fails without a bad row: {result['details']['summary']}"
        left = counting - self.old - self.perhaps_let_be - self._replacing(rows)
        if self.was_failing and "recovered" in events and self._surely_due(left, rows, now):
            yield f"it recovered while rows {left} remain"
        if "NEW_FAILURE" in events and not counting - self.reported:
            yield f"a second alert: {result['details']['summary']}"
        if found := result["details"].get("new_bad_rows"):
            self.last_news = now
            self.counts["found"] += found
        self.counts.update(dict.fromkeys(counting - self.counts.keys(), 1))
        if self.counts["found"] > len(self.counts.keys() - {"found"}):
            yield f"a bad row was counted twice: {result['details']['summary']}"
        self.reported |= must_count
        if counting:
            self.last_bad = now
        self.newest = max(r.time for r in rows if r.time and r.time <= now + HOUR * self._is_local)
        self.last_rows, self.was_failing = rows, is_failing

    def _deadline(self, row, rows, added):
        due = self.due(row, rows)[1]
        is_late = due is None or (self.newest and row.time <= self.newest) or row.repeats
        daily = DAY if self.table.size == "large" and is_late else timedelta()
        return max(due or added, added) + max(daily, self.version_delay)

    def _surely_due(self, ids, rows, now):
        return any((self.due(r, rows)[1] or now) <= now for r in rows if r.id in ids)

    def _note_replacements(self, rows):
        gone = set(self.last_rows) - set(rows)
        passed = self.old | self.perhaps_let_be | self.hidden
        times = {row.time for row in gone if row.is_bad and row.id in passed}
        if self.table.size != "small" or self.table.rule in ("sql", "references"):
            self.fixed_unseen |= times
            times = self.fixed_unseen | {row.time for row in gone}
        self.hidden |= {row.id for row in rows if row.is_bad and row.time in times}

    def _let_be(self, ids):
        """Of the rows whose report was not yet due, it is unknown whether they were among them."""
        self.let_be |= ids & self.reported
        self.perhaps_let_be |= ids

    def _replacing(self, rows):
        """Rows have no identity but their time, so one can hide behind another that has gone."""
        return self.hidden

    def _may_miss_a_fix(self, now):
        daily = self.table.size == "large" and self.table.rule == "unique" and self.is_scheduled
        delay = max(self.version_delay, DAY * daily)
        return self.last_bad and delay and now - self.last_bad < delay + self.history.every

    @property
    def _is_local(self):
        return self.table.form == "local"

    @property
    def _may_count_old_rows(self):
        """Where old rows were never tried, those on a day that gains rows are taken for new."""
        return self.table.rule == "sql" or self.table.size == "large"


class _Rate(_Judge):
    """No row that comes in order escapes a window, and an empty window ends nothing."""

    name = "rate"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.judged_until, self.was_failing = self.history.steps[0].now, False

    def judge(self, step, rows, result, events):
        if not result or self.version_delay:
            return
        now, is_failing = step.now, result["status"] == "FAILED"
        dated = [(self.due(row, rows), row.is_bad) for row in rows if row.time]
        new = [bad for (first, last), bad in dated if self.judged_until < first and last <= now]
        if any(new) and not is_failing and "caught up" not in result["details"]["summary"]:
            yield f"a bad row escaped the rate: {result['details']['summary']}"
        if "recovered" in events and self.was_failing and not result["details"].get("row_count"):
            yield "the rate recovered without a row"
        reached = result["details"].get("rows_to")
        self.judged_until = now.fromisoformat(reached) if reached else now
        self.was_failing = is_failing or (self.was_failing and result["status"] == "SKIPPED")


def differences(history, said):
    """Skipping changes nothing where versions are right, and raises no alert where they are not."""
    for number in range(len(history.steps)):
        if not (read := said["changing"][number]):
            continue
        for key, result in read.results.items():
            skipped = said["exact"][number].results.get(key)
            if not skipped or "ERROR" in (result["status"], skipped["status"]):
                continue
            if any(result[column] != skipped[column] for column in ("status", "metric_value")):
                summaries = (r["details"]["summary"] for r in (result, skipped))
                yield f"{key} at step {number}: read, `{'`; skipped, `'.join(summaries)}`"
        for mode in ("lagging", "stuck"):
            for *key, what in said[mode][number].events:
                result = read.results.get(tuple(key))
                is_new = what == "NEW_FAILURE" and key[1] in ("count", "age")
                if is_new and result and result["status"] == "PASSED":
                    yield f"{key} at step {number}: only a version that is {mode} makes it fail"
