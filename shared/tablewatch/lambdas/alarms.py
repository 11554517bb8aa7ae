"""Tells operators what tablewatch itself cannot get done, and when that has passed."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from hashlib import sha1

from tablewatch.aws import explained
from tablewatch.lambdas.telemetry import logger
from tablewatch.model.errors import Failure
from tablewatch.model.words import duration
from tablewatch.pipeline.sns import publish_paced, subject
from tablewatch.store.base import Conflict, Store
from tablewatch.store.documents import Documents

_MAX_CAUSE = 4000
_CLEARS_AFTER = timedelta(minutes=30)
"""Every tick tries again what has failed. This is two of the longest ticks."""
_OPEN = "open/"
"""With a title after it, the name of the record of an alarm that has yet to clear. That holds the
time of the first tick since the trouble was last met, or 0 if there has been no tick since."""


@dataclass(frozen=True)
class Alarms:
    store: Store
    topic: str | None
    """Without one, alarms are only logged."""
    environment: str
    repeat: timedelta
    stack: str = ""

    def sound(self, title: str, cause: str, unit: object = None, *, clears: bool = True) -> None:
        """Once in each `repeat`, however many ticks and units meet the same trouble.

        `clears` is false where ticks do not try again, so that silence does not mean a cure.
        """
        # Causes that differ only in a number, such as a key or a count, are one trouble.
        name = _name(title, re.sub(r"[0-9][0-9a-f]*", "", cause))
        repeats = f"If it lasts, it is raised again after {duration(self.repeat)}."
        with suppress(Conflict):
            self._sound(name, title, cause, unit, repeats)
            if clears and self.topic:
                self._times.update(_OPEN + title, lambda old: 0.0)

    def ensure(self, title: str, cause: str, unit: object = None) -> None:
        """For trouble that is met only once. Raises `Failure` unless these very words went out."""
        self._sound(_name(title, cause), title, cause, unit, "No further message will follow.")

    def keep_open(self, title: str) -> None:
        """The trouble is still there, though this sighting would not raise its alarm."""
        with suppress(Conflict):
            if (quiet_since := self._times.get(_OPEN + title)) and quiet_since.value:
                self._times.put(_OPEN + title, 0.0, quiet_since)

    def clear_quiet(self) -> None:
        """For each tick of one function. What fails here is done by a later tick."""
        with suppress(Failure):
            for name in self._times.scan(_OPEN) if self.topic else ():
                with self.store.lease(f"alarm/{name}", 60):
                    self._clear_if_quiet(name)

    @property
    def _times(self) -> Documents[float]:
        return Documents(self.store, "alarm", float, disposable=True)

    def _clear_if_quiet(self, name: str) -> None:
        if not (quiet_since := self._times.get(name)):
            return
        title, now = name.removeprefix(_OPEN), self.store.clock()
        if not 0 < quiet_since.value <= now:
            self._times.put(name, now, quiet_since)
        elif now - quiet_since.value >= _CLEARS_AFTER.total_seconds():
            for raised in self._times.scan(_digest(title)):  # if it comes back, that is news
                self._times.delete(raised)
            quiet = f"It has not happened again for {duration(_CLEARS_AFTER)}."
            self._publish(f"cleared: {title}", [quiet])
            self.store.delete("alarm", name, quiet_since.version)

    def _sound(self, name: str, title: str, cause: str, unit: object, last_line: str) -> None:
        logger.warning(title, cause=cause, unit=unit and str(unit))
        if not self.topic:
            return
        with self.store.lease(f"alarm/{name}", 60):
            last, now = self._times.get(name), self.store.clock()
            if not last or abs(now - last.value) >= self.repeat.total_seconds():
                lines = [f"Cause: {cause[:_MAX_CAUSE]}", *([f"Met by: {unit}"] if unit else [])]
                self._publish(title, [*lines, "", last_line])
                self._times.put(name, now, last)

    def _publish(self, title: str, lines: list[str]) -> None:
        assert self.topic
        title = f"tablewatch {self.environment}: {title}"
        text = "\n".join([title, "", *([f"Stack: {self.stack}"] if self.stack else []), *lines])
        with explained("publish to the alarms topic"):
            publish_paced(self.store, self.topic, Subject=subject(title), Message=text)


def _name(title: str, cause: str) -> str:
    """Of the record that says when this was last raised."""
    return _digest(title) + _digest(cause)


def _digest(text: str) -> str:
    return sha1(text.encode()).hexdigest()[:20]
