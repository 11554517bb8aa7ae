"""One check on one table during one run."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime

from msgspec import Struct

from tablewatch.checks.engine.check import Check, Verdict, Verdicts
from tablewatch.checks.engine.scans import Answer, Steps
from tablewatch.checks.engine.state import CheckState, LastRead, State, StoredCheck
from tablewatch.checks.engine.target import Target
from tablewatch.checks.time.column import TimeColumn
from tablewatch.checks.time.timing import Timing
from tablewatch.model.errors import Failure, Postponed, as_failure
from tablewatch.model.findings import Finding, Key, Owner, Severity, Status, unknown, waiting
from tablewatch.model.incidents import Incident

OLDER_ROWS, MISSING_COLUMNS = SIDE_ERRORS = ("older rows", "missing columns")
"""What an error can be about and yet leave the check's verdict standing."""

_NO_PAST = "it needs a past to compare with, and this run has no state"


class CheckRun(Struct, eq=False):
    key: Key
    check: Check
    owner: Owner
    target_or_failure: Target | Failure
    stored: StoredCheck
    timing: Timing | None = None
    incidents: Mapping[str | None, Incident] = {}
    """Its open incidents, by segment."""
    acceptances: Mapping[str | None, str] = {}
    """What `tablewatch accept` has left for it, by segment."""

    unchanged: bool = False
    """Whether the check's tables have the versions that they had when it last read them."""
    was_read: bool = False
    has_judged: bool = False
    absent_segments: Collection[str] = ()
    """Those that it remembers, and that have no rows now."""
    is_behind: bool = False
    """Whether it has more to catch up on, so that the suite should run again soon."""
    outcome: Verdicts | Failure | None = None
    side_errors: dict[str, "SideError"] = {}
    """Trouble that leaves the verdict standing, by what it is about."""
    _valid_until: datetime | None = None
    _unasked: list[tuple[Target, TimeColumn]] = []
    _state: CheckState | None = None

    @property
    def target(self) -> Target:
        if isinstance(self.target_or_failure, Target):
            return self.target_or_failure
        raise self.target_or_failure

    @property
    def now(self) -> datetime:
        return self.target.context.now

    @property
    def is_edited(self) -> bool:
        """Whether the rule differs from the one that its state was measured with."""
        return self.stored.rule != self.check.rule_digest

    def state(self, kind: type[State]) -> State:
        """A copy to work on. It is stored if the check reaches a verdict, or on `save`."""
        if not isinstance(self._state, kind):
            self._state = self.stored.state(kind) or kind()
        return self._state

    def restart(self, kind: type[State]) -> State:
        self._state = state = kind()
        return state

    def save(self, state: CheckState) -> None:
        """Store this even if the check goes on to fail."""
        self.stored.hold(state)

    def failure(self, segment: str | None) -> Finding | None:
        """What the open incident last found wrong with the data, beneath any error."""
        if not (incident := self.incidents.get(segment)):
            return None
        return incident.finding if incident.finding.status is Status.FAILED else incident.beneath

    def is_accepted(self, segment: str | None) -> bool:
        incident = self.incidents.get(segment)
        return incident is not None and self.acceptances.get(segment) == incident.id

    def read_again_by(self, time: datetime) -> None:
        """Its state cannot stand in for the table after this, even if nothing changes."""
        self._valid_until = min(self._valid_until or time, time)

    def depends_on_time(self, target: Target, time: TimeColumn) -> None:
        """Rows that are dated in the future will come due although the table does not change."""
        context = target.context
        if target.version.token and context.has_state and not (self.unchanged or context.replay):
            self._unasked.append((target, time))

    def why_never_skipped(self) -> str | None:
        target, check = self.target, self.check
        if reason := target.why_always_read or check.why_always_read(target.warehouse.dialect):
            return reason
        for other in check.other_tables(target):
            if other.why_always_read:
                return f"it depends on {other.name}: {other.why_always_read}"
        return None

    def steps(self) -> Steps[None]:
        try:
            self.outcome = yield from self._verdicts()
        except Postponed as postponed:
            self.outcome = postponed
        except Exception as error:
            self.outcome, self.stored.last_read = as_failure(error), None
            if isinstance(self.target_or_failure, Target):
                self.outcome = self.target.table.explain(self.outcome)

    def _verdicts(self) -> Steps[Verdicts]:
        target, stored = self.target, self.stored
        why_inactive = self._why_inactive()
        if why_inactive and not self.check.observes_when_inactive:
            return {None: Verdict(Status.SKIPPED, why_inactive, waiting=True)}
        if not target.context.has_state:
            if self.check.needs_state:
                return {None: Verdict(Status.SKIPPED, _NO_PAST)}
            self.check = self.check.without_state()
        self.target_or_failure = target = self.check.narrowed(target)
        fingerprint, proof = self._fingerprint()
        if (verdicts := self._from_memory(fingerprint, proof)) is None:
            self.unchanged, self._state = False, None
            self.side_errors.clear()
            self._valid_until = target.daily_read_due(self.now)
            verdicts = yield from self._with_future_rows(self.check.evaluate(self))
            stored.last_read = None
            if not self.is_behind:
                stored.start = self.now
                if fingerprint and self._valid_until:
                    stored.last_read = LastRead(fingerprint, proof, self._valid_until)
        if self._state is not None:
            stored.hold(self._state)
        self.has_judged = True
        stored.rule, stored.by = self.check.rule_digest, self.check.by
        if why_inactive and not verdicts[None].ending:
            return {None: Verdict(Status.SKIPPED, why_inactive)}
        return verdicts

    def _why_inactive(self) -> str | None:
        if not (timing := self.timing):
            return None
        local = self.now.astimezone(self.target.local_zone)
        # A window that is mostly a holiday's is that holiday's, though it ends on the next day.
        earlier = self.target.window_length / 2 * (not self.check.observes_when_inactive)
        if any(timing.is_holiday(time.date()) for time in (local, local - earlier)):
            return "it is a holiday"
        return None if timing.is_active(local) else "outside its active days and hours"

    def _fingerprint(self) -> tuple[str | None, str | None]:
        """What must be the same for the check to be skipped, and what would prove that it is."""
        target, check = self.target, self.check
        if target.context.replay or self.why_never_skipped():
            return None, None
        fingerprint, proof = f"{check.options_digest} {target.fingerprint}", target.version.proof
        for other in check.other_tables(target):
            fingerprint += f" {other.fingerprint}"
            proof = proof and other.version.proof and f"{proof} {other.version.proof}"
        return fingerprint, proof

    def _from_memory(self, fingerprint: str | None, proof: str | None) -> Verdicts | None:
        """None if the table has to be read."""
        context, last = self.target.context, self.stored.last_read
        if not (context.if_changed and last and last.fingerprint == fingerprint):
            return None
        if not self.stored.start <= self.now < last.valid_until:
            return None
        self.unchanged = True
        try:
            next(self.check.evaluate(self))
        except StopIteration as done:
            verdicts: Verdicts = done.value
            # A version can lag, and a table that only seems stale must not raise an alert.
            is_sure = proof is not None and proof == last.proof
            failing = (s for s, verdict in verdicts.items() if verdict.status is Status.FAILED)
            return verdicts if is_sure or all(map(self.failure, failing)) else None
        return None

    def _with_future_rows(self, steps: Steps[Verdicts]) -> Steps[Verdicts]:
        """Adds to the check's own questions those that `depends_on_time` calls for."""
        answers: list[Answer] | None = None
        while True:
            try:
                questions = next(steps) if answers is None else steps.send(answers)
            except StopIteration as done:
                verdicts: Verdicts = done.value
                return verdicts
            times, self._unasked = self._unasked, []
            answers = yield [*questions, *[target.first_future_row(time) for target, time in times]]
            # The check is not told, since it would take that for trouble with its table.
            for answer in answers:
                if isinstance(answer, Postponed):
                    raise Postponed(answer.cause, answer.until)
            self.was_read = True
            for (_, time), answer in zip(times, answers[len(questions) :], strict=True):
                if isinstance(answer, Failure):
                    self.read_again_by(self.now)
                elif (first := answer[()]["first"]) is not None:
                    self.read_again_by(time.instant(first))
            answers = answers[: len(questions)]

    def findings(self) -> Iterator[Finding]:
        check, outcome, key = self.check, self.outcome, self.key
        severity = check.severity_of(None)
        patience = (self.timing and self.timing.patience) or 1
        if isinstance(outcome, Postponed):
            yield waiting(key, outcome, self.owner)
            return
        if not isinstance(outcome, dict):
            finding = unknown(key, outcome or Failure("not evaluated"), severity, self.owner)
            finding.patience = patience
            yield finding
            return
        for segment, verdict in outcome.items():
            # A segment's value may be shown only where rows may, but its column can be named.
            where = "" if segment is None else f"in one `{check.by}`, "
            if check.where and not check.name:
                where += f"where {' '.join(check.where.split())[:120]}, "
            yield Finding(
                key=key if segment is None else key._replace(segment=segment),
                status=verdict.status,
                severity=check.severity_of(verdict),
                has_two_levels=bool(check.critical),
                summary=f"{check.name}: " * bool(check.name) + where + verdict.summary,
                notes=verdict.notes,
                private=verdict.private,
                headline=check.title,
                parts=verdict.parts,
                patience=patience,
                owner=self.owner,
                metric_name=check.measured,
                metric_value=verdict.value,
                threshold_value=verdict.limit,
                details=verdict.details,
                lingering=verdict.lingering,
                ending=verdict.ending,
                waiting=verdict.waiting,
            )
        for about, (failure, is_once) in self.side_errors.items():
            grade = Severity.WARNING if is_once else severity
            finding = unknown(side_key(key, about), failure, grade, self.owner)
            finding.lingering = is_once
            yield finding


SideError = tuple[Failure, bool]
"""The trouble, and whether to report it only once, without reminders."""


def side_key(key: Key, about: str) -> Key:
    return key._replace(name=f"{key.name} ({about})".strip())
