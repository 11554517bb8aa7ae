"""Judges past windows as runs at those times would have, from grouped queries."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from math import inf
from typing import Any

from tablewatch.checks.counting import Counting
from tablewatch.checks.memory import Recall
from tablewatch.checks.metrics import Measurements, Metric
from tablewatch.checks.series import Series
from tablewatch.checks.suite import Survey
from tablewatch.checks.target import Target, Window
from tablewatch.checks.trials import Trial, decide
from tablewatch.model.errors import Failure


class Replay:
    def __init__(
        self, survey: Survey, series: Series, measure: Callable[[list[Metric]], Measurements]
    ) -> None:
        self.recall = Recall()
        self.recall.most_histories = inf
        self.trials = [trial for trial in survey.trials if _has_a_past(trial)]
        self.left_out = [trial for trial in survey.trials if not _has_a_past(trial)]
        self._survey = survey
        self._series = series
        self._measure = measure
        self._read: dict[Hashable, Any] = {}
        survey.other_tables.schedule = replace(survey.other_tables.schedule, every=series.every)
        for trial in self.trials:
            if isinstance(trial.check, Counting):  # samples would take a query for each failure
                trial.check = trial.check.model_copy(update={"samples": None})

    def __iter__(self) -> Iterator[tuple[datetime, Survey]]:
        """The end of each window, and the suite's trials as decided then."""
        for index in range(self._series.count):
            now = self._series.end(index)
            trials = self._trials_at(now)
            decide(trials, partial(self._at, index))
            yield now, replace(self._survey, trials=trials)

    def _trials_at(self, now: datetime) -> list[Trial]:
        moved: dict[int, Target | Failure] = {}
        trials = []
        for trial in self.trials:
            target = trial.target
            if id(target) not in moved:
                moved[id(target)] = (
                    replace(target, now=now) if isinstance(target, Target) else target
                )
            parts = trial.key, trial.check, trial.owner, moved[id(target)]
            trials.append(Trial(*parts, self.recall, trial.timing))
        return trials

    def _at(self, index: int, metrics: list[Metric]) -> Measurements:
        """A metric of a window comes from its series, which is read when it is first wanted."""
        meanings = {m: _meaning(m.source, m) for m in metrics if isinstance(m.source, Window)}
        direct = [metric for metric in metrics if metric not in meanings]
        grouped = {}
        for metric, meaning in meanings.items():
            if meaning not in self._read:
                try:
                    grouped[metric] = self._series.metric(metric)
                except Failure as failure:
                    self._read[meaning] = failure
        measured = self._measure([*direct, *grouped.values()]) if direct or grouped else {}
        for metric, asked in grouped.items():
            self._read[meanings[metric]] = self._by_window(metric, measured[asked])
        for metric, meaning in meanings.items():
            values = self._read[meaning]
            measured[metric] = values if isinstance(values, Failure) else values[index]
        return measured

    def _by_window(self, metric: Metric, groups: Any) -> list[Any] | Failure:
        if isinstance(groups, Failure):
            return groups
        if not metric.grouping.segment:
            return self._series.values(metric, groups)
        windows: list[dict[str, float]] = [{} for _ in range(self._series.count)]
        for segment, its_groups in groups.items():
            for window, value in zip(windows, self._series.values(metric, its_groups), strict=True):
                if value != metric.of_no_rows:
                    window[segment] = value
        return windows


def _meaning(window: Window, metric: Metric) -> Hashable:
    """What a metric has in common with the same one of any other window."""
    target = window.target
    return target.table.sql, target.settings.where, window.timeline, window.span, metric[1:]


def _has_a_past(trial: Trial) -> bool:
    """Whole tables, schemas and users' queries can only be seen as they are now."""
    if isinstance(trial.target, Failure) or trial.outcome:
        return True
    metrics = trial.check.metrics(trial.target).values()
    in_windows = all(isinstance(metric.source, Window) for metric in metrics)
    return in_windows and (bool(metrics) or not trial.check.remembers)
