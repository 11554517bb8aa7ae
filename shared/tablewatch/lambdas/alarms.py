"""Tells operators what tablewatch itself cannot get done."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from hashlib import sha1

from tablewatch.aws import explained
from tablewatch.lambdas.telemetry import logger
from tablewatch.model.words import duration
from tablewatch.pipeline.sns import publish_paced, subject
from tablewatch.store.base import Conflict, Store
from tablewatch.store.documents import Documents

_MAX_CAUSE = 4000


@dataclass(frozen=True)
class Alarms:
    store: Store
    topic: str | None
    """Without one, alarms are only logged."""
    environment: str
    repeat: timedelta

    def sound(self, title: str, cause: str, unit: object = None) -> None:
        """Once in each `repeat`, however many ticks and units meet the same trouble."""
        # Causes that differ only in a number, such as a key or a count, are one trouble.
        with suppress(Conflict):
            self._sound(title, cause, unit, re.sub(r"[0-9][0-9a-f]*", "", cause))

    def ensure(self, title: str, cause: str, unit: object = None) -> None:
        """For trouble that is met only once. Raises `Failure` unless these very words went out."""
        self._sound(title, cause, unit, cause)

    def _sound(self, title: str, cause: str, unit: object, trouble: str) -> None:
        logger.warning(title, cause=cause, unit=unit and str(unit))
        if not self.topic:
            return
        name = sha1(f"{title}\n{trouble}".encode()).hexdigest()
        sounded = Documents(self.store, "alarm", float, disposable=True)
        with self.store.lease(f"alarm/{name}", 60):
            last, now = sounded.get(name), self.store.clock()
            if not last or abs(now - last.value) >= self.repeat.total_seconds():
                self._publish(self.topic, title, cause, unit)
                sounded.put(name, now, last)

    def _publish(self, topic: str, title: str, cause: str, unit: object) -> None:
        title = f"tablewatch {self.environment}: {title}"
        lines = [title, "", f"Cause: {cause[:_MAX_CAUSE]}", *([f"Met by: {unit}"] if unit else [])]
        lines += ["", f"If it lasts, it is raised again after {duration(self.repeat)}."]
        with explained("publish to the alarms topic"):
            publish_paced(self.store, topic, Subject=subject(title), Message="\n".join(lines))
