"""Simulated time. Threads are greenlets, which take turns only while one of them sleeps."""

import heapq
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count

from greenlet import getcurrent, greenlet

from tests.support import NOW

START = NOW.timestamp()


class Killed(BaseException):
    """Unwinds a dead process. Any call that it tries on the way out raises this again."""


@dataclass(eq=False)
class Process:
    """One invocation of a function, or one command. It also serves as the Lambda context."""

    function_name: str
    name: str
    timeout: float
    settings: object
    """Those that were deployed when it started."""
    time: datetime | None = None
    """The time that it runs units for. None if it runs none."""
    sends: bool = True
    """False for a command without `--send`."""
    dead: bool = False
    disturbed: bool = False
    """Whether a call of its failed or stalled, or it lost a race to commit."""
    leases: set = field(default_factory=set)
    started: float = field(default_factory=lambda: clock.now)

    def get_remaining_time_in_millis(self):
        return (self.started + self.timeout - clock.now) * 1000

    @property
    def overdue(self):
        """Lambda would have stopped it. Here it goes on, though its lease has expired."""
        return clock.now >= self.started + self.timeout


@dataclass(eq=False)
class Progress:
    """What has happened so far to one run of a unit."""

    started: float = field(default_factory=lambda: clock.now)
    seen: dict | None = None
    """The unit's tables, as they were when the warehouse first answered."""
    failed: bool = False
    cut_off: bool = False
    met_damage: bool = False
    committed: bool = False


class Thread(greenlet):
    def __init__(self, work, process, progress=None):
        super().__init__(work, clock.loop)
        self.process = process
        self.progress = progress or Progress()
        self.unrecorded = []
        """The receipts for what it has sent since it last wrote a record."""


class Clock:
    def reset(self):
        self.now, self.loop, self.processes = START, getcurrent(), set()
        self.error = 0
        """How many seconds ahead the machines' clocks are."""
        self._due, self._order, self._limit = [], count(), START

    def shown(self):
        """The time that the product is given."""
        return self.now + self.error

    def datetime(self):
        return datetime.fromtimestamp(self.shown(), UTC)

    def after(self, seconds, action):
        heapq.heappush(self._due, (self.now + seconds, next(self._order), action))

    def start(self, process, work):
        def run():
            try:
                work()
            except Killed:
                pass
            finally:
                self.processes.remove(process)

        self.processes.add(process)
        self.after(0, Thread(run, process).switch)

    def sleep(self, seconds):
        thread, until = getcurrent(), self.now + seconds
        if until < self._limit and not (self._due and self._due[0][0] <= until):
            self.now = until
        elif not thread.process.dead:
            self.after(seconds, thread.switch)
            self.loop.switch()
        if thread.process.dead:
            raise Killed

    def run_until(self, time):
        self._limit = time
        while self._due and self._due[0][0] < time:
            self.now, _, action = heapq.heappop(self._due)
            action()
        self.now = time


clock = Clock()


class Pool:
    """In place of `ThreadPoolExecutor`. `map` interleaves its work; `submit` does it at once."""

    def __init__(self, workers):
        if workers <= 0:
            raise ValueError("max_workers must be greater than 0")

    def submit(self, work, *arguments):
        future = Future()
        try:
            future.set_result(work(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def map(self, work, items):
        tasks = [Task(work, item) for item in items]
        for task in tasks:
            task.start(getcurrent().progress)
        for task in tasks:
            task.wait()
        return (task.result() for task in tasks)

    def shutdown(self, **_):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass


class Background:
    """In place of a `ThreadPoolExecutor` of one thread, whose caller goes on meanwhile."""

    def __init__(self, workers):
        self._turn = Lock()

    def submit(self, work, *arguments):
        def in_turn():
            with self._turn:
                return work(*arguments)

        (task := Task(in_turn)).start()
        return task


class Task:
    """Work on a thread of its own."""

    def __init__(self, work, *arguments):
        self._work, self._arguments = work, arguments
        self._ended, self._value, self._error, self._waiter = False, None, None, None

    def start(self, progress=None):
        clock.after(0, Thread(self._run, getcurrent().process, progress).switch)

    def wait(self):
        if not self._ended:
            self._waiter = getcurrent()
            clock.loop.switch()

    def result(self):
        self.wait()
        if getcurrent().process.dead:
            raise Killed
        if self._error:
            raise self._error
        return self._value

    def _run(self):
        try:
            self._value = self._work(*self._arguments)
        except (Exception, Killed) as error:
            self._error = error
        self._ended = True
        if self._waiter:
            clock.after(0, self._waiter.switch)


class Lock:
    def __init__(self):
        self._threads = deque()

    def __enter__(self):
        self._threads.append(getcurrent())
        if len(self._threads) > 1:
            clock.loop.switch()

    def __exit__(self, *_):
        self._threads.popleft()
        if self._threads:
            clock.after(0, self._threads[0].switch)
