"""Reads what a suite stored in format 1, where all checks shared one list of untyped values."""

import struct
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from hashlib import sha1
from zlib import crc32

import msgspec

from tablewatch.checks.engine.check import Check
from tablewatch.checks.engine.state import CheckState, StoredCheck
from tablewatch.checks.engine.target import TableSettings
from tablewatch.checks.kinds.anomaly import Anomaly
from tablewatch.checks.kinds.anomaly_history import ANY_MEANING, NEVER, AnomalyState, StoredHistory
from tablewatch.checks.kinds.schema import Schema, SchemaState
from tablewatch.checks.windows.window_check import WindowCheck
from tablewatch.model.findings import Key
from tablewatch.model.schedule import Schedule
from tablewatch.store.formats import reading

_HISTORY = struct.Struct("<Id??")
_LATER_OPTIONS = {"holidays", "window_only", "invert", "allow_future", "exact_names", "exact_types"}


class _Segments(msgspec.Struct):
    column: str
    times: dict[str, datetime]


class Format1:
    def __init__(self, memos: bytes, location: str, last_run: datetime, schedule: Schedule) -> None:
        self._last_run = last_run
        self._schedule = schedule
        self._memos = defaultdict[Key, dict[str | None, bytes]](dict)
        with reading(location):
            pairs = msgspec.msgpack.decode(memos, type=list[tuple[Key, bytes]]) if memos else []
        for key, value in pairs:
            self._memos[key._replace(segment=None)][key.segment] = value

    def checks_of(
        self, table: str, checks: Sequence[Check], settings: TableSettings
    ) -> Iterator[StoredCheck]:
        """Each under the key that it had, and with its last verdict at the suite's last run."""
        uses = Counter((check.check_type, check.label) for check in checks)
        for check in checks:
            name = check.label
            if uses[check.check_type, name] > 1:
                name = f"{name} #{_mark(check)}".strip()
            key = Key(table, check.check_type, name)
            stored = check.stored_as(key, self._last_run)
            try:
                if state := self._state(check, self._memos.get(key, {}), settings):
                    stored.hold(state)
            except (msgspec.DecodeError, struct.error):  # left by a check that has been edited
                pass
            yield stored

    def _state(
        self, check: Check, memos: dict[str | None, bytes], settings: TableSettings
    ) -> CheckState | None:
        if isinstance(check, Schema) and None in memos:
            return SchemaState(msgspec.json.decode(memos[None], type=dict[str, str]))
        if not (isinstance(check, WindowCheck) and memos):
            return None
        state = check.state_type()
        if check.by and None in memos:
            seen = msgspec.json.decode(memos.pop(None), type=_Segments)
            state.segments = seen.times if seen.column == check.by else {}
        if isinstance(check, Anomaly) and isinstance(state, AnomalyState):
            state.meaning = ANY_MEANING
            for segment, data in memos.items():
                meaning, seconds, started, refused = _HISTORY.unpack_from(data)
                if meaning == self._meaning(check, settings):
                    until, baseline = NEVER + timedelta(seconds=seconds), data[_HISTORY.size :]
                    state.histories.append(
                        StoredHistory(segment, baseline, until, started, refused)
                    )
        return state

    def _meaning(self, check: Anomaly, settings: TableSettings) -> int:
        """The checksum of a history that measured what the check does now."""
        schedule, column = self._schedule, None if check.whole_table else settings.time_column
        minutes = settings.window_minutes or settings.window(schedule) // timedelta(minutes=1)
        described = (
            f"Statistic(measure={check.metric!r}, column={check.column!r})",
            *map(repr, (column, column and minutes, settings.where)),
            repr(max(schedule.every, timedelta(minutes=5))),
            *(repr(str(zone)) for zone in (settings.zone, settings.local_zone(schedule))),
        )
        return crc32(f"({', '.join(described)})".encode())


def _mark(check: Check) -> str:
    given = [(name, v) for name, v in check if v is not None and name not in _LATER_OPTIONS]
    fields = [option for option in given if option[0] in type(check).model_fields]
    return sha1(repr(fields).encode()).hexdigest()[:8]
