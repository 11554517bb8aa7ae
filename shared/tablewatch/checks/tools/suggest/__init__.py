"""Drafts a suite from the data: profile the tables, propose checks, and keep those that pass."""

import re
from collections.abc import Sequence
from datetime import datetime

from tablewatch.checks.engine.planner import Planner
from tablewatch.checks.engine.scans import finish, together
from tablewatch.checks.suites import suite as suites
from tablewatch.checks.tools.suggest.draft import Draft
from tablewatch.checks.tools.suggest.profile import profile
from tablewatch.checks.tools.suggest.proposals import propose
from tablewatch.config import nodes
from tablewatch.deployment import Deployment
from tablewatch.model.errors import BadInput, Failure
from tablewatch.model.units import Progress


def suggest(
    deployment: Deployment,
    heading: dict[str, str],
    patterns: Sequence[str],
    now: datetime,
    progress: Progress,
) -> str:
    """`heading` holds the suite's `connection` and `catalog`, where it needs them."""
    globs = [pattern if "." in pattern else f"{pattern}.*" for pattern in patterns or ["*"]]
    suite = _load(deployment, Draft.of_globs(heading, globs))
    with suite.opened(suite.context(now), "suggest") as suite_run:
        runs = suite_run.prepare()
        missing = [
            r.target_or_failure.cause for r in runs if isinstance(r.target_or_failure, Failure)
        ]
        if missing := missing + [error.summary for error in suite_run.selection_errors()]:
            raise BadInput("\n".join(missing))
        steps = together(*(profile(run.target) for run in runs))
        profiles = finish(steps, Planner(suite_run.warehouse, None, progress))
    named = sorted(zip((run.key.table for run in runs), profiles, strict=True))
    draft = Draft(heading, {name: propose(each) for name, each in named})
    suite = _load(deployment, draft)
    with suite.opened(suite.context(now), "suggest") as suite_run:
        runs = suite_run.prepare()
        suite_run.decide(Planner(suite_run.warehouse, None, progress))
    draft.withdraw([next(run.findings()) for run in runs])
    return str(draft)


def _load(deployment: Deployment, draft: Draft) -> suites.Suite:
    try:
        suite = suites.load(deployment, nodes.parse(str(draft).encode(), "draft"), "suggested")
    except BadInput as error:  # about an argument, and there is no file to point into
        raise BadInput(re.sub(r"^draft:\d+: ", "", str(error))) from None
    assert suite
    return suite
