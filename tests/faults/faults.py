"""Every call to the outside passes through here, where a seed decides what goes wrong with it."""

from random import Random

from greenlet import getcurrent

from tests.faults.scheduler import START, Killed, clock

CRASH_BEFORE, CRASH_AFTER = "crash before", "crash after"
STALL_BEFORE, STALL_AFTER = "stall before", "stall after"
THROTTLED, REPLY_LOST = "throttled", "reply lost"
OF_CALLS = (CRASH_BEFORE, CRASH_AFTER, STALL_BEFORE, STALL_AFTER, THROTTLED, REPLY_LOST)

DOWN, HANGS = "down", "hangs"
"""The two kinds of outage. A service that hangs keeps its caller for the caller's time limit."""

REPEATED, DELAYED, DROPPED = "repeated", "delayed", "dropped"
OF_EVENTS = (REPEATED, DELAYED, DROPPED)

_READS = ("get", "scan", "read", "list", "query")
_RARE_CALLS = ("wake", "publish alarms", "put off", "put pause", "edit")
_MAY_FAIL_OFTEN = (
    *("send", "post", "page", "mail", "upload", "publish events", "get secret"),
    *("put ledger", "put commit", "put cursor", "put lease", "write spilled", "scan silence"),
)


class Faults:
    """Each schedule has only some kinds of fault, since one kind can hide another.

    In half of them one kind of call fails often, so that its retries meet faults as well.
    """

    def reset(self, seed):
        self.random = random = Random(seed)
        self.of_calls = random.sample(OF_CALLS, random.randint(1, 4))
        self.of_events = random.sample(OF_EVENTS, random.randint(0, 3))
        self.rate = random.choice([0.005, 0.015, 0.04])
        self.fails_often = random.choice(_MAY_FAIL_OFTEN) if random.random() < 0.5 else None
        self.enabled = True
        """Whether calls and events meet random faults."""
        self.outages = {}
        self.last_fault = 0
        self.reached = set()
        """The situations that have come up, so that a test can require each to."""
        self.fingerprint = []
        """What was done to the product, and where among its calls."""
        self.disrupted = False
        self._lines = []

    def stop(self):
        self.enabled, self.outages = False, {}
        self.note("the faults stop")

    def note(self, *words):
        process = getattr(getcurrent(), "process", None)
        self._lines.append((clock.now, process.name if process else "", *words))

    def inject(self, *words):
        """Note something that goes wrong, or that an operator does."""
        self.disrupted = True
        self.given(*words)

    def given(self, *words):
        """Note an ordinary input, such as the data."""
        self.fingerprint.append((len(self._lines), *words))
        self.note(*words)

    def reach(self, *situation):
        self.reached.add(situation)

    def call(self, service, point, about, effect, failure, *, time_limit=0, may_fail=True):
        """Gives `effect()`, or raises `failure(fault)`. Any call can crash or stall."""
        thread = getcurrent()
        process, unrecorded = thread.process, len(thread.unrecorded)
        clock.sleep(0.002 + 0.02 * self.random.random())
        fault = self.outages.get(service) or (self.enabled and self._draw(point, unrecorded))
        if not fault or (not may_fail and fault in (THROTTLED, REPLY_LOST, DOWN, HANGS)):
            self._lines.append((clock.now, process.name, point, about))
            return effect()
        self.note(point, about)
        self.inject("<<<", fault)
        self.reach(process.function_name, point, fault)
        process.disturbed = True
        if fault == STALL_BEFORE:
            self._stall(process, point, about)
        arrives = self.random.random() < 0.5 if fault == HANGS else fault != DOWN
        result = effect() if arrives and fault not in (CRASH_BEFORE, THROTTLED) else None
        if fault == STALL_AFTER:
            self._stall(process, point, about)
        if fault == HANGS:
            clock.sleep(time_limit)
        self.last_fault = clock.now
        if fault in (STALL_BEFORE, STALL_AFTER):
            return result
        if fault in (CRASH_BEFORE, CRASH_AFTER):
            process.dead = True
            raise Killed
        thread.progress.failed |= point != "delete blobs"  # a run goes on without tidying up
        # Without the store nothing can be recorded. Otherwise only this call is in doubt.
        for receipt in thread.unrecorded[0 if service == "store" else unrecorded :]:
            receipt.interrupted = True
        raise failure(fault)

    def of_event(self, what):
        """How long each copy of an event takes to arrive."""
        random, fault = self.random, None
        if self.of_events and self.enabled and random.random() < 0.25:
            self.reach(what, fault := random.choice(self.of_events))
            self.inject(what, "<<<", fault)
        if fault == REPEATED:
            return [0, random.uniform(0, random.choice([0.1, 1, 1500]))]
        return {None: [0], DELAYED: [random.uniform(1, 1500)], DROPPED: []}[fault]

    def log(self):
        return "\n".join(
            f"{time - START:9.2f}  {who:12} {' '.join(map(str, words))}"
            for time, who, *words in self._lines
        )

    def _draw(self, point, unrecorded):
        random = self.random
        if point == self.fails_often or point in _RARE_CALLS:
            chance = 0.3
        else:  # most calls are reads, and the harm is done around the others
            chance = self.rate / 3 if point.startswith(_READS) else self.rate
        if random.random() < chance:
            return random.choice(self.of_calls)
        if point == "post" and unrecorded and random.random() < 0.5:
            return THROTTLED  # Slack limits posts that follow each other closely
        return None

    def _stall(self, process, point, about):
        longest = self.random.choice([2, min(process.timeout, 900), 2000])
        clock.sleep(self.random.uniform(0, longest))
        self.note(point, about, "goes on")
        if process.overdue:
            self.reach(process.function_name, "outlived its lease")


faults = Faults()
