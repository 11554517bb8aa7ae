"""Finds the sources whose freshness query failed, which dbt leaves out of `sources.json`."""

import re
from collections.abc import Sequence

from tablewatch.dbt.artifacts import Result
from tablewatch.dbt.project import Project, label
from tablewatch.dbt.runs import any_critical
from tablewatch.model.words import some


def failed_sources(
    results: Sequence[Result], project: Project, *, log: str, selection: str | None
) -> list[Result]:
    """Results for them, given those of a `source freshness` that failed.

    Sources that were not selected are left out too. `selection` is None where it is not known.
    """
    missing = _without_result(results, project)
    if started := started_sources(log):
        missing = [id for id in missing if label(id) in started]
    elif selection != "" or project.has_default_selector:
        only_explanation = len(missing) == 1 and not any_critical(results)
        missing = missing if only_explanation else []
    errors = dict(re.findall(r"Error in source (.+?) \(.*\)\n(.*)", log))
    return [
        Result(id, "runtime error", error=errors.get(project.node(id).name, "").strip() or None)
        for id in missing
    ]


def started_sources(log: str) -> set[str]:
    return set(re.findall(r"START freshness of (.+?)[ .]*\[RUN", log))


def suspected_sources(results: Sequence[Result], project: Project) -> str | None:
    """A note for the job's alert, where it cannot be told which of several sources failed."""
    names = [label(id) for id in _without_result(results, project)]
    return f"no freshness was reported for {some(names, 20)}" if names else None


def _without_result(results: Sequence[Result], project: Project) -> list[str]:
    reported = {result.unique_id for result in results}
    sources = (project.manifest.sources or {}).items()
    return [id for id, source in sources if id not in reported and source.has_freshness_limit]
